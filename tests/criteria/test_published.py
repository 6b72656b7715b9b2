"""Designs that the literature reports, each valued by an oracle of its own."""

import itertools

import numpy as np
import pytest
import scipy.optimize

from tests.criteria.cases import changed, clusters, column, objective_of, worth_of
from tests.loop import Loop, score
from tests.oracles import death, fisher

THESIS_SCALES = {"ke": 5e5, "ka": 3e3, "V": 70}


@pytest.mark.parametrize(
    ("criterion", "counts", "best"),
    [
        ("fisher_trace", 1, 33.170),
        ("fisher_log_det", 1, 3.4816),
        ("information", 1, 0.13939),
        ("posterior_precision", 1, 133.086),
        ("posterior_precision", 2, 142.250),
        ("posterior_precision", 3, 146.046),
    ],
)
def test_the_death_model_gets_its_best_counts(criterion, counts, best):
    loop = Loop(changed("death", criterion=criterion, budget=counts, batch=counts))
    times = Loop(changed("death", criterion=criterion, budget=counts, batch=counts)).points()
    true, worth = getattr(death, criterion)(times[:, 0]), worth_of(loop, times)
    assert true == pytest.approx(best, 1e-3)
    assert worth.utility == pytest.approx(true, abs=4 * worth.error + 1e-5 * true)
    assert worth.error < 2e-4 * true


def test_the_death_model_runs_in_the_service(client):
    experiment = client.create(changed("death"))
    stage = experiment.ask()
    true = death.posterior_precision([point["t"] for point in stage.points])
    assert 0 < stage.utility_error < 0.05
    assert stage.utility == pytest.approx(true, abs=4 * stage.utility_error)
    assert true == pytest.approx(142.250, 1e-3)


def pk_information(times):
    """E[I] for `pk-fisher`, by Gauss–Hermite quadrature and complex steps."""
    rules = [fisher.lognormal(np.log(median), 0.05**0.5, 7) for median in (0.1, 1, 20)]
    values = np.array(list(itertools.product(*(rule.nodes for rule in rules))))
    weights = np.prod(list(itertools.product(*(rule.weights for rule in rules))), axis=1)

    def level(t, ke, ka, volume):
        return 400 * ka / (volume * (ka - ke)) * (np.exp(-ke * t) - np.exp(-ka * t))

    slopes = fisher.jacobian(level, np.ravel(times), values)
    return np.einsum("s,sti,stj->tij", weights, slopes, slopes) / 0.1


def adversarial(times, counts=1.0):
    return 3 * np.linalg.det((pk_information(times).T * counts).sum(axis=2)) ** (1 / 3)


def test_the_trace_puts_every_sample_at_one_time():
    (time,), _ = clusters(Loop(changed("pk-fisher", criterion="fisher_trace")).points())
    grid = np.linspace(0.1, 24, 240)
    traces = np.trace(pk_information([time, *grid]), axis1=1, axis2=2)
    assert traces[0] == pytest.approx(traces.max(), 1e-3)


def test_the_thesis_scales_peak_near_an_hour_with_a_local_optimum_at_eight():
    spec = changed(
        "pk-fisher", criterion="fisher_scaled", criterion_settings={"scales": THESIS_SCALES}
    )
    assert Loop(spec).points() == pytest.approx(1.2, abs=0.05)
    places, ratios, _ = score(spec, [{"t": 1.2}]).sensitivity
    late = places[:, 0] > 5
    assert places[late, 0][ratios[late].argmax()] == pytest.approx(8.2, abs=0.3)
    assert ratios[late].max() < 1


def test_adaptive_scales_give_each_parameter_the_same_share_in_two_clusters():
    spec = changed("pk-fisher", criterion="fisher_scaled")
    times = Loop(spec).points()
    scales = worth_of(Loop(spec), times).scales
    assert len(clusters(times)[0]) == 2
    shares = np.diag(pk_information(times).sum(axis=0)) / list(scales.values())
    assert shares == pytest.approx(1, 0.01)
    for name, scale in THESIS_SCALES.items():
        assert 0.5 < scales[name] / scale < 2


def test_the_adversarial_design_is_the_best_for_its_closed_form_replicates_included():
    times = Loop(changed("pk-fisher", criterion="fisher_adversarial")).points()
    middles, counts = clusters(times)
    assert middles == pytest.approx([1, 3, 14], 0.3)

    def best_for(counts):
        def loss(log_times):
            return -np.log(adversarial(np.exp(log_times), np.array(counts)))

        return np.exp(-scipy.optimize.minimize(loss, np.log([1, 4, 14])).fun)

    splits = [(a, b, 15 - a - b) for a in range(4, 8) for b in range(3, 7)]
    utilities = dict(zip(splits, map(best_for, splits), strict=True))
    assert tuple(counts) == max(utilities, key=utilities.get)
    assert adversarial(times) == pytest.approx(max(utilities.values()), 2e-4)
    # No sample would do better anywhere else.
    own, others = pk_information(times), pk_information(np.linspace(0.1, 24, 240))
    moved = 3 * np.linalg.det(own.sum(axis=0) - own[:, None] + others) ** (1 / 3)
    assert moved.max() < 1.0002 * adversarial(times)


def test_descent_finds_the_adversary_of_the_closed_form():
    objective = objective_of(changed("pk-fisher", criterion="fisher_adversarial"), 3)
    opponent, design, rng = objective.opponent(), column(1, 3, 14), np.random.default_rng(0)
    matrix, traces = pk_information(design).sum(axis=0), []
    for _ in range(200):
        opponent.gradient(design, rng)
        traces.append((opponent.weights * matrix).sum() / adversarial(design))
    assert np.linalg.det(opponent.weights) == pytest.approx(1)
    assert traces[0] > 1.2
    assert 1 <= np.mean(traces[-50:]) < 1.01


def test_descent_and_ascent_reach_the_adversarial_design():
    spec = changed("pk-fisher", criterion="fisher_adversarial", search="sgd")
    best = adversarial([1.136, 3.755, 14.413], np.array([6, 4, 5]))
    assert adversarial(Loop(spec).points()) == pytest.approx(best, 5e-3)


def test_the_area_under_atkinsons_curve_gets_the_published_design():
    spec = {
        "inputs": {"t": {"min": 0, "max": 48}},
        "parameters": {
            "a": "uniform(3.298, 5.298)",
            "b": "uniform(0.04884, 0.06884)",
            "s": "normal(21.8, 5)",
        },
        "define": {"auc": "s * (1 / b - 1 / a)"},
        "responses": {"y": "normal(s * (exp(-b * t) - exp(-a * t)), 1)"},
        "design": {
            "criterion": "a_optimal",
            "criterion_settings": {"prior": False},
            "targets": ["auc"],
            "at": {"s": 21.8},
            "batch": 100,
        },
    }
    times = Loop(spec).points()
    middles, counts = clusters(times)
    assert (counts[-1], middles[-1]) == (95, pytest.approx(18.49, abs=0.05))
    best = worth_of(Loop(spec), times).utility
    d_design = worth_of(Loop(spec), column(0.2288, 1.4170, 18.4513)).utility
    assert 100 * best / (3 * d_design) == pytest.approx(0.37, abs=0.005)
