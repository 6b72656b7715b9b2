"""The joint density of a population and its subjects, for many chains at once.

A subject's *place* has one coordinate for each individual parameter: the parameter or its
logarithm where that is normal given the population, and otherwise its score. So places are always
normal given the population, and most population parameters reach the data only through them.
"""

from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np

from nextpoint.arrays import Floats, Indices, Mask
from nextpoint.model.backends import NUMPY, Value
from nextpoint.model.cohort import triangular
from nextpoint.model.cohort.cohort import Cohort, Hierarchy
from nextpoint.model.cohort.panel import Panel
from nextpoint.model.dynamics.system import TOLERANCE
from nextpoint.model.kernels import STRUCTURES_KEPT
from nextpoint.model.row_densities import taped

# The log likelihood of a reading that is impossible. Being finite, it lets a chain that explains
# more of the readings win, and one that explains none wander until it does.
IMPOSSIBLE = -1e100
# An error of the log likelihood with this sd moves no mean by more than so many sds.
_HARMLESS_ERROR = 0.02


class Chains(NamedTuple):
    """The last axis of each array runs over the chains."""

    # [population, chains], on the unconstrained scale and as declared.
    position: Floats
    theta: Floats
    log_prior: Floats
    # [individual, subjects, chains]
    places: Floats
    # [subjects, chains]
    log_likelihood: Floats

    def take(self, chains: Indices) -> "Chains":
        return Chains(*(array[..., chains] for array in self))

    def where(self, chosen: Mask, other: "Chains") -> "Chains":
        """The other's where chosen."""
        pairs = zip(self, other, strict=True)
        return Chains(*(old if old is new else np.where(chosen, new, old) for old, new in pairs))


def side_by_side(states: Sequence[Chains]) -> Chains:
    return Chains(*(np.concatenate(arrays, axis=-1) for arrays in zip(*states, strict=True)))


class Spread(NamedTuple):
    """The normal distribution of the places. Each entry broadcasts to [subjects, chains]."""

    means: Sequence[Value]
    sds: Sequence[Value]
    root: triangular.Rows

    def effects(self, places: Floats) -> list[Floats]:
        return triangular.solve(self.root, [p - m for p, m in zip(places, self.means, strict=True)])

    def places(self, effects: Floats) -> Floats:
        offsets = triangular.times(self.root, list(effects))
        return np.array([mean + offset for mean, offset in zip(self.means, offsets, strict=True)])

    def log_density(self, places: Floats) -> Floats:
        """Up to a constant; NaN where the distribution is invalid."""
        first, *others = (effect * effect for effect in self.effects(places))
        return -0.5 * sum(others, first) - triangular.log_determinant(self.root)


class Density:
    def __init__(self, cohort: Cohort, panel: Panel) -> None:
        self.cohort, self.panel, self.hierarchy = cohort, panel, cohort.hierarchy
        direct = np.isin(self.hierarchy.population, self.hierarchy.direct)
        # The parameters that move the likelihood of fixed places, and those that do not.
        self.direct, self.indirect = np.flatnonzero(direct), np.flatnonzero(~direct)
        # How many subjects' likelihoods were wanted, and how many could not be computed.
        self.tried = self.failed = 0
        self._latest: tuple[Floats, Spread] | None = None
        flat = cohort.flat
        self._spread = _spread_tape(self.hierarchy, len(flat.constants), flat.kernels.in_python)
        # One that all subjects share is a number, and spares the formulas an axis.
        covariates = (row[0, 0] if (row == row[0]).all() else row for row in panel.covariates)
        self._numbers = *flat.constants, *covariates

    def population(self, position: Floats) -> tuple[Floats, Floats]:
        """The parameters as declared, and the log prior density of the position."""
        return self.cohort.population.constrain(self.cohort.flat.defaults, position)

    def spread(self, theta: Floats) -> Spread:
        # One move after another asks about the same population.
        if self._latest is None or self._latest[0] is not theta:
            count, parts = len(self.hierarchy.individual), self._spread(*self._numbers, *theta)
            entries = iter(
                triangular.ZERO if isinstance(x, float) and not x else x for x in parts[2 * count :]
            )
            root = [[next(entries) for _ in range(row + 1)] for row in range(count)]
            self._latest = theta, Spread(parts[:count], parts[count : 2 * count], root)
        return self._latest[1]

    def shapes(self, theta: Floats, spread: Spread, places: Floats) -> Floats:
        """[location, spread and log likelihood; readings; responses; chains]"""
        return self.panel.shapes(theta, self._individual(theta, spread, places))

    def log_likelihood(self, theta: Floats, spread: Spread, places: Floats) -> Floats:
        """[subjects, chains]"""
        individual, panel = self._individual(theta, spread, places), self.panel
        readings = panel.log_likelihoods(theta, individual)
        self.tried += places[0].size
        if (found := panel.by_subject(readings)).min() > IMPOSSIBLE:
            return found
        self.failed += int(np.count_nonzero(np.isnan(found)))
        return panel.by_subject(np.fmax(readings, IMPOSSIBLE))

    def _individual(self, theta: Floats, spread: Spread, places: Floats) -> list[Floats]:
        hierarchy = self.hierarchy
        if all(hierarchy.centred):
            pairs = zip(hierarchy.laws, places, strict=True)
            return [np.exp(place) if law.family == "lognormal" else place for law, place in pairs]
        scores = [(p - m) / sd for p, m, sd in zip(places, spread.means, spread.sds, strict=True)]
        scope = hierarchy.scope(NUMPY, self.cohort.flat.constants, self.panel.covariates, theta)
        return hierarchy.at_scores(scope, scores)

    def tightened(self, chains: Chains) -> bool:
        """Tightens the solver for good, if its error would show in the posterior."""
        if (loose := self.panel.tolerance) == TOLERANCE:
            return False
        self.panel.tolerance = TOLERANCE
        errors = self.recomputed(chains).log_likelihood - chains.log_likelihood
        if errors.sum(axis=0).std() < _HARMLESS_ERROR:
            self.panel.tolerance = loose
        return self.panel.tolerance < loose

    def recomputed(self, chains: Chains) -> Chains:
        found = self.log_likelihood(chains.theta, self.spread(chains.theta), chains.places)
        return chains._replace(log_likelihood=found)


@lru_cache(STRUCTURES_KEPT)
def _spread_tape(
    hierarchy: Hierarchy, constant_count: int, in_python: bool
) -> Callable[..., Sequence[Value]]:
    lengths = constant_count, len(hierarchy.structure.covariates), hierarchy.population_count
    return taped(partial(_spread, hierarchy), *lengths, in_python=in_python)


def _spread(hierarchy: Hierarchy, *arguments: Value) -> list[Value]:
    """The parts of a `Spread`, end to end."""
    scope = hierarchy.scope(NUMPY, *arguments)
    pairs = [
        law.evaluate(scope).arguments if centred else (0.0, 1.0)
        for law, centred in zip(hierarchy.laws, hierarchy.centred, strict=True)
    ]
    means, sds = zip(*pairs, strict=True)
    rows = zip(sds, hierarchy.correlation_root(scope), strict=True)
    return [*means, *sds, *(entry for sd, row in rows for entry in triangular.scaled(row, sd))]
