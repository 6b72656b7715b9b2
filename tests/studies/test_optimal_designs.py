"""The default search against designs that are known to be optimal, from several seeds."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pytest

from tests.oracles import fisher, pk, pk_posterior
from tests.studies.checks import sizes
from tests.studies.harness import column, example

pytestmark = pytest.mark.parametrize("seeds", sizes(quick=range(8), full=range(40)))


@dataclass(frozen=True)
class Published:
    """A D-optimal design, with its model written both as a spec and for the oracle."""

    points: list[float]
    bounds: tuple[float, float]
    priors: dict[str, str]
    response: str
    mean: Callable[..., np.ndarray]
    variance: Callable[[np.ndarray], np.ndarray] = np.ones_like
    # A local design has values to design at; any other has the priors again, as quadrature rules.
    at: dict[str, float] | None = None
    rules: list[fisher.Rule] | None = None

    def spec(self, seed: int) -> dict:
        design = {"criterion": "fisher_log_det", "batch": len(self.points)}
        return {
            "seed": seed,
            "inputs": {"x": {"min": self.bounds[0], "max": self.bounds[1]}},
            "parameters": self.priors,
            "responses": {"y": self.response},
            "design": design | ({"at": self.at} if self.at else {}),
        }

    def log_det(self, points) -> float:
        rules = [fisher.known(value) for value in self.at.values()] if self.at else self.rules
        return fisher.expected_log_det(points, self.mean, self.variance, rules)


# Atkinson, Chaloner, Herzberg and Juritz 1993. The scale `s` has no bearing on the optimum.
ATKINSON = Published(
    points=[0.2288, 1.3886, 18.417],
    bounds=(0, 48),
    priors={"a": "uniform(3.298, 5.298)", "b": "uniform(0.04884, 0.06884)", "s": "uniform(21, 23)"},
    response="normal(s * (exp(-b * x) - exp(-a * x)), 1)",
    mean=lambda x, a, b, s: s * (np.exp(-b * x) - np.exp(-a * x)),
    at={"a": 4.298, "b": 0.05884, "s": 21.8},
)
PUBLISHED = {
    "atkinson-local": ATKINSON,
    "atkinson-uniform": replace(
        ATKINSON,
        points=[0.2288, 1.4170, 18.4513],
        at=None,
        rules=[
            fisher.uniform(3.298, 5.298),
            fisher.uniform(0.04884, 0.06884),
            fisher.uniform(21, 23),
        ],
    ),
    "emax": Published(
        points=[0, 1.8, 9],
        bounds=(0, 9),
        priors={"e0": "normal(0, 1)", "emax": "lognormal(0, 1)", "ed50": "lognormal(0, 1)"},
        response="normal(e0 + emax * x / (ed50 + x), 1)",
        mean=lambda x, e0, emax, ed50: e0 + emax * x / (ed50 + x),
        at={"e0": 1, "emax": 2, "ed50": 3},
    ),
    # So steep that nearly all of the range carries no information, and a single start misses.
    "logistic": Published(
        points=[-2.15434, -1.84566],
        bounds=(-5, 5),
        priors={"a": "normal(20, 5)", "b": "normal(10, 2)"},
        response="bernoulli(sigmoid(a + b * x))",
        mean=lambda x, a, b: 1 / (1 + np.exp(-(a + b * x))),
        variance=lambda p: p * (1 - p),
        at={"a": 20, "b": 10},
    ),
}


def test_pk_fisher_reaches_the_best_known_log_det(client, report, seeds):
    plans = [column(client.create(example("pk-fisher", seed)).ask().points, "t") for seed in seeds]
    scores = [pk.expected_log_det(times) for times in plans]
    report(f"pk-fisher: E log det {min(scores):.4f} to {max(scores):.4f} over {len(seeds)} seeds")
    for times, score in zip(plans, scores, strict=True):
        assert len(times) == pk.BUDGET
        assert np.all((times >= 0) & (times <= pk.LAST_TIME))
        assert score >= 22.655, times


def test_pk_staged_all_at_once_beats_the_published_design(client, report, seeds):
    asked = [client.create(example("pk-staged", seed)).ask(count=pk.BUDGET) for seed in seeds]
    plans = [column(stage.points, "t") for stage in asked]
    gains = [pk_posterior.information_gain(times).value for times in plans]
    report(f"pk-staged: {min(gains):.4f} to {max(gains):.4f} nats over {len(seeds)} seeds")
    for times, gain in zip(plans, gains, strict=True):
        assert pk.is_feasible(times), times
        assert gain >= 4.51, times


@pytest.mark.parametrize("name", PUBLISHED)
def test_the_published_d_optimal_points_are_found(client, report, name, seeds):
    case = PUBLISHED[name]
    plans = [np.sort(column(client.create(case.spec(seed)).ask().points, "x")) for seed in seeds]
    shortfalls = [case.log_det(case.points) - case.log_det(points) for points in plans]
    worst = np.argmax(shortfalls)
    report(f"{name}: at worst {plans[worst].round(4)}, log det {shortfalls[worst]:.5f} short")
    for points, shortfall in zip(plans, shortfalls, strict=True):
        # Optima are flat: this much of the log det is about 3% in one of Atkinson's times.
        assert abs(shortfall) <= 0.001, points
        assert points == pytest.approx(case.points, rel=0.03, abs=0.001)
