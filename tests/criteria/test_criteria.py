"""What designs are worth, against closed forms and quadrature."""

import numpy as np
import pytest
from scipy import special, stats

from nextpoint.arrays import quietly
from nextpoint.criteria.overlap import Overlap
from nextpoint.criteria.pairs import predict
from nextpoint.criteria.worth import silent
from nextpoint.engine.appraise import appraise
from nextpoint.model.chain import unlinked
from tests.loop import Loop, decay, line, line_posterior, score, single


def at(*values, name="x"):
    return [{name: value} for value in values]


def assert_worth(worth, expected, bias=0.001):
    """`bias` allows for the sampler's own error, which is common to all simulated results."""
    assert worth.error < 0.01
    assert worth.utility == pytest.approx(expected, abs=4 * worth.error + bias)


def test_the_gain_of_one_normal_reading():
    spec = single("normal(0, 1)", "normal(theta * x, 2)", inputs={"x": {"min": 0, "max": 1}})
    assert_worth(score(spec, at(1)).worth, 0.11157, bias=0.0003)
    stage = Loop(spec).ask()
    assert stage.points[0].inputs[0].value == 1
    assert stage.utility == pytest.approx(0.11157, abs=0.001)


def test_a_gain_far_beyond_the_log_of_the_draws():
    _, covariance = line_posterior([0, 10], [0, 0], noise=1e-3)
    scored = score(line(noise=1e-3), at(0, 10))
    assert_worth(scored.worth, -0.5 * np.linalg.slogdet(covariance / 4)[1], bias=0.005)
    assert scored.worth.utility > 17
    assert scored.efficiency == 1


def test_the_gain_after_data():
    before, after = (line_posterior(x, x)[1] for x in ([1, 2], [1, 2, 9]))
    worth = score(line(), at(9), [{"x": 1, "y": 1}, {"x": 2, "y": 2}]).worth
    assert_worth(worth, 0.5 * np.log(np.linalg.det(before) / np.linalg.det(after)), bias=0.005)


@pytest.mark.parametrize(("target", "weights"), [("b", [0, 1]), ("height", [1, 3])])
def test_the_gain_about_a_target(target, weights):
    spec = line(targets=[target]) | {"define": {"height": "exp((a + 3 * b) / 9)"}}
    _, covariance = line_posterior([1, 7], [0, 0])
    weights = np.array(weights)
    expected = 0.5 * np.log(4 * weights @ weights / (weights @ covariance @ weights))
    assert_worth(score(spec, at(1, 7)).worth, expected, bias=0.02)


def test_the_gain_with_two_modes():
    spec = single("normal(0, 1)", "normal(abs(theta) * x, 0.02)", inputs={"x": {"values": [1]}})
    y = np.linspace(-0.2, 7, 20_000)
    spread = (1 + 0.02**2) ** 0.5
    density = stats.skewnorm.pdf(y, 1 / 0.02, 0, spread)
    expected = np.trapezoid(special.entr(density), y) - stats.norm.entropy(0, 0.02)
    assert_worth(score(spec, at(1)).worth, expected, bias=0.005)


def decay_information(times, c0=10, k=0.2):
    times = np.array(times)
    slopes = np.exp(-k * times) * np.array([np.ones_like(times), -c0 * times])
    return slopes @ slopes.T / 0.2**2


def test_fisher_log_det_and_standard_errors_count_earlier_points():
    spec = decay(criterion="fisher_log_det", at={"c0": 10, "k": 0.2})
    worth = score(spec, at(4, 9, name="t"), [{"t": 1, "y": 8}]).worth
    information = decay_information([1, 4, 9])
    assert worth.utility == pytest.approx(np.linalg.slogdet(information)[1], abs=1e-6)
    errors = 100 * np.diag(np.linalg.inv(information)) ** 0.5 / [10, 0.2]
    assert [worth.rse["c0"], worth.rse["k"]] == pytest.approx(errors, rel=1e-6)


def test_fisher_log_det_for_a_defined_target():
    spec = decay(criterion="fisher_log_det", at={"c0": 10, "k": 0.2}, targets=["auc"])
    worth = score(spec | {"define": {"auc": "c0 / k"}}, at(1, 9, name="t")).worth
    slope = np.array([1 / 0.2, -10 / 0.2**2])
    variance = slope @ np.linalg.inv(decay_information([1, 9])) @ slope
    assert worth.utility == pytest.approx(-np.log(variance), abs=1e-6)
    assert worth.rse["auc"] == pytest.approx(100 * variance**0.5 / 50)


def test_fisher_log_det_over_the_prior():
    # log det = 2 log c0 − 2 k (t1 + t2) + a constant, whose expectation is known.
    expected = np.linalg.slogdet(decay_information([1, 6], k=0.2 * np.exp(0.02)))[1]
    assert_worth(score(decay(criterion="fisher_log_det"), at(1, 6, name="t")).worth, expected)


def test_a_singular_design_says_so():
    spec = decay(criterion="fisher_log_det")
    assert score(spec, at(3, name="t")).efficiency is None
    worth, _, efficiency, *_ = score(spec, at(3, 3, name="t"))
    assert efficiency == 0
    assert worth.rse == {"c0": None, "k": None}
    assert "singular" in worth.notes[0]


def objective_for(spec, design):
    loop = Loop(spec)
    problem, pool = loop.draft.history.problem, np.linspace(0, 10, 30)[:, None]
    rng = np.random.default_rng(0)
    return problem.criterion.objective(loop.draft.situation(), pool, len(design), rng), pool


NOISY = {"y": "normal(c0 * exp(-k * t), 0.1 + 0.01 * c0 * k * t)", "n": "poisson(c0 * k * t + 1)"}
WAVE = single("uniform(1, 9)", "normal(sin(theta * x), 0.5)", inputs={"x": {"min": 0, "max": 10}})


@pytest.mark.parametrize(
    "spec",
    [decay(), decay(targets=["k"]) | {"responses": NOISY}, decay(criterion="fisher_log_det"), WAVE],
    ids=["plain", "target", "fisher", "overlap"],
)
@quietly
def test_an_exchange_is_worth_what_the_whole_design_is(spec):
    design = np.array([[0.5], [3.0], [7.0]])
    objective, pool = objective_for(spec, design)
    exchanger = objective.exchanger(design, pool)
    exchanger.put(0, 4)
    whole = [objective.value(np.array([pool[4], point, design[2]])) for point in pool]
    np.testing.assert_allclose(exchanger.values(1), whole, rtol=1e-4)


@pytest.mark.parametrize("targets", [[], ["k"]])
@quietly
def test_the_gradient_is_that_of_the_value(targets):
    design = np.array([[0.5], [3.0], [7.0]])
    spec = decay(at={"c0": 10, "k": 0.2}, targets=targets) | {"responses": NOISY}
    objective, _ = objective_for(spec, design)
    steps = 1e-5 * np.eye(3)[:, :, None]
    expected = [(objective.value(design + s) - objective.value(design - s)) / 2e-5 for s in steps]
    np.testing.assert_allclose(objective.gradient(design, None)[:, 0], expected, rtol=1e-5)


@quietly
def test_overlaps_replace_the_laplace_form_only_where_draws_disagree():
    assert isinstance(objective_for(WAVE, [0, 1])[0], Overlap)
    assert not isinstance(objective_for(decay(), [0, 1])[0], Overlap)
    either_sign = decay() | {"parameters": {"c0": "normal(0, 5)", "k": "lognormal(-2, 0.2)"}}
    assert not isinstance(objective_for(either_sign, [0, 1])[0], Overlap)


@pytest.mark.parametrize("growth", [0, 0.1])
@quietly
def test_overlaps_are_bhattacharyyas(growth):
    spec = WAVE | {"responses": {"y": f"normal(sin(theta * x), 0.5 + {growth} * theta)"}}
    theta, x, y = np.arange(1.0, 8), np.array([0.3, 2]), np.arange(-12, 12, 0.05)
    predicted = predict(Loop(spec).draft.situation().assay, theta[None], 2, 5, x[:, None])
    assert predicted.even == (not growth)
    roots = stats.norm.pdf(y, np.sin(np.outer(x, theta))[..., None], 0.5 + growth * theta[:, None])
    exact = (0.05 * np.sqrt(roots[:, :2]) @ np.sqrt(roots[:, 2:]).mT) ** 2
    np.testing.assert_allclose(np.concatenate(list(predicted.inner_overlaps())), exact, rtol=1e-5)


def exact_gains(predictions, log_density, noise):
    """For [points, grid] predictions, by quadrature over the reading."""
    y = np.linspace(predictions.min() - 5 * noise, predictions.max() + 5 * noise, 200)
    weights = special.softmax(log_density)
    density = np.array([stats.norm.pdf(y[:, None], row, noise) @ weights for row in predictions])
    return np.trapezoid(special.entr(density), y) - stats.norm.entropy(0, noise)


def test_among_aliased_frequencies_the_point_chosen_is_near_the_best():
    loop = Loop(WAVE)
    loop.tell(*[{"x": 4, "y": 0.9}] * 6)
    grid, x = np.linspace(1, 9, 1500), np.append(np.linspace(0, 10, 100), loop.points())
    log_density = 6 * stats.norm.logpdf(0.9, np.sin(4 * grid), 0.5)
    gains = exact_gains(np.sin(np.outer(x, grid)), log_density, 0.5)
    assert gains[-1] > 0.9 * gains.max()


def test_a_change_point_is_sought_where_no_slope_shows_it():
    spec = single("uniform(2, 4)", "normal(x > theta, 0.1)", inputs={"x": {"min": 0, "max": 10}})
    assert Loop(spec).points()[0, 0] == pytest.approx(3, abs=0.2)


def test_a_target_steers_the_choice_among_modes():
    spec = {
        "inputs": {"x": {"values": [0, 1]}},
        "parameters": {"loud": "normal(0, 1)", "quiet": "normal(0, 1)"},
        "responses": {"y": "normal(where(x == 0, 3 * loud^2, 0.5 * quiet^2), 1)"},
    }
    assert Loop(spec).points()[0, 0] == 0
    assert Loop(spec | {"design": {"targets": ["quiet"]}}).points()[0, 0] == 1


def test_proportional_error_never_suggests_time_zero():
    spec = decay({"step": 0.5}, batch=3, budget=3)
    spec["responses"] = {"y": "normal(c0 * t * exp(-k * t), 0.1 * c0 * t * exp(-k * t))"}
    loop = Loop(spec)
    model = loop.draft.history.problem.model
    assert not model.factors(np.array([[10], [0.2]]), unlinked(np.zeros((1, 1)))).any()
    assert loop.points().min() == 0.5


@pytest.mark.parametrize("readings", [1, 2])
def test_the_gain_where_each_posterior_has_two_modes(readings):
    """The sign is never learned. Two readings at one place tell what their mean does."""
    noise, theta, y = 0.4 / readings**0.5, np.linspace(-6, 6, 2001), np.linspace(-4, 40, 3001)
    density = stats.norm.pdf(y[:, None], theta**2, noise) @ stats.norm.pdf(theta) * 0.006
    exact = np.trapezoid(special.entr(density), y) - stats.norm(scale=noise).entropy()
    spec = single("normal(0, 1)", "normal(theta^2 * x, 0.4)", inputs={"x": {"min": 0, "max": 1}})
    draft = Loop(spec).draft
    worth = appraise(draft.history.problem, draft.situation(), np.ones((readings, 1)), silent)
    assert_worth(worth, exact)
