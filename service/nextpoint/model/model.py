"""A structure with its numbers: everything that the layers above may ask of a model.

Parameter draws are arrays of shape [parameters, draws]. Conditions have the shape
[conditions, draws or 1, points], and what is computed from both has [draws, points].
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy.special

from nextpoint.arrays import Floats
from nextpoint.model.backends import NUMPY, Value
from nextpoint.model.densities import sampler_bounds
from nextpoint.model.expressions import Scope
from nextpoint.model.fisher import factor_rank
from nextpoint.model.kernels import (
    DESIGN_TILE,
    DRAW_TILE,
    PARTICLE_TILE,
    POINT_TILE,
    ROW_TILE,
    Kernels,
    Program,
    kernels_for,
)
from nextpoint.model.laws import Distribution
from nextpoint.model.parser import Name
from nextpoint.model.structure import Structure
from nextpoint_client.errors import InvalidInput


@dataclass(frozen=True, eq=False)
class Model:
    structure: Structure
    constants: Floats
    # NaN for a covariate that only the candidates supply.
    defaults: Floats
    # Which input is time.
    clock: int | None

    @cached_property
    def kernels(self) -> Kernels:
        return kernels_for(self.structure, len(self.constants))

    @cached_property
    def subject_covariates(self) -> tuple[str, ...]:
        """The covariates that priors or quantities use, which need one value for the subject."""
        structure = self.structure
        nodes = [node for _, law in structure.priors for node in law.arguments + law.limits]
        used = structure.reach([*nodes, *map(Name, structure.quantities)])
        return tuple(name for name in structure.covariates if name in used)

    @cached_property
    def factor_responses(self) -> list[int]:
        """The response that each column of an information factor belongs to."""
        laws = [law for _, law in self.structure.likelihoods]
        ranks = [factor_rank(self.structure, law) for law in laws]
        return [index for index, rank in enumerate(ranks) for _ in range(rank)] or [0]

    def prior_draws(self, covariates: Floats, levels: Floats) -> tuple[Floats, Floats]:
        """Turns uniform `levels` into prior draws: as declared, and on the unconstrained scale."""
        scope = self.structure.covariate_scope(NUMPY, self.constants, covariates)
        positions = np.empty_like(levels)
        for index in self.structure.prior_order:
            name, law = self.structure.priors[index]
            prior = law.evaluate(scope)
            for requirement, holds in prior.requirements():
                if not np.all(holds):
                    rarely = f", and for {1 - np.mean(holds):.2%} of the prior it is not"
                    detail = rarely if np.ndim(holds) else ""
                    raise InvalidInput(f"parameters.{name}: {requirement}{detail}")
            scope.known[name] = value = prior.quantile(levels[index])
            if np.isnan(value).any() or np.isinf(value).all():
                raise InvalidInput(f"parameters.{name}: its limits leave it no probability")
            if prior.family.discrete:
                # The level's far digits are as good as independent of the count.
                value = value + 0.001 + 0.998 * (levels[index] * 65_537 % 1)
            positions[index] = unconstrain(value, *sampler_bounds(prior))
        return np.array([scope.known[name] for name in self.structure.parameters]), positions

    def constrain(self, covariates: Floats, positions: Floats) -> tuple[Floats, Floats]:
        """The parameters at each position, and the log prior density of the position."""
        tiles = [
            self.kernels.prior(self.constants, covariates, tile)
            for tile in _tiles(positions, PARTICLE_TILE)
        ]
        theta, log_prior = zip(*tiles, strict=True)
        count = positions.shape[1]
        return _joined(theta, -1)[:, :count], _joined(log_prior, -1)[:count]

    def log_likelihood(self, theta: Floats, rows: Floats, drawn: Floats | None = None) -> Floats:
        """`rows` hold conditions, values and kinds. `drawn` fills lagged responses that are NaN."""
        if drawn is None:
            drawn = np.zeros((len(self.structure.lagged_responses), theta.shape[1]))
        total = np.zeros(theta.shape[1])
        tiles = list(zip(_tiles(theta, PARTICLE_TILE), _tiles(drawn, PARTICLE_TILE), strict=True))
        for start in range(0, len(rows), ROW_TILE):
            part = rows[start : start + ROW_TILE]
            padded = np.zeros((ROW_TILE, rows.shape[1]))
            padded[: len(part)] = part
            count = np.float64(len(part))
            sums = [self.kernels.likelihood(self.constants, t, padded, count, d) for t, d in tiles]
            total += _joined(sums, -1)[: len(total)]
        return total

    def jacobians(
        self, covariates: Floats, positions: Floats, theta: Floats, names: Sequence[str]
    ) -> tuple[Floats, Floats]:
        """For each draw, the slopes of the parameters with respect to the position, and those of
        the named quantities with respect to the parameters."""
        tiles = [
            self.kernels.jacobians(self.constants, covariates, *pair)
            for pair in zip(_tiles(positions, DRAW_TILE), _tiles(theta, DRAW_TILE), strict=True)
        ]
        stretch, slopes = (
            _joined(parts, 0)[: theta.shape[1]] for parts in zip(*tiles, strict=True)
        )
        known = self.structure.parameters + self.structure.quantities
        return stretch, slopes[:, [known.index(name) for name in names]]

    def factors(self, theta: Floats, conditions: Floats) -> Floats:
        """[draws, parameters, rank, points]. A point's information is its factor times its
        transpose."""
        if conditions.shape[-1] <= DESIGN_TILE:
            return self.slopes(theta, conditions)[:, 0]
        return self._over_points(self.kernels.factors, POINT_TILE, theta, conditions)

    def slopes(self, theta: Floats, conditions: Floats) -> Floats:
        """[draws, 1 + inputs, parameters, rank, points]: factors, then their slopes."""
        return self._over_points(self.kernels.slopes, DESIGN_TILE, theta, conditions)

    def scope(self, theta: Floats, conditions: Floats) -> Scope:
        return self.structure.scope(NUMPY, self.constants, theta[:, :, None], conditions)

    def distributions(self, theta: Floats, conditions: Floats) -> list[Distribution]:
        return self.structure.distributions(self.scope(theta, conditions))

    def quantities(self, covariates: Floats, theta: Floats, names: Sequence[str]) -> Floats:
        """[names, draws], for parameters and defined quantities alike."""
        scope = self.structure.covariate_scope(NUMPY, self.constants, covariates)
        scope.known.update(zip(self.structure.parameters, theta, strict=True))
        return np.array([scope(Name(name)) for name in names])

    def _over_points(
        self, program: Program, size: int, theta: Floats, conditions: Floats
    ) -> Floats:
        draws, points = theta.shape[1], conditions.shape[-1]
        blocks = []
        for number, tile in enumerate(_tiles(theta, DRAW_TILE)):
            own = conditions
            if self.kernels.condition_draws > 1:
                own = conditions.take(np.arange(DRAW_TILE) + number * DRAW_TILE, 1, mode="clip")
            blocks.append(
                _joined([program(self.constants, tile, c) for c in _tiles(own, size)], -1)
            )
        return _joined(blocks, 0)[:draws, ..., :points]


def _tiles(array: Floats, size: int) -> list[Floats]:
    """Cuts the last axis into pieces of one size, repeating the final entry as padding."""
    count = array.shape[-1]
    if count == size:
        return [array]
    return [
        array.take(np.arange(start, start + size), axis=-1, mode="clip")
        for start in range(0, count, size)
    ]


def _joined(tiles: Sequence[Floats], axis: int) -> Floats:
    return tiles[0] if len(tiles) == 1 else np.concatenate(tiles, axis)


def unconstrain(value: Floats, low: Value, high: Value) -> Floats:
    """The inverse of `densities.constrain`. Draws that rounded onto a limit move just inside."""
    if low is None and high is None:
        return value
    if low is not None and high is not None:
        return np.clip(scipy.special.logit((value - low) / (high - low)), -700, 36)
    return np.clip(np.log(np.abs(value - (high if low is None else low))), -700, 700)
