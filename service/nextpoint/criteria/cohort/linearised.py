"""A subject's readings, linearised about the typical subject: the tables of `first_order`."""

import math
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from nextpoint.arrays import Floats, Indices
from nextpoint.criteria.assay import Assay, is_normal
from nextpoint.criteria.cohort.first_order import Layout
from nextpoint.model.backends import NUMPY
from nextpoint.model.chain import unlinked
from nextpoint.model.cohort.cohort import Cohort, Hierarchy
from nextpoint.model.cohort.typical import typical
from nextpoint.model.dynamics.points import Points
from nextpoint.model.families import FAMILIES
from nextpoint.model.kernels import STRUCTURES_KEPT
from nextpoint.model.laws import Law
from nextpoint.model.model import Model


@lru_cache(maxsize=STRUCTURES_KEPT)
def variance_parameters(hierarchy: Hierarchy) -> Indices:
    """Those that set how much subjects or readings vary; the rest are the fixed effects."""
    structure = hierarchy.structure

    def reached(law: Law, spread: bool) -> set[str]:
        chosen = FAMILIES[law.family].spread_arguments
        nodes = [node for i, node in enumerate(law.arguments) if (i in chosen) == spread]
        return structure.reach(nodes) & set(hierarchy.population)

    fixed = set().union(*(reached(law, False) for _, law in structure.likelihoods))
    variances: set[str] = set()
    for law in hierarchy.laws:
        location, spread = reached(law, False), reached(law, True)
        fixed |= location
        # A variance may also shift the location, as in lognormal(log(mean) - v / 2, sqrt(v)).
        variances |= spread - location or spread
    names = hierarchy.population
    return np.flatnonzero([name in variances or name not in fixed for name in names])


class Linearised:
    """At some draws ([parameters, draws]) of the population. The covariates are [covariates], or
    [subjects, covariates]; then the draws come once for each subject."""

    def __init__(
        self, cohort: Cohort, covariates: Floats, theta: Floats, steps: Floats | None
    ) -> None:
        """With `steps` ([parameters, draws]), differences give the full information. Without, it is
        block-diagonal: the covariance of the readings says nothing of the fixed effects."""
        own, each = np.atleast_2d(covariates), theta.shape[1]
        theta, steps = np.tile(theta, len(own)), None if steps is None else np.tile(steps, len(own))
        hierarchy, (size, self._draws) = cohort.hierarchy, theta.shape
        varied = variance_parameters(hierarchy) if steps is None else np.arange(size)
        self.layout = Layout(size, len(hierarchy.individual), varied)
        self._cohort, self._covariates, self._theta, self._steps = cohort, covariates, theta, steps
        if steps is not None:
            moves = np.eye(size)[:, :, None] * steps
            theta = np.hstack([theta, *(theta + moves), *(theta - moves)])
        count = theta.shape[1]
        both, slopes = typical(cohort, np.tile(own.T.repeat(each, 1), count // self._draws), theta)
        # The flat model's parameters for the typical subject.
        self.typical = np.vstack([theta, both[:, 0].T])
        # [draws, effects, individual]
        self.loadings = np.nan_to_num(both[:, 1:], posinf=0, neginf=0)
        # The chain rule, from slopes along the flat model's parameters to J, A and each Aᵢ.
        moved = slopes[:, 1:, :, varied].transpose(0, 3, 1, 2).reshape(count, -1, both.shape[2])
        self._lift = np.zeros((count, len(self.typical), self.layout.noise_start))
        self._lift[:, :size, :size] = np.eye(size)
        self._lift[:, size:] = np.concatenate([slopes[:, 0].mT, self.loadings, moved], axis=1).mT

    def table(self, models: Sequence[Model], points: Floats) -> Floats:
        """From each subject's model, and [subjects, points, settings]."""
        layout, draws, (located, spread) = self.layout, self._draws, columns(models[0])
        table = np.zeros(
            (draws, points.shape[1], len(located), layout.noise_start + len(layout.varied))
        )
        if not points.shape[1]:
            return table
        theta = self.typical.reshape(len(self.typical), -1, len(models), draws // len(models))
        factors = _factors(models, theta, points)
        lifted = factors.reshape(len(factors), -1, factors.shape[3]) @ self._lift
        lifted = lifted.reshape(*factors.shape[:3], -1)
        table[..., : layout.noise_start] = lifted[:draws, :, located]
        noise = (
            lifted[:draws, :, spread][..., layout.varied] * (spread >= 0)[:, None] / math.sqrt(2)
        )
        table[..., layout.noise_start :] = noise
        if self._steps is not None:
            own = slice(layout.parameters, layout.parameters + layout.effects)
            above, below = lifted[draws:, :, located, own].reshape(2, -1, *table[..., own].shape)
            moved = np.moveaxis((above - below) / (2 * self._steps[..., None, None, None]), 0, 3)
            # The differences are in units of an sd that itself moves.
            moved += noise[..., None] * table[..., None, own]
            table[..., own.stop : layout.noise_start] = moved.reshape(*table.shape[:3], -1)
        return np.where(np.abs(table) < 1e100, table, 0.0)

    def censored(self, assay: Assay, points: Floats, effects: Floats) -> Floats:
        """The table of each draw, once for each of its simulated subjects (`effects` is
        [effects, draws, subjects]), less what that subject would lose beyond the limits."""
        table = self.table([assay.model], points[None])
        if assay.limits is None:
            return table
        table, flat = np.repeat(table, effects.shape[2], axis=0), self._cohort.flat
        if not len(points):
            return table
        theta = np.repeat(self._theta, effects.shape[2], axis=1)
        individual = self._cohort.hierarchy.individual_values(
            flat.constants, self._covariates, theta, effects.reshape(len(effects), -1), NUMPY
        )
        owners, start = responses_of(assay.model), self.layout.noise_start
        shares = assay.retained(np.vstack([theta, individual]), unlinked(points))
        for response, kept in shares.items():
            roots = np.sqrt(np.maximum(kept, 0))[..., None, None]
            table[:, :, owners == response, :start] *= roots[0]
            table[:, :, owners == response, start:] *= roots[2]
        return table


def _factors(models: Sequence[Model], theta: Floats, points: Floats) -> Floats:
    """[cases × subjects × draws, points, rank, parameters], from [parameters, cases, subjects,
    draws] and [subjects, points, settings]."""
    size, cases, subjects, draws = theta.shape
    theta, count = theta.swapaxes(1, 2).reshape(size, subjects, -1), points.shape[1]
    if (model := models[0].suited_to([own.regimen for own in models])).structure.dynamics:
        conditions, tables = np.vstack(list(points)).T, [own.table for own in models]
        given = Points(model.constants, tables, np.arange(subjects).repeat(count), conditions)
        found = model.kernels.dosed_factors(theta, given, conditions[..., None])
    else:
        pairs = zip(theta.swapaxes(0, 1), map(unlinked, points), strict=True)
        found = np.array([model.factors(*pair).transpose(3, 1, 2, 0) for pair in pairs])
    found = found.reshape(subjects, count, size, -1, cases, draws).transpose(4, 0, 5, 1, 3, 2)
    return found.reshape(-1, *found.shape[3:])


def columns(model: Model) -> tuple[Indices, Indices]:
    """The columns of a factor that count as readings, and that of each one's sd, or −1.

    Only a normal has a column for its sd alone. Each column of another family counts as a reading.
    """
    owners = np.array(model.factor_responses)
    normal = np.array([is_normal(law) for _, law in model.structure.likelihoods])[owners]
    is_spread = np.append(normal & (np.diff(owners, prepend=-1) == 0), False)
    located = np.flatnonzero(~is_spread[:-1])
    return located, np.where(is_spread[located + 1], located + 1, -1)


def responses_of(model: Model) -> Indices:
    """The response behind each reading of a point."""
    return np.array(model.factor_responses)[columns(model)[0]]
