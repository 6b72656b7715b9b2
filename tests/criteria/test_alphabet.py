"""The alphabet, variance and Fisher criteria of formula models, against closed forms."""

import numpy as np
import pytest
from scipy import stats

from nextpoint.criteria.registry import CRITERIA
from nextpoint_client.errors import InvalidInput, LimitExceeded
from tests.criteria.cases import changed, column, objective_of, parabola, worth_of
from tests.loop import Loop, decay, line, line_posterior, problem_of, score
from tests.oracles import death

OVER = np.array([[1, 0.0], [1, 4.0], [1, 20.0]])
PLACES = [{"x": x} for x in OVER[:, 1].tolist()]


def log_det(matrix):
    return np.linalg.slogdet(matrix).logabsdet


# The design keys, and the utility from the covariances before and after and the Fisher information.
ON_A_LINE = {
    "a": ({"criterion": "a_optimal"}, lambda old, new, fisher: -np.trace(new)),
    "c": ({"criterion": "a_optimal", "targets": ["b"]}, lambda old, new, fisher: -new[1, 1]),
    "weights": (
        {"criterion": "a_optimal", "targets": ["b", "a"], "weights": [[9, 3], [3, 1]]},
        lambda old, new, fisher: -(new @ [1, 3] @ [1, 3]),
    ),
    "classical": (
        {"criterion": "a_optimal", "criterion_settings": {"prior": False}},
        lambda old, new, fisher: -np.trace(np.linalg.inv(fisher)),
    ),
    "d": ({"criterion": "d_optimal"}, lambda old, new, fisher: (log_det(old) - log_det(new)) / 2),
    "ds": (
        {"criterion": "d_optimal", "targets": ["b"]},
        lambda old, new, fisher: np.log(old[1, 1] / new[1, 1]) / 2,
    ),
    "e": ({"criterion": "e_optimal"}, lambda old, new, fisher: -np.linalg.eigvalsh(new)[-1]),
    "mean": (
        {"criterion": "mean_variance", "over": PLACES},
        lambda old, new, fisher: -np.diag(OVER @ new @ OVER.T).mean(),
    ),
    "max": (
        {"criterion": "max_variance", "over": PLACES},
        lambda old, new, fisher: -np.diag(OVER @ new @ OVER.T).max(),
    ),
    "precision": (
        {"criterion": "posterior_precision"},
        lambda old, new, fisher: 1 / np.linalg.det(new),
    ),
    "trace": ({"criterion": "fisher_trace"}, lambda old, new, fisher: np.trace(fisher)),
    "profiled": (
        {"criterion": "fisher_trace", "targets": ["b"]},
        lambda old, new, fisher: 1 / np.linalg.inv(fisher)[1, 1],
    ),
    "fixed": (
        {"criterion": "fisher_scaled", "criterion_settings": {"scales": {"b": 50, "a": 2}}},
        lambda old, new, fisher: fisher[0, 0] / 2 + fisher[1, 1] / 50,
    ),
    "adaptive": (
        {"criterion": "fisher_scaled"},
        lambda old, new, fisher: 2 * np.diag(fisher).prod() ** 0.5,
    ),
    "adversarial": (
        {"criterion": "fisher_adversarial"},
        lambda old, new, fisher: 2 * np.linalg.det(fisher) ** 0.5,
    ),
}


@pytest.mark.parametrize(("design", "utility"), ON_A_LINE.values(), ids=ON_A_LINE)
def test_a_line_is_valued_as_its_conjugate_posterior_says(design, utility):
    """With a reading and a pending point. The present covariance comes from 4,096 particles."""
    loop = Loop(line(**design))
    loop.tell({"x": 3, "y": 1})
    earlier = [3, loop.points()[0, 0]]
    every = [*earlier, 1, 7]
    old, new = (line_posterior(x, np.zeros(len(x)))[1] for x in (earlier, every))
    expected = utility(old, new, np.linalg.inv(new) - np.eye(2) / 4)
    assert objective_of(loop, 2).value(column(1, 7)) == pytest.approx(expected, 0.03)
    assert worth_of(loop, column(1, 7)).utility == pytest.approx(expected, 0.03)


@pytest.mark.parametrize("criterion", CRITERIA)
def test_an_exchange_is_valued_as_the_whole_design_is(criterion):
    limits = {} if criterion == "entropy" else {"lloq": {"y": 1}}
    objective, pool = objective_of(decay(criterion=criterion) | limits, 3), column(0.5, 3, 9, 20)
    exchanger = objective.exchanger(column(1, 2, 6), pool)
    exchanger.put(0, 1)
    afresh = [objective.value(column(3, t, 6)) for t in pool[:, 0]]
    assert exchanger.values(1) == pytest.approx(afresh, 1e-6)


@pytest.mark.parametrize("criterion", ["a_optimal", "mean_variance", "fisher_trace", "d_optimal"])
def test_samples_and_gradients_agree_with_the_value(criterion):
    design, rng = column(1, 4, 9), np.random.default_rng(0)
    exact = objective_of(decay(criterion=criterion, criterion_settings={"expectation": "gauss"}), 3)
    samples = objective_of(decay(criterion=criterion), 3).samples(design[None], 256, rng)[0]
    assert samples.std() > 0
    assert samples.mean() == pytest.approx(exact.value(design), abs=4 * samples.std() / 16)
    above, below = (exact.value(design + column(0, h, 0)) for h in (1e-5, -1e-5))
    assert exact.gradient(design, rng)[1, 0] == pytest.approx((above - below) / 2e-5, 1e-4)


@pytest.mark.parametrize(
    ("criterion", "counts", "utility"),
    [
        ("a_optimal", [2, 4, 2], -1),
        ("d_optimal", [2, 2, 2], np.log(32e12) / 2),
        ("e_optimal", [2, 6, 2], -0.5),
        ("max_variance", [3, 3, 3], -1 / 3),
    ],
)
def test_a_parabola_gets_its_classical_optimum(criterion, counts, utility):
    stage = Loop(parabola(criterion=criterion, batch=sum(counts))).ask()
    found = [point.inputs[0].value for point in stage.points]
    assert found == pytest.approx(np.repeat([-1, 0, 1], counts), abs=0.02)
    assert stage.utility == pytest.approx(utility, 1e-3)


def test_the_sensitivity_is_the_prediction_variance_of_the_equivalence_theorem():
    spec, x = parabola(criterion="fisher_log_det"), [-1, -0.5, 0.2, 1]
    scored = score(spec, [{"x": value} for value in x])
    places, ratios, headroom = scored.sensitivity
    rows, own = np.vander(places[:, 0], 3), np.vander(x, 3)
    variances = np.diag(rows @ np.linalg.inv(own.T @ own / 4) @ rows.T)
    assert ratios == pytest.approx(variances / 3, 1e-6)
    assert 0 < scored.best.utility - scored.worth.utility < headroom
    best = score(spec, [{"x": value} for value in (-1, 0, 1)]).sensitivity
    assert best.ratios.max() == pytest.approx(1, 1e-6)
    assert score(changed("death"), [{"t": 1}]).sensitivity is None


def test_entropy_is_that_of_the_readings_even_where_it_is_negative():
    rows = np.array([[1, 0.0], [1, 0.01]])
    expected = stats.multivariate_normal(cov=4 * rows @ rows.T + 0.01**2 * np.eye(2)).entropy()
    loop = Loop(line({"values": [0, 0.01]}, 0.01, criterion="entropy", batch=2))
    worth = worth_of(loop, column(0, 0.01))
    assert expected < 0
    assert worth.utility == pytest.approx(expected, abs=4 * worth.error + 0.003)
    assert loop.ask().utility == pytest.approx(expected, abs=0.01)
    counts = worth_of(Loop(changed("death", criterion="entropy")), column(0.7, 2))
    assert counts.utility == pytest.approx(death.entropy([0.7, 2]), abs=4 * counts.error)


def test_entropy_goes_where_the_noise_is_and_information_avoids_it():
    spec = line({"values": [0, 1]}) | {"responses": {"y": "normal(a + b * x, 1 + 9 * x)"}}
    for criterion, x in (("entropy", 1), ("information", 0)):
        assert Loop(spec | {"design": {"criterion": criterion}}).points()[0, 0] == x


def test_a_design_that_does_not_determine_the_targets_is_called_singular():
    for design in ({"criterion": "fisher_adversarial"}, ON_A_LINE["classical"][0]):
        assert worth_of(Loop(line(**design)), column(2, 2)).singular
        assert not worth_of(Loop(line(**design)), column(2, 3)).singular


@pytest.mark.parametrize(
    ("criterion", "keys", "words"),
    [
        ("entropy", {"targets": ["a"]}, "design.targets: entropy does not use it"),
        ("d_optimal", {"over": PLACES}, "design.over: .*mean_variance and max_variance"),
        ("e_optimal", {"weights": [[1]]}, "design.weights: .* it is for a_optimal"),
        ("a_optimal", {"weights": [[1]]}, "design.weights: it must be 2 by 2"),
        ("max_variance", {"over": [{"t": 1}]}, "design.over: .*x"),
    ],
)
def test_a_key_that_the_criterion_would_ignore_is_refused(criterion, keys, words):
    with pytest.raises(InvalidInput, match=words):
        problem_of(line(criterion=criterion, **keys))


@pytest.mark.parametrize(
    ("criterion", "settings", "words"),
    [
        ("information", {"posterior": "laplase"}, "posterior: 'laplase' is unknown.*laplace"),
        ("fisher_trace", {"posterior": "laplace"}, "posterior: .*does not depend on any posterior"),
        ("fisher_trace", {"expectation": "exact"}, "expectation: .*none to sum over"),
        ("a_optimal", {"expectation": "exact"}, "expectation: y is continuous"),
        ("a_optimal", {"expectation": "gauss", "posterior": "network"}, "simulates the results"),
        ("a_optimal", {"expectation": "gauss", "draws": 64}, "draws: `expectation: gauss`"),
        ("a_optimal", {"nodes": 5}, "nodes: it needs `expectation: gauss`"),
        ("a_optimal", {"expectation": "gauss", "nodes": 200}, "nodes: 200 for each of 2"),
        ("a_optimal", {"training_steps": 500}, "training_steps: it needs"),
        ("a_optimal", {"draws": 10**6}, "draws: must be from"),
        ("a_optimal", {"prior": False, "posterior": "laplace"}, "prior: without it"),
        ("d_optimal", {"prior": False}, "prior: d_optimal does not use it"),
        ("fisher_scaled", {"scales": {"a": 1}}, "scales: there is none for b"),
        ("fisher_scaled", {"scales": {"a": 1, "b": 0}}, "scales: b must be"),
        ("fisher_scaled", {"scales": {"a": 1, "b": 1, "c": 1}}, "scales: 'c' is not one"),
    ],
)
def test_settings_that_cannot_act_are_refused(criterion, settings, words):
    with pytest.raises((InvalidInput, LimitExceeded), match=words) as refusal:
        problem_of(line(criterion=criterion, criterion_settings=settings))
    assert str(refusal.value).startswith("design.criterion_settings.")


@pytest.mark.parametrize("criterion", ["information", "a_optimal", "fisher_log_det"])
def test_the_error_kept_from_an_exchange_is_the_one_worked_out_afresh(criterion):
    objective, pool = objective_of(decay(criterion=criterion, at={"c0": 10}), 1), column(1, 5, 9)
    afresh = objective.error(pool[1:2])
    objective.exchanger(pool[:0], pool).values(0)
    assert objective.error(pool[1:2]) == pytest.approx(afresh, 1e-4)
    assert afresh > 0
