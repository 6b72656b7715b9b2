"""What a reading tells when a result outside the limits of quantification is only "<" or ">"."""

import math
from typing import NamedTuple

import numpy as np
import scipy

from nextpoint.arrays import Floats
from nextpoint.criteria.ties import tied_responses
from nextpoint.model.densities import Kind
from nextpoint.model.fisher import factor_rank
from nextpoint.model.laws import Distribution, Law
from nextpoint.model.model import Model

# Beyond this many sds a limit takes all of the information, or none, to the last digit.
_FAR = 8.0


class Assay(NamedTuple):
    """Stands in for the model's `factors` and `slopes`."""

    model: Model
    # [responses, lower or upper], infinite where there is none; or with a last axis of points.
    limits: Floats | None = None
    # Whether parallel columns are joined, so that they no longer match `factor_responses`.
    compact: bool = False

    def factors(self, theta: Floats, conditions: Floats) -> Floats:
        factors, owners = self._censored(theta, conditions), self.model.factor_responses
        if not self.compact or len(owners) == len(set(owners)):
            return factors
        tied, columns = tied_responses(self.model.structure), []
        for index in dict.fromkeys(owners):
            start = owners.index(index)
            own = factors[:, :, start : start + owners.count(index)]
            columns.append(_joined(own) if index in tied and own.shape[2] > 1 else own)
        return columns[0] if len(columns) == 1 else np.concatenate(columns, axis=2)

    def _censored(self, theta: Floats, conditions: Floats) -> Floats:
        factors = self.model.factors(theta, conditions)
        if self.limits is None:
            return factors
        factors, owners = factors.copy(), np.array(self.model.factor_responses)
        for index, (mean, both, spread) in self.retained(theta, conditions).items():
            own, root = np.flatnonzero(owners == index), np.sqrt(mean)[:, None]
            if len(own) == 2 and is_normal(self.model.structure.likelihoods[index][1]):
                # The Cholesky factor of what is retained mixes the two columns.
                mixed = both[:, None] / np.maximum(root, 1e-150)
                rest = np.sqrt(np.maximum(spread[:, None] - mixed**2, 0))
                first, second = factors[:, :, own[0]], factors[:, :, own[1]]
                first[:], second[:] = root * first + mixed * second, rest * second
            else:
                factors[:, :, own] *= root[:, None]
        return factors

    def slopes(self, theta: Floats, conditions: Floats) -> Floats:
        if self.limits is None:
            return self.model.slopes(theta, conditions)
        # Backward differences, since a point at the time of a dose comes before it.
        inputs = len(self.model.structure.inputs)
        steps = 1e-7 * np.abs(conditions[:inputs]) + 1e-12
        moved = [
            conditions - np.eye(len(conditions))[i, :, None, None] * steps[i] for i in range(inputs)
        ]
        every = self.factors(theta, np.concatenate([conditions, *moved], axis=-1))
        here, *before = np.split(every, 1 + inputs, axis=-1)
        return np.stack([here, *((here - b) / s for b, s in zip(before, steps, strict=True))], 1)

    def retained(self, theta: Floats, conditions: Floats) -> dict[int, Floats]:
        """For each response that has a limit, [3, draws, points]: the share of its information
        that is left about the location, about the two together, and about the spread."""
        assert self.limits is not None
        structure, shares = self.model.structure, {}
        shape = theta.shape[1], conditions.shape[-1]
        for index, response in enumerate(self.model.distributions(theta, conditions)):
            lower, upper = self.limits[index]
            if np.isinf(self.limits[index]).all():
                continue
            if factor_rank(structure, structure.likelihoods[index][1]):
                below, above = _score(response, lower, 0, shape), _score(response, upper, 1, shape)
                shares[index] = _retained(below, above)
        return shares


def _joined(parallel: Floats) -> Floats:
    """One column with the information of them all, from [draws, parameters, columns, points]."""
    squares = np.einsum("sqrc,sqrc->src", parallel, parallel)
    first, rest = squares[:, 0], squares[:, 1:].sum(axis=1)
    growth = np.sqrt(1 + rest / np.maximum(first, 1e-280 * rest + 1e-300))
    return parallel[:, :, :1] * growth[:, None, None]


def is_normal(law: Law) -> bool:
    """Whether censoring is accounted for exactly. Other families borrow the normal's shares."""
    return law.family in ("normal", "lognormal") and not law.limits


def told_limits(values: Floats, kinds: Floats) -> Floats:
    """[responses, lower or upper, rows]: the limits that censored readings came with."""
    lower = np.where(kinds == Kind.AT_MOST, values, -math.inf)
    upper = np.where(kinds == Kind.ABOVE, values, math.inf)
    return np.stack([lower.T, upper.T], axis=1)


def pooled(response: Distribution, limits: Floats, location: Floats, spread: Floats) -> Floats:
    """Makes draws beyond the same limit predict the same. `location` and `spread` are
    [draws, points], on the stabilised scale."""
    low, high = response.family.support(*response.arguments)
    if low is not None:
        limits = (np.log if high is None else scipy.special.logit)(np.clip(limits, low, high))
    inside = np.clip(location, *limits)
    for limit in limits[np.isfinite(limits)]:
        nearest = np.nan_to_num(np.abs(location - limit), nan=math.inf).argmin(axis=0)
        spread = np.where(inside == limit, np.take_along_axis(spread, nearest[None], 0), spread)
    return np.stack([inside, spread])


def _score(response: Distribution, limit: Floats, side: int, shape: tuple[int, int]) -> Floats:
    """The normal score of the probability beyond a limit."""
    if np.isinf(limit).all():
        return np.full(shape, -_FAR)
    tail = response.log_tails(np.where(np.isinf(limit), 1.0, limit))[side]
    score = np.where(np.isinf(limit), -_FAR, scipy.special.ndtri_exp(tail))
    return np.broadcast_to(np.clip(score, -_FAR, _FAR), shape)


def _retained(below: Floats, above: Floats) -> Floats:
    """A tail's scores, z and z² − 1, are replaced by their mean: their covariance there is lost."""
    kept = np.zeros((3, *below.shape))
    kept[::2] = 1
    for z, sign in ((below, 1), (above, -1)):
        mass, density = scipy.special.ndtr(z), np.exp(-z * z / 2) / math.sqrt(2 * math.pi)
        common = density * (z + density / mass)
        kept[0] -= mass - common
        kept[1] += sign * (density + z * common) / math.sqrt(2)
        kept[2] -= mass - z * (density + z * common) / 2
    return np.where(kept[0] > 1e-12, kept, 0.0)
