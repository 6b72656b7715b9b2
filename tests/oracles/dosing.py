"""Doses by brute force: SciPy between events, and a steady state by giving many doses."""

from collections.abc import Callable, Sequence
from functools import cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy import special, stats
from scipy.integrate import solve_ivp


class Given(NamedTuple):
    """As it arrives, with lag and fraction applied."""

    time: float
    amount: float
    into: int
    duration: float = 0.0


def course(
    rates: Callable[[float, np.ndarray], Sequence[float]],
    initial: Sequence[float],
    doses: Sequence[Given],
    times: Sequence[float],
    start: float = 0.0,
    knots: Sequence[float] = (),
) -> np.ndarray:
    """[states, times], each before any dose at the same time. The rates may jump at `knots`."""
    edges = {start, *times, *knots, *(t for d in doses for t in (d.time, d.time + d.duration))}
    states = {start: (now := np.array(initial, float))}
    for low, high in pairwise(sorted(t for t in edges if start <= t <= max(times))):
        now, inflow = now.copy(), np.zeros(len(now))
        for dose in doses:
            if dose.time == low and not dose.duration:
                now[dose.into] += dose.amount
            elif dose.time <= low < dose.time + dose.duration:
                inflow[dose.into] += dose.amount / dose.duration

        def slope(t, x, low=low, high=high, inflow=inflow):
            return inflow + rates(np.clip(t, np.nextafter(low, high), np.nextafter(high, low)), x)

        run = solve_ivp(slope, (low, high), now, "LSODA", rtol=1e-11, atol=1e-13)
        states[high] = now = run.y[:, -1]
    return np.array([states[time] for time in times]).T


# The vancomycin model of Goti et al. (2018), for 70 kg and a creatinine clearance of 65 mL/min.
LOG_MEAN = np.log([4.5 * (65 / 120) ** 0.8, 58.4, 38.4])
LOG_SD = np.sqrt([0.147, 0.510, 0.282])
INFUSIONS = ((0.0, 2000.0), (24.2, 1000.0), (48.2, 1000.0), (72.2, 1000.0))


def vancomycin(times, clearance, central, peripheral, xp=np):
    """The textbook sum of two exponentials. Times are on the last axis."""
    out, there, back = clearance / central, 6.5 / central, 6.5 / peripheral
    total = out + there + back
    fast = (total + xp.sqrt(total**2 - 4 * out * back)) / 2
    slow, level = out * back / fast, 0.0
    for rate, other in ((fast, slow), (slow, fast)):
        for start, amount in INFUSIONS:
            running, after = xp.clip(times - start, 0, 2), xp.maximum(times - start - 2, 0)
            left = -xp.expm1(-rate * running) * xp.exp(-rate * after)
            level = level + amount / 2 / central * (rate - back) / (rate - other) / rate * left
    return level


def assay_sd(level):
    return 3.4 + 0.227 * level


@cache
def prior_draws() -> np.ndarray:
    """[3, draws] of the logarithms of the clearance and the two volumes."""
    return (LOG_MEAN + LOG_SD * special.ndtri(stats.qmc.Sobol(3, rng=0).random(2**15))).T


@cache
def _levels(time: float) -> np.ndarray:
    return vancomycin(time, *np.exp(prior_draws()))


def posterior_weights(times: Sequence[float], readings: Sequence[float]) -> np.ndarray:
    levels = np.array([_levels(float(time)) for time in times])
    spreads = assay_sd(levels)
    log_weights = -0.5 * ((np.array(readings)[:, None] - levels) / spreads) ** 2 - np.log(spreads)
    return special.softmax(log_weights.sum(axis=0))


def log_clearance(times: Sequence[float], readings: Sequence[float]) -> tuple[float, float]:
    """Its posterior mean and variance."""
    weights, values = posterior_weights(times, readings), prior_draws()[0]
    mean = weights @ values
    return mean, weights @ (values - mean) ** 2
