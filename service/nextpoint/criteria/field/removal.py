"""Which sensors of a network can go at least loss."""

import itertools
from typing import NamedTuple

import numpy as np

from nextpoint.arrays import Floats, Mask
from nextpoint.criteria.field.guide import Sum
from nextpoint.criteria.field.objective import FieldObjective

_MOST_SWEEPS = 8


class Removal(NamedTuple):
    # The sensor's position in the network.
    sensor: int
    # The utility that goes with it, and that of the sensors that remain.
    loss: float
    utility: float


def least_losses(objective: FieldObjective, network: Floats, count: int) -> list[Removal]:
    """Chooses the sensors as a set, and lists the least missed of them first."""
    guides = (objective.guide(level, network) for level in itertools.count())
    *_, guide = itertools.takewhile(bool, guides)
    assert guide
    spare = np.ones(len(network), bool)
    order = _backwards(guide, network, spare, count)
    if 1 < count < len(network):
        spare = _exchanged(guide, network, np.isin(np.arange(len(network)), order))
        if not spare[order].all():
            order = _backwards(guide, network, spare, count)
    values = [
        objective.value(np.delete(network, order[:gone], axis=0)) for gone in range(count + 1)
    ]
    return [
        Removal(sensor, values[i] - values[i + 1], values[i + 1]) for i, sensor in enumerate(order)
    ]


def _backwards(guide: Sum, network: Floats, spare: Mask, count: int) -> list[int]:
    kept, order = list(range(len(network))), []
    for _ in range(count):
        values = np.where(spare[kept], guide.without_each(network[kept]), -np.inf)
        order.append(kept.pop(int(values.argmax())))
    return order


def _exchanged(guide: Sum, network: Floats, gone: Mask) -> Mask:
    """One at a time can be a poor way to choose several, so swaps follow until none helps."""
    kept = np.flatnonzero(~gone)
    exchanger, gone = guide.exchanger(network[kept], network), gone.copy()
    for _ in range(_MOST_SWEEPS):
        before = kept.copy()
        for slot, sensor in enumerate(before):
            values = exchanger.values(slot)
            choice = int(np.where(gone, values, -np.inf).argmax())
            if values[choice] > values[sensor] + 1e-9 * abs(values[sensor]):
                exchanger.put(slot, choice)
                kept[slot], gone[sensor], gone[choice] = choice, True, False
        if (kept == before).all():
            break
    return gone
