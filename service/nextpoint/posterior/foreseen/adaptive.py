"""The posterior after one simulated result, by adaptive importance sampling.

It stays accurate when the gain is far more than the logarithm of the number of draws.
"""

import math
from dataclasses import replace

import numpy as np
import scipy

from nextpoint.arrays import Floats
from nextpoint.posterior.density import Density
from nextpoint.posterior.mixture import fit_mixture
from nextpoint.posterior.particles import (
    PARTICLES,
    Particles,
    effective_share,
    even_log_weights,
    from_prior,
    largest_step,
    normalised,
    sobol,
)

# Effective shares: enough to reweight with no new draws; enough to fit a proposal; a good one.
_ENOUGH, FITTABLE, _GOOD = 0.1, 0.02, 0.3
# Fewer draws serve on the way to the posterior, and at its end if they are nearly all effective.
_FEW, _EXCELLENT = PARTICLES // 4, 0.6
_CELLS = 2**30


class Sampler:
    """Adaptive importance sampling on Sobol points."""

    def __init__(self, density: Density, rng: np.random.Generator) -> None:
        self._density = density
        self._data, self._stand_in = density
        self._rng = rng
        size = len(density.data.model.structure.priors)
        self._digits = (sobol(size, PARTICLES, rng) * _CELLS).astype(np.int64)

    def _normals(self, count: int) -> Floats:
        """A fresh digital shift keeps them even, and keeps their errors from adding up."""
        shift = self._rng.integers(_CELLS, size=(len(self._digits), 1))
        return np.asarray(scipy.special.ndtri(((self._digits[:, :count] ^ shift) + 0.5) / _CELLS))

    def reference(self, particles: Particles) -> Particles:
        """The present posterior, with `log_density` normalised."""
        data = self._data
        if self._stand_in:
            positions = self._stand_in.draw(self._normals(PARTICLES), self._rng.random())
            return Particles(positions, *self._density.at(positions), even_log_weights(PARTICLES))
        if not len(data.rows):
            return from_prior(data.model, data.covariates, PARTICLES, self._rng)
        drawn, _, log_total = self._adapt(particles, np.zeros(PARTICLES), data.rows[:0], False)
        if effective_share(drawn.log_weights) < _GOOD and not math.isnan(particles.log_evidence):
            drawn, log_total = particles, particles.log_evidence
        return replace(drawn, log_density=drawn.log_density - log_total, log_evidence=log_total)

    def posterior(
        self, now: Particles, rows: Floats, log_likelihood: Floats, frugal: bool
    ) -> tuple[Particles, Floats, Floats] | None:
        """Draws given `rows`, with the present log density and the log density ratio at each.
        `log_likelihood` is theirs at the present draws."""
        if (now.log_weights + log_likelihood).max() == -np.inf:
            return None
        log_weights, log_total = normalised(now.log_weights + log_likelihood)
        if effective_share(log_weights) >= _ENOUGH:
            return (
                replace(now, log_weights=log_weights),
                now.log_density,
                log_likelihood - log_total,
            )
        drawn, log_likelihood, log_total = self._adapt(now, log_likelihood, rows, frugal)
        log_ratio = log_likelihood - (log_total - now.log_evidence)
        return drawn, drawn.log_density - now.log_evidence, log_ratio

    def _adapt(
        self, drawn: Particles, log_ratio: Floats, rows: Floats, frugal: bool
    ) -> tuple[Particles, Floats, float]:
        """Returns the draws, the rows' log likelihood at each, and the log of the total mass."""
        data, rng = self._data, self._rng
        log_weights, last_share, components = drawn.log_weights, 0.0, iter((1, 6, 20))
        size = next(components)
        for turn in range(30):
            step = largest_step(log_weights, log_ratio, 1.0, FITTABLE * PARTICLES / len(log_ratio))
            weights = np.exp(normalised(log_weights + step * log_ratio)[0])
            proposal = fit_mixture(drawn.positions, weights, size, rng).defended(1 / 8, 2.0)
            count = _FEW if size == 1 and turn < 2 and (frugal or step < 1) else PARTICLES
            positions = proposal.draw(self._normals(count), rng.random())
            theta, log_density = self._density.at(positions)
            log_likelihood = data.model.log_likelihood(theta, rows)
            log_ratio = log_density + log_likelihood - proposal.log_density(positions)
            log_weights = np.zeros(count)
            final, log_total = normalised(log_ratio)
            drawn, share = Particles(positions, theta, log_density, final), effective_share(final)
            if share >= _GOOD if count == PARTICLES else frugal and share >= _EXCELLENT:
                break
            if share < min(2 * last_share, _GOOD):
                size = next(components, size)
            last_share = share
        return drawn, log_likelihood, log_total - math.log(len(final))
