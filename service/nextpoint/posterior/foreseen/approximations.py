"""Four ways to the posteriors that follow one design's simulated results, all of them at once."""

import itertools
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy

from nextpoint.arrays import Floats
from nextpoint.checkpoints import checkpoint
from nextpoint.model.model import Model
from nextpoint.posterior.density import Density
from nextpoint.posterior.foreseen.clouds import Clouds, Normals, shares_of, spreads
from nextpoint.posterior.foreseen.results import Results
from nextpoint.posterior.particles import Particles, moments, sobol

_NEWTON_STEPS, _STEP_LENGTHS = 16, np.array([0, 1, 0.5, 0.2, 0.04])
# In sds of the normal so far, for differences; and the widest that it may get, in present sds.
_NUDGE, _WIDEST = 0.02, 4.0
_MODES, _PROMISING = 4, 32
# The draws from each normal that serves as a proposal, and how much wider it is made.
_PROPOSALS, _WIDER = 64, 1.25
_CHAINS, _BURN_IN, _KEPT = _PROPOSALS, 2, 10


@dataclass(frozen=True, eq=False)
class Foresight:
    density: Density
    # Evenly weighted draws from the present posterior.
    present: Particles
    # Every design sees the same random numbers.
    seed: int

    def reweighted(self, log_likelihood: Floats) -> Clouds:
        """Importance sampling from the present posterior, given [draws, truths]."""
        (size, count), weights = self.present.theta.shape, shares_of(log_likelihood.T)
        blur = np.vecdot(weights, weights) * count ** (-2 / size)
        return Clouds(self.present.positions[:, None], self.present.theta[:, None], weights, blur)

    def laplace(self, results: Results, truths: Floats) -> Clouds:
        """`truths` are the positions that gave the results. Each lies in its own posterior."""
        return self._modes(results, truths[:, :, None]).clouds(self.density)

    def mixture(self, results: Results, truths: Floats) -> Clouds:
        return self._modes(results, self._starts(results, truths)).clouds(self.density)

    def importance(self, results: Results, truths: Floats) -> Clouds:
        """From a wider copy of the mixture, for posteriors that no present draw comes near."""
        normals = self._modes(results, self._starts(results, truths))
        normals = normals._replace(roots=normals.roots * _WIDER)
        positions = normals.placed(self._scores)
        theta, heights = self._heights(results, positions)
        shares = np.repeat(np.log(normals.weights), _PROPOSALS, axis=1)
        weights = shares_of(shares + heights - normals.log_density(positions))
        return Clouds(positions, theta, weights)

    def metropolis(self, results: Results, truths: Floats) -> Clouds:
        """Independent proposals and random steps, in turn. Chains start from a resample of the
        truth and the present draws, which is itself a draw from the posterior."""
        rng, model, (size, count) = np.random.default_rng(self.seed), self._model, truths.shape
        crossed = results.crossed(model, self.present.theta)
        own = results.paired(model, self.density.at(truths)[0][:, :, None])
        reached = np.cumsum(shares_of(np.hstack([crossed.T, own])), axis=1)
        chosen = (reached[:, None, :-1] < (np.arange(_CHAINS)[:, None] + 0.5) / _CHAINS).sum(axis=2)
        drawn = self.present.positions.take(chosen, 1, mode="clip")
        positions = np.where(chosen < len(crossed), drawn, truths[:, :, None])
        if model.structure.smooth:
            normal = self._modes(results, truths[:, :, None])
        else:
            rough = self.reweighted(crossed)
            roots = np.linalg.cholesky(spreads(rough.positions, rough, diagonal=False))
            means = rough.weights @ self.present.positions.T
            normal = Normals(np.ones((count, 1)), means[:, None], roots[:, None])
        wider = normal._replace(roots=normal.roots * _WIDER)
        (theta, heights), visited = self._heights(results, positions), []
        for step in range(_BURN_IN + _KEPT):
            scores = rng.permuted(self._scores, axis=1)
            if step % 2:
                proposed = (
                    positions + (normal.roots[:, 0] @ scores).swapaxes(0, 1) * 2.4 / size**0.5
                )
                returns = np.zeros_like(heights)
            else:
                proposed = wider.placed(scores)
                returns = wider.log_density(positions) - wider.log_density(proposed)
            new_theta, new_heights = self._heights(results, proposed)
            accepted = new_heights - heights + returns > -rng.standard_exponential(heights.shape)
            positions = np.where(accepted, proposed, positions)
            theta = np.where(accepted, new_theta, theta)
            heights = np.where(accepted, new_heights, heights)
            visited.append((positions, theta))
        positions, theta = (np.concatenate(x, 2) for x in zip(*visited[_BURN_IN:], strict=True))
        return Clouds(positions, theta, np.full(theta.shape[1:], 1 / theta.shape[2]))

    @property
    def _model(self) -> Model:
        return self.density.data.model

    @cached_property
    def _root(self) -> Floats:
        return moments(self.present.positions, self.present.weights)[1]

    @cached_property
    def _scores(self) -> Floats:
        levels = sobol(len(self._root), _PROPOSALS // 2, np.random.default_rng(self.seed))
        return scipy.special.ndtri(np.hstack([levels, 1 - levels]))

    def _heights(self, results: Results, positions: Floats) -> tuple[Floats, Floats]:
        """The parameters and the log density at [parameters, truths, each]."""
        checkpoint()
        theta, log_density = self.density.at(positions.reshape(len(positions), -1))
        theta = theta.reshape(positions.shape)
        heights = log_density.reshape(theta.shape[1:]) + results.paired(self._model, theta)
        return theta, np.fmax(heights, -1e300)

    def _starts(self, results: Results, truths: Floats) -> Floats:
        """[parameters, truths, modes]: the truth, and promising draws that lie far apart."""
        crossed = results.crossed(self._model, self.present.theta).T
        best = np.argpartition(-crossed, _PROMISING, axis=1)[:, :_PROMISING]
        options, starts = self.present.positions[:, best], [truths]
        nearest, whitener = np.full(best.shape, np.inf), np.linalg.inv(self._root)
        while len(starts) < _MODES:
            offsets = np.tensordot(whitener, options - starts[-1][:, :, None], 1)
            nearest = np.minimum(nearest, (offsets**2).sum(axis=0))
            starts.append(options[:, np.arange(len(best)), nearest.argmax(axis=1)])
        return np.stack(starts, axis=2)

    def _modes(self, results: Results, starts: Floats) -> Normals:
        """Newton's method from [parameters, truths, starts], on differences of the log density."""
        size = len(starts)
        pairs = np.array(list(itertools.combinations_with_replacement(range(size), 2))).T
        directions = np.minimum(np.eye(size)[:, pairs[0]] + np.eye(size)[:, pairs[1]], 1)
        nudges = _NUDGE * np.hstack([np.zeros((size, 1)), directions, -directions])
        means, single = starts.transpose(1, 2, 0), pairs[0] == pairs[1]
        # The normal's axes, in units of the present posterior's.
        frames = np.broadcast_to(np.eye(size), (*means.shape, size))

        def heights_at(moves: Floats) -> Floats:
            moved = (means[..., None] + self._root @ frames @ moves).transpose(2, 0, 1, 3)
            found = self._heights(results, moved.reshape(size, len(means), -1))[1]
            return found.reshape(*means.shape[:2], -1)

        for step in range(_NEWTON_STEPS):
            here, above, below = np.split(heights_at(nudges), [1, 1 + len(single)], axis=2)
            # Beside a place that the results rule out, differences say nothing.
            usable = np.minimum(above, below).min(axis=2, keepdims=True) > -1e299
            bends = np.where(usable, (2 * here - above - below) / _NUDGE**2, 2.0 - single)
            slopes = np.where(usable, (above - below)[..., single] / (2 * _NUDGE), 0.0)
            own = bends[..., single]
            mixed = np.where(single, bends, (bends - own[..., pairs[0]] - own[..., pairs[1]]) / 2)
            curvature = np.empty_like(frames)
            curvature[..., pairs[0], pairs[1]] = curvature[..., pairs[1], pairs[0]] = mixed
            inverse = np.linalg.inv(frames)
            sizes, axes = np.linalg.eigh(inverse.mT @ curvature @ inverse)
            frames = axes * np.maximum(np.abs(sizes), _WIDEST**-2)[..., None, :] ** -0.5
            moves = (inverse @ frames).mT @ slopes[..., None] * _STEP_LENGTHS
            tried = heights_at(moves)
            move = np.take_along_axis(moves, tried.argmax(axis=2)[..., None, None], axis=3)
            means = means + (self._root @ frames @ move)[..., 0]
            if step and np.quantile(tried.max(axis=2) - tried[..., 0], 0.98) < 1e-3:
                break
        roots = self._root @ frames
        apart = np.linalg.inv(roots) @ (means.mT[:, None] - means[..., None])
        copies = ((apart**2).sum(axis=2) < 1).sum(axis=2)
        masses = tried.max(axis=2) + np.linalg.slogdet(frames).logabsdet - np.log(copies)
        return Normals(shares_of(masses), means, roots)
