"""Models in Python, against closed forms and NumPyro's own densities."""

import inspect
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from nextpoint.model.jax_backend import JAX
from nextpoint.model.plugins import tracing
from nextpoint.posterior import nuts
from nextpoint.simulate.simulation import Request, simulate
from nextpoint_client import InvalidInput
from nextpoint_client.spec_file import load_spec
from tests.loop import Loop, assert_moments, line_posterior, problem_of, score
from tests.plugin import models

X = {"x": {"min": 0, "max": 10}}


@pytest.fixture(scope="module", autouse=True)
def registered(tmp_path_factory):
    (folder := tmp_path_factory.mktemp("site") / "trial_models-1.dist-info").mkdir()
    (folder / "METADATA").write_text("Metadata-Version: 2.1\nName: trial-models\nVersion: 1\n")
    names = [name for name, _ in inspect.getmembers(models, inspect.isfunction)] + ["absent"]
    lines = [f"{name} = {models.__name__}:{name}" for name in names]
    (folder / "entry_points.txt").write_text("\n".join([f"[{tracing.GROUP}]", *lines]))
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(folder.parent)
        yield


def spec(model="line", **keys):
    return {"model": model, "inputs": X, **keys}


def test_the_posterior_design_and_prediction_are_those_of_the_closed_form():
    loop, x, y = Loop(spec(design={"batch": 2})), [1, 4, 9], [2.0, 3.1, 6.2]
    assert loop.points()[:, 0] == pytest.approx([0, 10], abs=0.01)
    loop.tell(*({"x": a, "y": b} for a, b in zip(x, y, strict=True)))
    mean, covariance = line_posterior(x, y)
    for summary, weights in (
        (loop.summary("c_1"), np.array([0, 1])),
        (loop.summary("at_five"), np.array([1, 5])),
        (loop.predict([{"x": 7}])[0].value, np.array([1, 7])),
    ):
        assert_moments(summary, weights @ mean, (weights @ covariance @ weights) ** 0.5)


@pytest.mark.study
def test_nuts_goes_through_a_while_loop():
    loop, x, y = Loop(spec()), [1, 4, 9], [2.0, 3.1, 6.2]
    loop.tell(*({"x": a, "y": b} for a, b in zip(x, y, strict=True)))
    data, particles = loop.draft.belief
    drawn, exact = nuts.refit(particles, data, 3, np.random.default_rng(0)), line_posterior(x, y)
    errors = (drawn.theta @ drawn.weights - exact[0]) / np.diag(exact[1]) ** 0.5
    assert np.abs(errors).max() < 4 / drawn.effective_draws**0.5


@pytest.mark.study
def test_a_solver_inside_the_function_gives_the_known_design():
    design = {"criterion": "fisher_log_det", "at": {"rate": 0.5}}
    assert Loop(spec("solved", design=design)).points()[0, 0] == pytest.approx(2, abs=0.01)


@pytest.mark.study
@pytest.mark.parametrize(
    "design",
    [{"criterion": name} for name in ("d_optimal", "posterior_precision", "fisher_adversarial")]
    + [{"search": name} for name in ("sgd", "ace", "insh")],
    ids=str,
)
def test_other_criteria_and_searches_find_the_ends_of_a_line(design):
    points = Loop(spec(design={"batch": 2, **design})).points()
    assert points[:, 0] == pytest.approx([0, 10], abs=0.5)


def test_the_fisher_information_is_that_of_the_closed_form():
    scored = score(spec(design={"criterion": "fisher_log_det"}), [{"x": 2}, {"x": 7}])
    assert scored.worth.utility == pytest.approx(np.log(25), abs=1e-6)


@pytest.mark.study
def test_it_can_be_simulated_under_another_prior():
    request = Request(load_spec(spec(design={"budget": 2})), 2, changes={"c_1": "30"})
    assert simulate(request).plans["adaptive"].quantities["c_1"].bias.value < -0.01


@pytest.mark.study
def test_every_family_has_numpyros_density():
    model = problem_of({"model": "families"}).model
    assert model.structure.responses == ("y_0", "y_1")
    scope = model.structure.covariate_scope(JAX, model.constants, model.defaults)
    for (name, law), theirs in zip(model.structure.priors, models.FAMILIES.values(), strict=True):
        value = 0.7 if law.family == "beta" else 1.0 if law.family == "bernoulli" else 2.0
        ours = law.evaluate(scope).log_density(np.float64(value))
        assert float(ours) == pytest.approx(float(theirs.log_prob(value)), abs=1e-5), name


def test_the_spec_may_change_a_prior_fix_a_parameter_or_make_it_individual():
    changed = problem_of(spec(parameters={"c_1": "uniform(0, top)", "top": "gamma(2, 1)"})).model
    assert [law.family for _, law in changed.structure.priors] == ["normal", "uniform", "gamma"]
    assert problem_of(spec(define={"c_0": 3})).model.structure.parameters == ("c_1",)
    keys = {"parameters": {"mu": "normal(0, 1)"}, "individual": {"c_1": "normal(mu, 0.3)"}}
    hierarchy = problem_of(spec(**keys)).planner.cohort.hierarchy
    assert (hierarchy.population, hierarchy.individual) == (("c_0", "mu"), ("c_1",))


def test_arguments_come_from_definitions_and_candidates():
    define = {"before": "previous(alive, 50)", "since": "previous(t, 0)"}
    inputs = {"t": {"min": 0, "max": 10, "clock": True}}
    model = problem_of({"model": "death", "inputs": inputs, "define": define}).model
    # t, the previous t and count, and whether it is the first point.
    (alive,) = model.distributions(np.ones((1, 1)), np.array([3.0, 1, 20, 0])[:, None, None])
    assert [float(each.item()) for each in alive.arguments] == pytest.approx([20, np.exp(-2)])
    table = {"candidates": [{"x": 1, "noise": 2}, {"x": 2, "noise": 1}], "inputs": {"x": {}}}
    assert problem_of(spec(**table)).model.structure.covariates == ("noise",)


def test_a_jump_is_known_to_hide_from_slopes():
    assert problem_of(spec()).model.structure.smooth
    assert not problem_of(spec("step")).model.structure.smooth


def test_threads_do_not_mix_their_sites():
    tracing._traced.cache_clear()
    interval, names = sys.getswitchinterval(), ["line", "step"] * 4
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(8) as pool:
            found = list(pool.map(lambda name: tracing.traced(name, ["x"]), names))
    finally:
        sys.setswitchinterval(interval)
    sites = [[name for _, name, _ in model.formulas] for model in found]
    assert sites == [["c_0", "c_1", "at_five", "y"], ["edge", "y"]] * 4


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (spec("lines"), "model: no installed package has a model 'lines'.*did you mean 'line'"),
        (spec("tests.plugin.models:line"), "no installed package has a model"),
        (spec("absent"), "'absent' of trial-models 1 could not be loaded .AttributeError"),
        ({"model": "line"}, "model: line needs x; put it under inputs"),
        (spec("no_response"), "it has no response"),
        (spec("penalised"), "the site penalty is a factor"),
        (spec("correlated"), "the site a has a MultivariateNormal"),
        (spec("chained"), "z depends on the response y"),
        (spec("branching"), "could not be traced .TracerBoolConversionError"),
        (spec("backwards_only"), "needs forward derivatives"),
        (spec(responses={"z": "normal(x, 1)"}), "responses: it cannot be used with `model`"),
        (spec(odes={"A": {"rate": "-A"}}), "odes: it cannot be used with `model`"),
        (spec(define={"mine": "y·1(x)"}), "y·1 belongs to the model"),
        (spec(define={"at_five": 1}), "at_five: that name is already used"),
        (spec(parameters={"c1": "normal(0, 1)"}), "parameters.c1: .*did you mean 'c_1'"),
        (spec(covariates={"nois": 2}), "covariates.nois: .*did you mean 'noise'"),
        (spec(model_record={"arguments": ["x"], "ranges": [1]}), "computes something else"),
    ],
)
def test_what_cannot_work_is_refused_by_name(given, message):
    with pytest.raises(InvalidInput, match=message):
        problem_of(given)


def test_functions_are_traced_in_double_precision_whatever_was_imported_first():
    program = "import nextpoint.model.plugins.graph, jax; print(jax.numpy.zeros(1).dtype)"
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "float64\n"
