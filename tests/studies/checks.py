"""Comparisons with a reference, at stated tolerances or at those that Monte Carlo error sets."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
import pytest
from scipy import special, stats

from tests.oracles.marginal import Marginal

# How often a correct product may fail one test by chance.
FALSE_ALARM = 0.001
QUANTILES = {"q025": 0.025, "median": 0.5, "q975": 0.975}
# Tolerances follow the draws that a posterior claims, so claiming few must not be a way to pass.
_LEAST_EFFECTIVE_DRAWS = 400
# A probability of 0 or 1 from a few thousand draws says only that the truth is about this far out.
_RESOLUTION = 1e-4


def sizes(quick: object, full: object) -> list:
    return [pytest.param(quick, id="quick"), pytest.param(full, id="full", marks=pytest.mark.study)]


def critical_z(comparisons: int) -> float:
    """The number of standard errors that none of so many comparisons should exceed."""
    return float(stats.norm.isf(FALSE_ALARM / (2 * comparisons)))


def trusted_draws(posterior) -> float:
    diagnostics = posterior.diagnostics
    assert diagnostics.reliable, diagnostics.notes
    assert diagnostics.effective_draws >= _LEAST_EFFECTIVE_DRAWS
    return diagnostics.effective_draws


def probability_z(estimate: float, exact: float, draws: float) -> float:
    """How far a share of `draws` is from its expectation, in standard errors.

    The root of the binomial deviance stays near normal where the share is close to 0 or 1.
    """
    estimate, exact = min(max(estimate, 0), 1), min(max(exact, 1e-6), 1 - 1e-6)
    divergence = special.rel_entr(estimate, exact) + special.rel_entr(1 - estimate, 1 - exact)
    return math.sqrt(2 * draws * max(divergence, 0))


def summary_z(posterior, reference: Mapping[str, Marginal]) -> dict[str, float]:
    """How far each mean and quantile is from the reference, in Monte Carlo standard errors.

    Quantiles are compared as probabilities, which is sound between modes and in long tails.
    """
    scores = {}
    for name, marginal in reference.items():
        summary = posterior.parameters[name]
        draws = 1 / (1 / trusted_draws(posterior) + 1 / marginal.effective_draws)
        scores[f"{name}.mean"] = abs(summary.mean - marginal.mean) / marginal.sd * math.sqrt(draws)
        for field, level in QUANTILES.items():
            exact = marginal.probability_below(getattr(summary, field))
            scores[f"{name}.{field}"] = probability_z(level, exact, draws)
    return scores


def uniformity_p_values(probabilities: np.ndarray) -> dict[str, float]:
    """Kolmogorov's test is weak against a wrong width, so the normal scores test that."""
    scores = special.ndtri(np.clip(probabilities, _RESOLUTION, 1 - _RESOLUTION))
    below = stats.chi2.cdf(np.sum(scores**2), len(scores))
    return {
        "shape": stats.kstest(probabilities, "uniform").pvalue,
        "width": 2 * min(below, 1 - below),
    }


def assert_within_monte_carlo_error(scores: Mapping[str, float], label: str, report) -> None:
    worst, limit = max(scores, key=scores.get), critical_z(len(scores))
    report(
        f"{label}: the worst of {len(scores)} comparisons is {scores[worst]:.1f} standard errors"
        f" out ({worst}); the limit is {limit:.1f}"
    )
    beyond = {name: round(z, 1) for name, z in scores.items() if not z <= limit}
    assert not beyond, beyond


def assert_moments_agree(
    posterior, reference: Mapping[str, Sequence[float]], label: str, report
) -> None:
    """Means are within 0.1 sd and sds within 10% of the reference's (mean, sd)."""
    trusted_draws(posterior)
    ours = posterior.parameters
    shifts = {name: abs(ours[name].mean - mean) / sd for name, (mean, sd) in reference.items()}
    stretches = {name: abs(ours[name].sd / sd - 1) for name, (_, sd) in reference.items()}
    report(
        f"{label}: means within {max(shifts.values()):.3f} sd,"
        f" sds within {max(stretches.values()):.1%}"
    )
    assert all(shift <= 0.1 for shift in shifts.values()), shifts
    assert all(stretch <= 0.1 for stretch in stretches.values()), stretches
