"""Metropolis–Hastings moves for a cohort. None needs a gradient.

Given the population the subjects are independent, so one pass over the data moves them all, each
accepted on its own. The population moves in two ways that cover each other's weakness: with the
subjects held still, which needs no pass over the data, and with each carried in its frame. Carried
moves are steps within its fitted distribution, and jumps to and from a bound.
"""

import copy
from collections import defaultdict
from typing import NamedTuple

import numpy as np

from nextpoint.arrays import Floats, Indices, Mask
from nextpoint.model.cohort import triangular
from nextpoint.posterior.cohort.bounds import open_sides, shelves_of
from nextpoint.posterior.cohort.density import Chains, Density, side_by_side
from nextpoint.posterior.cohort.guide import Guide, fitted, frame

_FREEDOM = 6
_WANTED_ACCEPTANCE = 0.33
# Population parameters that move together while the subjects are held still.
_BLOCK = 4


class _Framed(NamedTuple):
    chains: Chains
    # The places in their frames, and the log density of all those given the population alone.
    white: Floats
    log_density: Floats


class Mover:
    """What the moves have learned. While `learning` is off they are an exact Markov kernel."""

    def __init__(self, density: Density, start: Chains, rng: np.random.Generator) -> None:
        self.density, self.rng = density, rng
        self.power, self.learning = 0.0, True
        self.guide: Guide = fitted(density, start, self.power, None)
        self._archive = start.places
        self._whitenings: dict[bytes, tuple[Floats, Floats]] = {}
        self._shelves = shelves_of(*open_sides(density, start), start.position)
        self._steps: dict[str, Floats] = defaultdict(lambda: np.array(0.5))
        self._sweeps = 0
        # The mean of a few subjects, whose sd is unknown too, has tails as heavy as Student's.
        self._freedom = float(np.clip(len(density.panel.subjects) / 2 - 1, 1, _FREEDOM))

    def fork(self) -> "Mover":
        other = copy.copy(self)
        other._steps = self._steps.copy()
        return other

    def learn(self, recent: list[Chains]) -> None:
        together = side_by_side(recent)
        self.guide = fitted(self.density, together, self.power, self.guide.covariance)
        self._archive, self._whitenings = together.places, {}
        self._shelves = shelves_of(*self._shelves[:2], together.position)

    def sweep(self, chains: Chains) -> Chains:
        density, self._sweeps = self.density, self._sweeps + 1
        odd = self._sweeps % 2
        framed = self._subjects_in_frames(chains)
        # Once the guide has settled, this is the move that gives most for its pass over the data.
        for _ in range(1 if self.learning else 2):
            framed = self._carried_step(framed, "all", np.arange(len(chains.theta)))
        if len(density.direct) and len(density.indirect) and (self.power < 1 or not odd):
            framed = self._carried_step(framed, "direct", density.direct)
        if self.power == 1 and self._shelves.nearness.any():
            framed = self._carried_jump(framed)
        chains = framed.chains
        if self.power < 1 or odd:
            chains = self._subjects_leaping(chains)
        return self._population_alone(chains) if len(density.indirect) else chains

    def score(self, chains: Chains) -> Floats:
        """The log density with each subject in its frame, which no narrow population inflates."""
        spread = self.density.spread(chains.theta)
        volume = frame(self.guide.quadratic, chains.position, spread).log_volume
        own = self.power * chains.log_likelihood + spread.log_density(chains.places) + volume
        return np.fmax(chains.log_prior + own.sum(axis=0), -np.inf)

    def _subjects_in_frames(self, chains: Chains) -> _Framed:
        guide, spread = self.guide, self.density.spread(chains.theta)
        view = frame(guide.quadratic, chains.position, spread)
        before = view.whitened(chains.places)
        standard = np.array(triangular.solve(guide.white_root, list(before - guide.white_mean)))
        proposed, log_ratio = _student_step(standard, self._steps["subjects"], _FREEDOM, self.rng)
        after = guide.white_mean + triangular.times(guide.white_root, list(proposed))
        places = view.places(after)
        old, new = spread.log_density(chains.places), spread.log_density(places)
        log_likelihood = self.density.log_likelihood(chains.theta, spread, places)
        chains, accepted = self._subjects_to(chains, places, log_likelihood, log_ratio + new - old)
        self._tune("subjects", accepted)
        own = np.where(accepted, new, old) + view.log_volume
        return _Framed(chains, np.where(accepted, after, before), own.sum(axis=0))

    def _subjects_leaping(self, chains: Chains) -> Chains:
        """To a fresh draw from the population, or by the difference of two earlier places.

        These reach the tails and other modes, which a frame does not describe.
        """
        rng, spread = self.rng, self.density.spread(chains.theta)
        shape = chains.log_likelihood.shape
        first, second = rng.integers(self._archive.shape[-1], size=(2, shape[1]))
        share = np.minimum(1.0, np.exp(rng.uniform(-2.76, 0.92, shape)))
        nearby = chains.places + share * (
            self._archive.take(first, -1) - self._archive.take(second, -1)
        )
        fresh = rng.random(shape) < 0.4
        places = np.where(fresh, spread.places(rng.standard_normal(chains.places.shape)), nearby)
        log_ratio = spread.log_density(places) - spread.log_density(chains.places)
        log_likelihood = self.density.log_likelihood(chains.theta, spread, places)
        return self._subjects_to(chains, places, log_likelihood, np.where(fresh, 0, log_ratio))[0]

    def _subjects_to(
        self, chains: Chains, places: Floats, log_likelihood: Floats, log_ratio: Floats
    ) -> tuple[Chains, Mask]:
        accepted = self._accepts(log_ratio + self.power * (log_likelihood - chains.log_likelihood))
        proposed = chains._replace(places=places, log_likelihood=log_likelihood)
        return chains.where(accepted, proposed), accepted

    def _carried_step(self, framed: _Framed, name: str, block: Indices) -> _Framed:
        framed, accepted = self._carried(framed, *self._population_step(framed.chains, name, block))
        self._tune(name, accepted)
        return framed

    def _carried_jump(self, framed: _Framed) -> _Framed:
        position, log_ratio = self._shelves.jump(framed.chains.position, self.rng)
        return self._carried(framed, *self._placed(framed.chains, position, log_ratio))[0]

    def _carried(
        self, framed: _Framed, proposed: Chains, log_ratio: Floats
    ) -> tuple[_Framed, Mask]:
        """To another population, with each subject where it was in its frame."""
        density, chains = self.density, framed.chains
        spread = density.spread(proposed.theta)
        view = frame(self.guide.quadratic, proposed.position, spread)
        proposed = proposed._replace(places=view.places(framed.white))
        own = (spread.log_density(proposed.places) + view.log_volume).sum(axis=0)
        log_ratio = log_ratio + own - framed.log_density
        # What the prior rules out is neither given to the solver nor counted as its failure.
        if not (allowed := np.isfinite(log_ratio)).all():
            proposed = chains.where(allowed, proposed)
            spread = density.spread(proposed.theta)
        log_likelihood = density.log_likelihood(proposed.theta, spread, proposed.places)
        log_ratio += self.power * (log_likelihood - chains.log_likelihood).sum(axis=0)
        accepted = allowed & self._accepts(log_ratio)
        chains = chains.where(accepted, proposed._replace(log_likelihood=log_likelihood))
        return _Framed(chains, framed.white, np.where(accepted, own, framed.log_density)), accepted

    def _population_alone(self, chains: Chains) -> Chains:
        def subjects(theta: Floats) -> Floats:
            return self.density.spread(theta).log_density(chains.places).sum(axis=0)

        current, order = subjects(chains.theta), self.rng.permutation(self.density.indirect)
        for index in range(count := -(-len(order) // _BLOCK)):
            proposed, log_ratio = self._population_step(
                chains, "alone", np.sort(order[index::count])
            )
            own = subjects(proposed.theta)
            accepted = self._accepts(log_ratio + own - current)
            chains, current = chains.where(accepted, proposed), np.where(accepted, own, current)
            self._tune("alone", accepted)
        return chains

    def _population_step(self, chains: Chains, name: str, block: Indices) -> tuple[Chains, Floats]:
        """Moves a block within its fitted distribution given the other parameters.

        The ratio covers the proposal and the population's prior.
        """
        chart = self.guide.chart
        if (key := block.tobytes()) not in self._whitenings:
            self._whitenings[key] = chart.whitening(block)
        (whiten, colour), coordinates = self._whitenings[key], chart.coordinates(chains.position)
        standard = whiten @ coordinates
        # Some short steps keep a chain moving where the posterior is narrower than its bulk.
        steps = self._steps[name] * np.where(self.rng.random(standard.shape[1]) < 0.15, 0.3, 1)
        proposed, log_ratio = _student_step(standard, steps, self._freedom, self.rng)
        position = chains.position.copy()
        shift, log_volume = chart.shift(block, coordinates, colour @ (proposed - standard))
        position[block] += shift
        return self._placed(chains, position, log_ratio + log_volume)

    def _placed(self, chains: Chains, position: Floats, log_ratio: Floats) -> tuple[Chains, Floats]:
        theta, log_prior = self.density.population(position)
        moved = chains._replace(position=position, theta=theta, log_prior=log_prior)
        return moved, log_ratio + log_prior - chains.log_prior

    def _accepts(self, log_ratio: Floats) -> Mask:
        return log_ratio > -self.rng.standard_exponential(log_ratio.shape)

    def _tune(self, name: str, accepted: Mask) -> None:
        if self.learning:
            acceptance = accepted.mean(axis=-1, keepdims=True)
            step = self._steps[name] * np.exp(1.5 * (acceptance - _WANTED_ACCEPTANCE))
            self._steps[name] = np.clip(step, 1e-4, 1.0)


def log_student(standard: Floats) -> Floats:
    """Up to a constant, the density of the multivariate t over the first axis."""
    return -0.5 * (_FREEDOM + len(standard)) * np.log1p((standard**2).sum(axis=0) / _FREEDOM)


def student_draws(shape: tuple[int, ...], rng: np.random.Generator) -> Floats:
    return rng.standard_normal(shape) * np.sqrt(_FREEDOM / rng.chisquare(_FREEDOM, shape[1:]))


def _student_step(
    standard: Floats, step: Floats, freedom: float, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """An autoregressive step that leaves the standard t as it is, and the proposal's log ratio.

    A short step is a random walk; one of length 1 keeps only the scale of where it began.
    """
    squares = (standard**2).sum(axis=0)
    scale = np.sqrt((freedom + squares) / rng.chisquare(freedom + len(standard), squares.shape))
    proposed = np.sqrt(1 - step**2) * standard + step * scale * rng.standard_normal(standard.shape)
    ratio = (freedom + (proposed**2).sum(axis=0)) / (freedom + squares)
    return proposed, 0.5 * (freedom + len(standard)) * np.log(ratio)
