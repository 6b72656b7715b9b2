"""Readings as the conjugate updates take them."""

from typing import NamedTuple

import numpy as np

from nextpoint.arrays import Floats, Indices, begins_with
from nextpoint.model.field.field import Field
from nextpoint.model.field.priors import LARGEST
from nextpoint.posterior.update import Unexplained

# Noise-free readings at one site agree if they do so to this many parts.
_AGREEMENT = 1e-6


class Observed(NamedTuple):
    settings: Floats
    # On the transformed scale.
    values: Floats
    # The row of each among the readings as told.
    rows: Indices
    # The rows as told that differ from an earlier one at their site, though neither has noise.
    conflicts: Indices

    def starts_with(self, other: "Observed", count: int) -> bool:
        """Whether the first `count` readings of both are the same."""
        values, settings = other.values[:count], other.settings[:count]
        return begins_with(self.values, values) and begins_with(self.settings, settings)


def observe(field: Field, settings: Floats, told: Floats) -> Observed:
    """Noise-free readings at one site become one, their mean: a repeat adds no information."""
    values, rows = np.log(told) if field.logarithmic else told, np.arange(len(told))
    if not (
        possible := (np.abs(values) < LARGEST) & (np.abs(settings) < LARGEST).all(axis=1)
    ).all():
        raise Unexplained(int(possible.argmin()))
    exact = rows[(field.noise_factors(settings) == 0) | (field.scales[-1].given == 0)]
    if len(exact) < 2:
        return Observed(settings, values, rows, rows[:0])
    _, firsts, sites = np.unique(settings[exact], axis=0, return_index=True, return_inverse=True)
    leaders = rows.copy()
    leaders[exact] = exact[firsts][sites]
    kept, offsets = rows[leaders == rows], values - values[leaders]
    means = values[kept] + np.bincount(leaders, offsets)[kept] / np.bincount(leaders)[kept]
    conflicts = rows[np.abs(offsets) > _AGREEMENT * np.abs(values)]
    return Observed(settings[kept], means, kept, conflicts)
