"""The likelihood of many rows. Repeated settings fold, so a move costs only the distinct ones."""

from collections.abc import Callable
from functools import partial, reduce

import numpy as np

from nextpoint.arrays import Floats, Indices
from nextpoint.cores import on_cores
from nextpoint.model.data import Data
from nextpoint.model.densities import Kind
from nextpoint.model.structure import Structure
from nextpoint.posterior.particles import PARTICLES

# Folding fewer takes longer than it saves.
_FEWEST_ROWS = 96
# Rows times parameters that are worth a second core.
_SHARED_WORK = 1000
# The square of a larger reading might overflow.
_LARGEST = 1e100


def likelihood_of(data: Data, rows: Indices | slice) -> Callable[[Floats], Floats]:
    """`data.log_likelihood` of the rows, for many calls."""
    structure, chosen = data.model.structure, data.rows[rows]
    # One solution of the equations serves every row already.
    if data.gaps or structure.dynamics or len(chosen) < _FEWEST_ROWS:
        return partial(data.log_likelihood, rows=rows)
    fewer, weights = folded(structure, chosen)
    # The parts do not depend on the cores, so neither does the rounding.
    count = 2 if len(fewer) >= max(_FEWEST_ROWS, _SHARED_WORK / len(structure.parameters)) else 1
    parts = list(zip(np.array_split(fewer, count), np.array_split(weights, count), strict=True))

    def likelihood(theta: Floats) -> Floats:
        def of_part(part: tuple[Floats, Floats]) -> Floats:
            return data.model.log_likelihood(theta, part[0], None, part[1])

        # Fewer draws make calls so brief that threads would only fight for the interpreter.
        spread = on_cores if theta.shape[1] >= PARTICLES else map
        return reduce(np.add, spread(of_part, parts))

    return likelihood


def folded(structure: Structure, rows: Floats) -> tuple[Floats, Floats]:
    """Weighted rows with the same likelihood.

    Normal readings at one setting count only by their mean and sd, so two stand for them all.
    Other readings fold where they are equal.
    """
    width, responses = len(structure.conditions), len(structure.responses)
    values, kinds = rows[:, width : width + responses], rows[:, width + responses :]
    families = np.array(["" if law.limits else law.family for _, law in structure.likelihoods])
    logged = families == "lognormal"
    normal = (families == "normal") | (logged & (values > 1 / _LARGEST))
    normal &= (kinds == Kind.EXACT) & (np.abs(values) < _LARGEST)

    keys = np.vstack([rows[:, :width].T, kinds.T, normal.T, np.where(normal, 0.0, values).T])
    order = np.lexsort(keys)
    keys, values = keys[:, order], values[order]
    starts = np.flatnonzero(np.append(True, (keys[:, 1:] != keys[:, :-1]).any(axis=0)))
    sizes, firsts = np.diff(starts, append=len(rows)), rows[order[starts]]

    # Offsets from the first reading leave equal ones exactly as they are.
    own = values[starts].repeat(sizes, 0)
    offsets = np.where(values == own, 0.0, np.where(logged, np.log(values / own), values - own))
    means = np.add.reduceat(offsets, starts) / sizes[:, None]
    sds = np.sqrt(np.add.reduceat((offsets - means.repeat(sizes, 0)) ** 2, starts) / sizes[:, None])
    split = sds.any(axis=1)
    fewer, shifts = (
        np.vstack([firsts, firsts[split]]),
        np.vstack([means - sds, (means + sds)[split]]),
    )
    told = fewer[:, width : width + responses]
    told[:] = np.where(logged, told * np.exp(shifts), told + shifts)
    weights = sizes / (1 + split)
    return fewer, np.concatenate([weights, weights[split]])
