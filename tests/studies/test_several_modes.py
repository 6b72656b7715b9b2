"""Posteriors with several modes, against a fine grid."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pytest
from scipy import signal, stats

from tests.oracles.marginal import Marginal, cell_centres, grid_posterior
from tests.studies import checks
from tests.studies.harness import stages, with_probabilities

NOISE = 0.3

pytestmark = pytest.mark.parametrize("seeds", checks.sizes(quick=range(2), full=range(10)))


@dataclass(frozen=True)
class Case:
    """A model with one input `x` and one response `y`, both as a spec and on a grid."""

    spec: dict
    mean: Callable[..., np.ndarray]
    log_prior: Callable[..., np.ndarray]
    axes: dict[str, np.ndarray]
    draw_truth: Callable[[np.random.Generator], dict[str, float]]
    # The parameter with several modes, and the values at which its distribution is compared.
    ambiguous: str
    cuts: np.ndarray
    # Inputs that leave it ambiguous.
    batch: list[float]

    def create(self, client, seed: int):
        cuts = {f"below_{index}": (self.ambiguous, cut) for index, cut in enumerate(self.cuts)}
        return client.create(with_probabilities(self.spec, cuts) | {"seed": seed})

    def instrument(self, seed: int):
        rng = np.random.default_rng(seed)
        truth = self.draw_truth(rng)
        return lambda _, point: {"y": float(rng.normal(self.mean(point["x"], **truth), NOISE))}

    def exact(self, rows) -> dict[str, Marginal]:
        def log_density(**values):
            misfit = sum((row["y"] - self.mean(row["x"], **values)) ** 2 for row in rows)
            return self.log_prior(**values) - misfit / (2 * NOISE**2)

        return grid_posterior(log_density, self.axes)

    def compare(self, posterior, exact: dict[str, Marginal], where: str) -> dict[str, float]:
        scores = checks.summary_z(posterior, exact)
        for index, cut in enumerate(self.cuts):
            scores[f"P({self.ambiguous} < {cut:g})"] = checks.probability_z(
                posterior.parameters[f"below_{index}"].mean,
                exact[self.ambiguous].probability_below(cut),
                checks.trusted_draws(posterior),
            )
        return {f"{where}, {name}": score for name, score in scores.items()}


CASES = {
    "frequency": Case(
        spec={
            "inputs": {"x": {"min": 0, "max": 5}},
            "parameters": {"omega": "uniform(1, 20)", "amplitude": "uniform(0.5, 1.5)"},
            "responses": {"y": f"normal(amplitude * sin(omega * x), {NOISE})"},
            "design": {"budget": 12},
        },
        mean=lambda x, omega, amplitude: amplitude * np.sin(omega * x),
        log_prior=lambda omega, amplitude: 0,
        axes={"omega": cell_centres(1, 20, 9500), "amplitude": cell_centres(0.5, 1.5, 200)},
        draw_truth=lambda rng: {"omega": rng.uniform(1, 20), "amplitude": rng.uniform(0.5, 1.5)},
        ambiguous="omega",
        cuts=np.arange(3, 20, 2),
        # Nearly even spacing leaves aliases, of unequal weight.
        batch=[1, 2.01, 2.99, 4.02, 5],
    ),
    # The prior leans one way, so the two modes keep unequal weights however much is measured.
    "sign": Case(
        spec={
            "inputs": {"x": {"min": 0, "max": 2}},
            "parameters": {"theta": "normal(0.3, 1)", "offset": "normal(0, 1)"},
            "responses": {"y": f"normal(offset + theta^2 * x, {NOISE})"},
            "design": {"budget": 20, "batch": 2},
        },
        mean=lambda x, theta, offset: offset + theta**2 * x,
        log_prior=lambda theta, offset: stats.norm.logpdf(theta, 0.3) + stats.norm.logpdf(offset),
        axes={"theta": cell_centres(-4, 4, 2000), "offset": cell_centres(-5, 5, 800)},
        draw_truth=lambda rng: {"theta": rng.uniform(1, 2), "offset": rng.normal()},
        ambiguous="theta",
        cuts=np.array([-1.5, 0, 1.5]),
        batch=list(np.linspace(0, 2, 20)),
    ),
}


def has_several_modes(marginal: Marginal) -> bool:
    peaks, _ = signal.find_peaks(marginal.weights, prominence=0.05 * marginal.weights.max())
    return len(peaks) > 1


@pytest.mark.parametrize("name", CASES)
def test_one_batch_matches_a_grid(client, report, name, seeds):
    case, scores = CASES[name], {}
    for seed in seeds:
        instrument = case.instrument(seed)
        rows = [{"x": x, **instrument(index, {"x": x})} for index, x in enumerate(case.batch)]
        exact = case.exact(rows)
        assert has_several_modes(exact[case.ambiguous])
        experiment = case.create(client, seed)
        experiment.tell(rows)
        scores |= case.compare(experiment.posterior(), exact, f"seed {seed}")
    checks.assert_within_monte_carlo_error(scores, f"unknown {name}, one batch", report)


@pytest.mark.parametrize("name", CASES)
def test_every_stage_of_the_loop_matches_a_grid(client, report, name, seeds):
    case, scores = CASES[name], {}
    for seed in seeds:
        experiment, rows, ambiguous_stages = case.create(client, seed), [], 0
        for told in stages(experiment, case.instrument(seed)):
            rows += told
            exact = case.exact(rows)
            ambiguous_stages += has_several_modes(exact[case.ambiguous])
            scores |= case.compare(experiment.posterior(), exact, f"seed {seed}, {len(rows)} rows")
        assert ambiguous_stages > 0
    checks.assert_within_monte_carlo_error(scores, f"unknown {name}, adaptive", report)
