"""The expected worth of the posterior after one design, to a stated Monte Carlo error."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import scipy

from nextpoint.arrays import Floats
from nextpoint.criteria.exact import GIVEN_UP
from nextpoint.criteria.situation import Situation
from nextpoint.criteria.worth import Progress, Worth
from nextpoint.posterior.foreseen.adaptive import FITTABLE, Sampler
from nextpoint.posterior.foreseen.results import Results
from nextpoint.posterior.mixture import fit_mixture
from nextpoint.posterior.particles import PARTICLES, Particles, effective_share
from nextpoint.stopwatch import working_time
from nextpoint_client.errors import InvalidInput

# Results between two looks at the error, and those whose likelihoods are found together.
_BLOCK, _TOGETHER = 128, 32
_MOST_RESULTS = 4096
_MOST_SECONDS = 20.0
# The most readings whose noises each get a control of their own.
_MOST_NOISES = 24
# For one reading: the nodes reach so many sds, and its quantiles come from so many lattices.
_REACH, _LATTICES = 4.0, 16


class Scorer(NamedTuple):
    # Of a posterior, given the log of its ratio to the present density at each draw.
    utility: Callable[[Particles, Floats], float]
    # For each present draw, a quick figure that rises and falls with the utility of its results.
    control: Callable[[], Floats]
    # The error that will do for an estimate.
    wanted: Callable[[float], float]
    # Whether the pending points' results count with the design's.
    with_pending: bool
    # Whether the utility is a plain mean over the draws, which few of them find without bias.
    frugal: bool = False


class _Judged(NamedTuple):
    number: int
    utility: float
    after: Particles
    # The present log density at its draws.
    log_before: Floats


class _Judge:
    """Finds and values the posteriors that follow a design's results."""

    def __init__(
        self, situation: Situation, design: Floats, sampler: Sampler, scorer: Scorer
    ) -> None:
        self.now, self.scorer, self._sampler = situation.particles, scorer, sampler
        self._sequel, self._design = situation.sequel, design
        self.levels = self._sequel.levels_needed(len(design))
        self.count, self.unsettled, self._started = 0, 0, working_time()

    @property
    def elapsed(self) -> float:
        """As a share of the time allowed."""
        return (working_time() - self._started) / _MOST_SECONDS

    def simulate(self, theta: Floats, levels: Floats) -> Results:
        results = self._sequel.simulate(self._design[None], theta, levels).of(0)
        return results.of(slice(0 if self.scorer.with_pending else -len(self._design), None))

    def judged(self, results: Results) -> Iterator[_Judged]:
        """Leaves out those that no present draw can explain."""
        for start in range(0, results.values.shape[-1], _TOGETHER):
            some = results.at(slice(start, start + _TOGETHER))
            crossed = some.crossed(self._sequel.model, self.now.theta).T.copy()
            for index, (rows, own) in enumerate(zip(some.rows(), crossed, strict=True), start):
                if found := self._sampler.posterior(self.now, rows, own, self.scorer.frugal):
                    after, log_before, log_ratio = found
                    self.count += 1
                    self.unsettled += effective_share(after.log_weights) < FITTABLE
                    yield _Judged(index, self.scorer.utility(after, log_ratio), after, log_before)


def expected_worth(
    name: str,
    situation: Situation,
    design: Floats,
    scorer_of: Callable[[Situation], Scorer],
    rng: np.random.Generator,
    progress: Progress,
) -> Worth:
    """`scorer_of` is given the situation with the draws that the truths will come from."""
    density, known = situation.density, situation.particles
    if situation.borrowed:
        density = density._replace(stand_in=fit_mixture(known.positions, known.weights, 6, rng, 12))
    sampler = Sampler(density, rng)
    now = replace(situation, particles=sampler.reference(known))
    judge = _Judge(now, design, sampler, scorer_of(now))
    for estimate, error in _estimates(judge, rng):
        shortfall = max(error / max(judge.scorer.wanted(estimate), 1e-300), 1e-9)
        done = max(judge.count / _MOST_RESULTS, shortfall**-2, judge.elapsed)
        progress("Scoring", min(done, 1.0))
        if done >= 1:
            break
    notes = [GIVEN_UP] if situation.aim.settings.expectation == "exact" else []
    if judge.unsettled > 0.02 * judge.count:
        notes.append(
            f"For {judge.unsettled / judge.count:.0%} of the simulated results the posterior was "
            "hard to sample, so the utility may be off by more than its stated error."
        )
    return Worth(name, estimate, error, {}, notes)


def _estimates(judge: _Judge, rng: np.random.Generator) -> Iterator[tuple[float, float]]:
    """Ever better ones, each with its error."""
    if judge.levels == 1:
        yield from _by_quadrature(judge, rng)
    yield from _by_simulation(judge, rng)


def _by_quadrature(judge: _Judge, rng: np.random.Generator) -> Iterator[tuple[float, float]]:
    """The utility is a function of one reading, so the trapezoid rule in that reading's normal
    score integrates it. Gives up where a reading is undefined."""
    theta = judge.now.theta.take(judge.now.pick(PARTICLES, rng), 1)
    # In the order of their typical readings, the truths and their levels form a lattice.
    theta = theta[:, judge.simulate(theta, np.full((1, PARTICLES), 0.5)).values.argsort().ravel()]
    levels = np.arange(PARTICLES) * (math.sqrt(5) - 1) / 2 + rng.random((_LATTICES, 1, 1))
    parts = [judge.simulate(theta, (each % 1).clip(1e-12)) for each in levels]
    values, kinds = (np.concatenate([part[i] for part in parts], axis=-1) for i in (1, 2))
    results, order = Results(parts[0].conditions, values, kinds), values.argsort().ravel()
    if not kinds.all():
        return
    known: dict[float, float] = {}
    for steps in 2 ** np.arange(5, 11):
        scores = np.linspace(-_REACH, _REACH, steps + 1)
        chosen = order[(scipy.special.ndtr(scores) * len(order)).astype(int)]
        readings = values[0, 0, chosen].tolist()
        new = {
            reading: at
            for reading, at in zip(readings, chosen, strict=True)
            if reading not in known
        }
        for each in judge.judged(results.at(np.array(list(new.values()), int))):
            known[list(new)[each.number]] = each.utility
        if not known.keys() >= new.keys():
            return
        utilities, weights = np.array([known[r] for r in readings]), np.exp(-(scores**2) / 2)
        weights /= weights.sum()
        # Second differences show noise, jumps and curvature alike.
        roughness = np.square(weights[1:-1] * np.diff(utilities, 2)).sum() / 6
        means = np.interp(values.reshape(_LATTICES, -1), readings, utilities).mean(axis=1)
        yield float(weights @ utilities), math.sqrt(roughness + means.var(ddof=1) / _LATTICES)


def _by_simulation(judge: _Judge, rng: np.random.Generator) -> Iterator[tuple[float, float]]:
    """Figures whose expectations are known take most of the noise out of the mean."""
    now, control, samples = judge.now, judge.scorer.control(), list[list[float]]()
    smooth = _quadratic_fit(now, control)
    log_now, smoothed = np.where(now.weights > 0, now.log_density, 0.0), smooth(now.positions)
    expected = [now.weights @ each for each in (log_now, smoothed, control)]
    while True:
        truths = rng.permutation(now.pick(_BLOCK, rng))
        levels = rng.uniform(1e-12, 1, (judge.levels, _BLOCK))
        results = judge.simulate(now.theta.take(truths, 1), levels)
        noises = scipy.special.ndtri(levels)
        noises = np.vstack([noises[:_MOST_NOISES], np.square(noises).mean(axis=0) - 1])
        for index, utility, after, log_before in judge.judged(results):
            kept, fitted = after.weights > 0, smooth(after.positions)
            # The mean of a posterior mean is the present mean.
            means = after.weights[kept] @ log_before[kept], after.weights @ fitted
            controls = np.subtract([*means, control[truths[index]]], expected)
            samples.append([utility, *controls, *noises[:, index]])
            if len(samples) >= 16 and judge.elapsed > 1:
                break
        if len(samples) < 16 or not results.kinds.any():
            raise InvalidInput("the model is undefined at these points for nearly every draw")
        yield _controlled_mean(np.array(samples))


def _quadratic_fit(now: Particles, values: Floats) -> Callable[[Floats], Floats]:
    """To the values at the present draws, as a function of position. It is flat far from them."""
    (mean, root), size = now.moments, len(now.positions)
    first, second = np.triu_indices(size + 1)
    kept = (first == 0) | (first == second) | (size <= 8)
    whitener = np.linalg.inv(root)

    def white(positions: Floats) -> Floats:
        rows = (whitener @ (positions - mean[:, None])).clip(-4, 4)
        return np.concatenate([np.ones((1, rows.shape[1])), rows])

    rows, roots, form = white(now.positions), np.sqrt(now.weights), np.zeros((size + 1, size + 1))
    products = rows[first[kept]] * rows[second[kept]] * roots
    form[first[kept], second[kept]] = np.linalg.lstsq(products.T, values * roots)[0]
    return lambda positions: np.einsum("in,in->n", form @ (rows := white(positions)), rows)


def _controlled_mean(samples: Floats) -> tuple[float, float]:
    """Of the first column. The others have expectation zero, and the earlier matter more."""
    count, means = len(samples), samples.mean(axis=0)
    columns = (samples - means).T.copy()
    sizes, variance, used = np.linalg.norm(columns, axis=1), 1 / count, 0
    for index in range(1, min(len(columns), count // 4)):
        size = np.linalg.norm(columns[index])
        # The expectations come from draws too. Their errors would swamp a control that adds little
        # to the earlier ones, and show in one whose mean is more than four standard errors out.
        if size > 0.01 * sizes[index] and abs(offset := means[index] / size) * count < 4:
            shares = columns @ (unit := columns[index] / size)
            columns, means = columns - np.outer(shares, unit), means - shares * offset
            variance, used = variance + offset**2, used + 1
    return float(means[0]), float(columns[0].std(ddof=1 + used) * math.sqrt(variance))
