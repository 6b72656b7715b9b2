"""What a cohort refuses, what it notes, and that its answers depend only on what was told."""

import jax
import numpy as np
import pytest
from scipy import stats

from nextpoint.model.backends import NUMPY
from nextpoint.model.cohort import triangular
from nextpoint.model.cohort.build import build_cohort
from nextpoint.model.jax_backend import JAX
from nextpoint_client.errors import InvalidInput, LimitExceeded
from nextpoint_client.spec_file import load_spec
from tests.loop import Loop, problem_of
from tests.pk.test_cohort_posterior import levels, posterior_of, simulated, told

PAIR = {"level": "normal(mu, tau)", "other": "normal(0, 1)"}
TRIO = PAIR | {"third": "normal(0, 1)"}


def correlated(individual, *entries):
    listed = [{"between": [a, b], "value": value} for a, b, value in entries]
    return levels(individual=individual, correlations=listed)


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        (levels(individual={"level": "normal(mu, taw)"}), "individual.level: 'taw' is not defined"),
        (levels(individual={"level": "normal(tau, mu)"}), "individual.level: its sd must be pos"),
        (levels(individual={"mu": "normal(0, 1)"}), "individual.mu: that name is already used"),
        (levels(individual={"level": "bernoulli(0.5)"}), "individual.level: .* cannot be a count"),
        (
            levels(
                parameters={"mu": "normal(w, 1)", "tau": "halfnormal(1)", "sigma": "gamma(1, 1)"}
            )
            | {"covariates": {"w": 1}},
            "parameters.mu: it belongs to the population, so it cannot depend on w",
        ),
        (correlated(PAIR, ("level", "othre", 0.5)), "correlations.1: 'othre' .* 'other'"),
        (correlated(PAIR, ("level", "level", 0.5)), "correlations.1: .* two different names"),
        (correlated(PAIR, ("level", "other", "mu")), "correlations.1: it must lie between"),
        (correlated(PAIR, ("level", "other", "tanh(other)")), "correlations.1: it belongs to"),
        (
            correlated(PAIR, ("level", "other", 0), ("other", "level", 0)),
            "correlations.2: .* twice",
        ),
        (
            correlated(TRIO, ("level", "other", 0.9), ("level", "third", 0.9)),
            "correlations: .* not positive definite",
        ),
    ],
)
def test_a_faulty_spec_is_refused_by_name(spec, message):
    with pytest.raises(InvalidInput, match=message):
        problem_of(spec)


def test_a_subject_whose_covariates_break_its_distribution_is_named():
    loop = Loop(levels(covariates={"w": 1}, individual={"level": "normal(mu, tau * w)"}))
    with pytest.raises(InvalidInput, match=r"subject B: individual.level: its sd must be positive"):
        loop.tell({"subject": "A", "y": 1}, {"subject": "B", "w": -1, "y": 1})


def test_too_many_subjects_are_refused():
    with pytest.raises(LimitExceeded, match="readings of 2,000 subjects at most"):
        told(levels(), [[1.0]] * 2001)


def test_an_impossible_reading_is_refused_with_its_row():
    loop = Loop(levels(responses={"y": "lognormal(level, sigma)"}))
    with pytest.raises(InvalidInput, match="row 2: the model calls y = -3 impossible"):
        loop.tell(*({"subject": s, "y": y} for s, y in zip("ABAB", (1, -3, 2, 4), strict=True)))


@pytest.mark.parametrize("subject", ["s3", "alone"])
def test_a_mistyped_reading_is_noted_and_can_be_voided(client, subject):
    readings = simulated(8, 8, 1, 0.3)
    rows = [{"subject": f"s{i}", "y": y} for i, row in enumerate(readings) for y in row]
    experiment = client.create(levels())
    assert not experiment.tell(rows).notes
    before = experiment.posterior().parameters
    receipt = experiment.tell([{"subject": subject, "y": 41 if subject == "s3" else 410}])
    assert any("Observation 65 was surprising" in note for note in receipt.notes)
    experiment.void(receipt.observations[0], "a misplaced decimal point")
    assert experiment.posterior().parameters == before


def test_neither_the_batches_nor_a_snapshot_change_the_answer():
    readings = simulated(4, 3, 1, 0.5)
    at_once, staged = told(levels(), readings), told(levels(), readings[:2])
    early = staged.draft.history.problem.to_snapshot(staged.draft.belief)
    staged.tell(*({"subject": f"s{i}", "y": y} for i in (2, 3) for y in readings[i]))
    assert staged.draft.posterior("s3") == at_once.draft.posterior("s3")

    history = staged.draft.history
    problem, data = history.problem, (history.readings(), np.zeros((0, 0)))
    assert problem.from_snapshot(early, *data) is None
    restored = problem.from_snapshot(problem.to_snapshot(staged.draft.belief), *data)
    again = type(staged.draft)(history, restored)
    assert again.posterior("s3") == at_once.draft.posterior("s3")
    assert again.belief is restored


def test_the_population_and_a_subject_each_report_their_own_quantities():
    loop = told(levels(define={"share": "tau / sigma", "twice": "2 * level"}), [[1, 2], [3]])
    assert list(posterior_of(loop).parameters) == ["mu", "tau", "sigma", "share"]
    own = posterior_of(loop, "s0").parameters
    assert list(own) == ["level", "twice"]
    assert own["twice"].mean == pytest.approx(2 * own["level"].mean)


def test_a_stop_rule_on_an_individual_parameter_holds_for_each_subject_apart():
    spec = levels(design={"stop": {"sd": {"level": 0.15}}})
    loop = told(spec, [*simulated(3, 20, 1, 0.3), [0.5]])
    problem, history = loop.draft.history.problem, loop.draft.history
    verdicts = [
        problem.precise_enough(loop.draft.focused([history.course(name) for name in names]))
        for names in (["s0", "s1"], ["s0", "s3"])
    ]
    assert verdicts[0].startswith("the sd of level is")
    assert verdicts[1] is None


def test_correlations_that_contradict_each_other_have_no_prior_probability():
    spec = correlated(TRIO, ("level", "other", "r"), ("level", "third", "r"))
    spec["parameters"]["r"] = "uniform(0, 1)"
    found = posterior_of(Loop(spec)).parameters["r"]
    assert found.mean == pytest.approx(0.5**0.5 / 2, abs=0.005)


@pytest.mark.parametrize(
    ("text", "oracle"),
    [
        ("gamma(3, tau)", lambda tau: stats.gamma(3, scale=1 / tau)),
        ("uniform(-1, tau)", lambda tau: stats.uniform(-1, tau + 1)),
        ("cauchy(100, tau)", lambda tau: stats.cauchy(100, tau)),
    ],
)
def test_an_effect_gives_the_value_of_the_same_rank_with_its_slopes(text, oracle):
    cohort = build_cohort(load_spec(levels(individual={"level": text})))
    given = cohort.flat.constants, cohort.flat.defaults

    def value(tau, effect, backend=JAX):
        theta = [0.0, tau, 1.0]
        return cohort.hierarchy.individual_values(*given, theta, [effect], backend)[0]

    def exact(tau, effect):
        return oracle(tau).ppf(stats.norm.cdf(effect))

    slopes = jax.jit(jax.jacfwd(value, (0, 1)))(1.5, 0.7)
    differences = [(exact(1.5 + a, 0.7 + b) - exact(1.5 - a, 0.7 - b)) for a, b in 1e-5 * np.eye(2)]
    assert value(1.5, 0.7, backend=NUMPY) == pytest.approx(exact(1.5, 0.7))
    assert np.array(slopes) == pytest.approx(np.array(differences) / 2e-5, rel=1e-6)


@pytest.mark.parametrize("size", [1, 2, 5])
def test_matrices_written_out_agree_with_lapack(size):
    rng = np.random.default_rng(size)
    factor, vector = rng.normal(size=(size, size + 2)), rng.normal(size=size)
    matrix = factor @ factor.T
    root, dense = triangular.cholesky(np, matrix), np.linalg.cholesky(matrix)
    assert triangular.times(root, vector) == pytest.approx(dense @ vector)
    assert triangular.transposed_times(root, vector) == pytest.approx(dense.T @ vector)
    assert dense @ triangular.solve(root, vector) == pytest.approx(vector)
    assert dense.T @ triangular.transposed_solve(root, vector) == pytest.approx(vector)
    lower = np.linalg.inv(matrix)[np.tril_indices(size)]
    assert np.concatenate(triangular.inverse(root)) == pytest.approx(lower)
