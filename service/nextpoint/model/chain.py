"""Conditions for points, where each may depend on the one before it on the clock."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from nextpoint.arrays import Floats
from nextpoint.model.model import Model


class Link(NamedTuple):
    """One step along the clock, taken for several alternative points at once."""

    # [conditions, draws or 1, alternatives]
    conditions: Floats
    # [lagged names, draws or 1, alternatives]: what the next point will see as `previous`.
    after: Floats


def unlinked(settings: Floats) -> Floats:
    """The conditions of points ([points, settings]) in a model without `previous`."""
    return settings.T[:, None, :]


def walk(
    model: Model,
    theta: Floats,
    settings: Floats,
    known: Floats,
    levels: Floats,
    before: Floats | None,
) -> Iterator[Link]:
    """Follows `settings` ([steps, alternatives, settings]) in order, starting after `before`.

    A lagged response that is NaN in `known` ([steps, responses]) is simulated for each draw, at
    the quantile in `levels` ([steps, responses, draws]).
    """
    structure = model.structure
    for step, values, level in zip(settings, known, levels, strict=True):
        if not structure.lagged:
            yield Link(unlinked(step), unlinked(step)[:0])
            continue
        lagged = np.zeros(len(structure.lagged)) if before is None else before
        columns = [*unlinked(step), *lagged, np.float64(before is None)]
        conditions = np.array(np.broadcast_arrays(*columns))
        after = []
        for name in structure.lagged:
            if name in structure.settings:
                after.append(columns[structure.settings.index(name)])
            elif np.isnan(values[index := structure.responses.index(name)]):
                response = model.distributions(theta, conditions)[index]
                after.append(response.quantile(level[index, :, None]))
            else:
                after.append(values[index])
        before = np.array(np.broadcast_arrays(columns[0], *after))[1:]
        yield Link(conditions, before)


def stratified_levels(
    rng: np.random.Generator, shape: tuple[int, ...], draws: int, paths: int
) -> Floats:
    """[*shape, draws × paths]. The paths of each draw cover the quantiles evenly."""
    strata = rng.permuted(np.broadcast_to(np.arange(paths), (*shape, draws, paths)), axis=-1)
    return ((strata + rng.random(strata.shape)) / paths).reshape(*shape, draws * paths)
