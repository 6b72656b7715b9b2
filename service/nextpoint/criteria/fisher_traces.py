"""`fisher_trace`, `fisher_scaled` and `fisher_adversarial`: tr(G E[I]), for some weights G.

Weights that are learned beside the design come to rest where they are least favourable among
those of determinant one. That has a closed form, which every search but `sgd` uses.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from nextpoint.arrays import Floats
from nextpoint.criteria.expansion import gradients_of
from nextpoint.criteria.fisher_log_det import (
    FISHER_LOG_DET,
    SCORED_DRAWS,
    fisher_setup,
    matrix_worth,
    objection,
)
from nextpoint.criteria.log_det import Draws
from nextpoint.criteria.matrix_objective import Independent, Setup
from nextpoint.criteria.measures import Trace, Weighting
from nextpoint.criteria.objective import Objective
from nextpoint.criteria.situation import Situation
from nextpoint.criteria.small_matrices import cholesky, inverted
from nextpoint.criteria.worth import Criterion, Progress, Worth

_SEARCH_DRAWS = 256
# Adam's step for the weights. They must keep ahead of the design, or the two circle each other.
_RATE = 0.05


def balanced(information: Floats) -> Floats:
    """The diagonal G that makes every target's share of the trace the same."""
    diagonal = np.maximum(np.diagonal(information, 0, -2, -1), 1e-300)
    mean = np.exp(np.log(diagonal).mean(axis=-1, keepdims=True))
    return (mean / diagonal)[..., None] * np.eye(diagonal.shape[-1])


def adversarial(information: Floats) -> Floats:
    """det(I)^(1/m) I⁻¹, under which the trace is m det(I)^(1/m)."""
    inverse = inverted(root := cholesky(information + 1e-300 * np.eye(information.shape[-1])))
    mean = np.exp(2 * np.log(np.diagonal(root, 0, -2, -1)).mean(axis=-1))
    return mean[..., None, None] * inverse.mT @ inverse


def _fixed(weights: Floats) -> Weighting:
    return lambda information: np.broadcast_to(weights, information.shape)


def _trace_of(draws: Draws) -> Trace:
    assert isinstance(draws.measure, Trace)
    return draws.measure


class Opponent:
    """Descends in G = BᵀB by Adam while the design ascends. B is triangular or diagonal, with
    determinant one, and acts on coordinates in which the first design's matrix is round."""

    def __init__(self, objective: Independent, diagonal: bool) -> None:
        self.stochastic, self._objective = objective.stochastic, objective
        size = objective.draws.loadings.shape[1]
        self._free = np.eye(size) if diagonal else np.tri(size)
        # B's entries, with logarithms on the diagonal, and Adam's two moments.
        self._entries, self._mean, self._square = np.zeros((3, size, size))
        self._frame: Floats | None = None
        self._steps = 0

    @property
    def weights(self) -> Floats:
        assert self._frame is not None
        factor = self._factor() @ self._frame
        return factor.T @ factor

    def gradient(self, design: Floats, rng: np.random.Generator) -> Floats:
        draws = self._objective.fresh(rng)
        trace = _trace_of(draws)
        if self._frame is None:
            # Without a frame, Adam would spend thousands of steps on the targets' units alone.
            first = trace.pooled(trace.matrices(draws.information(design)))
            self._frame = np.sqrt(balanced(first))
        draws = draws._replace(measure=trace._replace(weighting=_fixed(self.weights)))
        gradient, information = (each.squeeze(0) for each in gradients_of(draws, design[None]))
        self._descend(self._frame @ trace.pooled(trace.matrices(information)) @ self._frame)
        return gradient

    def _factor(self) -> Floats:
        logs = np.diag(self._entries)
        return np.tril(self._entries, -1) + np.diag(np.exp(logs - logs.mean()))

    def _descend(self, information: Floats) -> None:
        factor, self._steps = self._factor(), self._steps + 1
        slopes = factor @ information / np.trace(factor @ information @ factor.T)
        shares = np.diag(slopes) * np.diag(factor)
        np.fill_diagonal(slopes, shares - shares.mean())
        slopes = np.nan_to_num(slopes) * self._free
        self._mean += 0.5 * (slopes - self._mean)
        self._square += 0.01 * (slopes**2 - self._square)
        spread = np.sqrt(self._square / (1 - 0.99**self._steps)) + 1e-8
        self._entries -= _RATE * self._mean / (1 - 0.5**self._steps) / spread


class Contested(Independent):
    diagonal = False

    def opponent(self) -> Opponent:
        return Opponent(self, self.diagonal)


@dataclass(frozen=True)
class Weighted:
    name: str
    # The weights' answer to a design, unless the spec fixes them; None for the identity.
    reply: Callable[[Floats], Floats] | None

    def setup(self, situation: Situation, pool: Floats, rng: np.random.Generator) -> Setup:
        aim = situation.aim
        scales = aim.settings.scales or np.ones(len(aim.targets) or len(situation.theta))
        reply = None if aim.settings.scales else self.reply
        weighting = reply or _fixed(np.diag(1 / np.array(scales)))

        def measured(draws: Draws) -> Draws:
            units = _inverse(draws.loadings[:, :, draws.nuisances :]).mT
            trace = Trace(weighting, draws.nuisances, units, draws.weights)
            return draws._replace(measure=trace, offset=0 * draws.offset)

        setup = fisher_setup(replace(situation, declared=True), pool, rng)
        return replace(setup, measured=measured, pooled=bool(reply))

    def objective(
        self, situation: Situation, pool: Floats, points: int, rng: np.random.Generator
    ) -> Objective:
        setup = self.setup(situation, pool, rng)
        objective = setup.objective(_SEARCH_DRAWS, pool, points, rng)
        if not (setup.pooled and isinstance(objective, Independent)):
            return objective
        contested = Contested(setup, objective.expectation)
        contested.diagonal = self.reply is balanced
        return contested

    def worth(
        self,
        situation: Situation,
        pool: Floats,
        design: Floats,
        rng: np.random.Generator,
        progress: Progress,
    ) -> Worth:
        setup = self.setup(situation, pool, rng)
        expectation = setup.expectation(SCORED_DRAWS, design, True, rng)
        worth = matrix_worth(self.name, setup, expectation, design)
        if setup.pooled and self.reply is balanced:
            trace, structure = _trace_of(draws := expectation.draws), situation.model.structure
            scales = np.diag(trace.pooled(trace.matrices(draws.information(design)))).tolist()
            names = situation.aim.targets or structure.parameters
            worth = replace(worth, scales=dict(zip(names, scales, strict=True)))
        return replace(worth, rse=FISHER_LOG_DET.worth(situation, pool, design, rng, progress).rse)

    def criterion(self, *uses: str) -> Criterion:
        return Criterion(
            objection,
            self.objective,
            self.worth,
            lambda utility, best, size: utility / best if best > 0 else 1.0,
            frozenset({"targets", *uses}),
            concave=self.setup,
        )


def _inverse(slopes: Floats) -> Floats:
    """Of [draws, m, m]. Targets differ in their units, and may have no slope at some draws."""
    sizes = np.linalg.norm(slopes, axis=2, keepdims=True) + 1e-300
    columns = np.linalg.norm(slopes / sizes, axis=1, keepdims=True) + 1e-300
    scaled = slopes / sizes / columns
    invert = np.linalg.inv if (np.abs(np.linalg.det(scaled)) > 1e-9).all() else np.linalg.pinv
    return invert(scaled) / columns.mT / sizes.mT


FISHER_TRACE = Weighted("fisher_trace", None).criterion()
FISHER_SCALED = Weighted("fisher_scaled", balanced).criterion("scales")
FISHER_ADVERSARIAL = Weighted("fisher_adversarial", adversarial).criterion()
