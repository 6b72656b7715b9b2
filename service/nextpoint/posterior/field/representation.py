"""Chooses between an expansion and the exact covariance, and keeps the factors up to date.

Readings enter in blocks of a fixed size, whatever batches they came in, and the last, partial
block is redone each time. So a fit is a function of the readings alone, to the last bit.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from nextpoint.arrays import Floats
from nextpoint.model.field.bases import BASES, MOST_RANK, on_points
from nextpoint.model.field.field import Field, keys_of
from nextpoint.posterior.field.fit import Fit
from nextpoint.posterior.field.observed import Observed
from nextpoint.posterior.field.process import BLOCK
from nextpoint_client.errors import LimitExceeded

RANKS = (64, 128, 256, 512, 1024, 1536, MOST_RANK)
# The exact factor of this many readings takes 0.6 GB.
MOST_EXACT = 12_000
# With fewer readings for each term, or in all, the exact covariance is cheaper.
_READINGS_PER_TERM, _FEWEST_REDUCED = 4, 512
# For each term, how much of the noise variance an expansion may drop, summed over the readings.
# Means then stay within about 0.015 sd of the exact ones; at the second figure, about 0.05.
_TOLERANCE, _MOST_TOLERABLE = 0.0002, 0.002
_REDUCED_BLOCK = 256


class Support(NamedTuple):
    """Where an expansion has to be accurate."""

    lows: tuple[float, ...]
    highs: tuple[float, ...]
    # Whether all readings are at the domain's own points, as those of a network of stations are.
    on_points: bool


class Fitted(NamedTuple):
    observed: Observed
    fit: Fit
    # Of the whole blocks alone: where the next update starts.
    settled: Fit
    # None until an expansion has been tried.
    support: Support | None
    # The rank that `settled` was asked for, or 0 if it is exact.
    rank: int
    # Every rank up to this has proved too small. More readings never change that.
    too_small: int

    @property
    def too_short(self) -> bool:
        """Whether the expansion misleads. It is then the longest that was allowed."""
        return not _accurate(self.fit, self.rank, _MOST_TOLERABLE)


def _accurate(fit: Fit, rank: int, tolerance: float = _TOLERANCE) -> bool:
    return fit.reduced is None or fit.reduced.dropped <= tolerance * rank


def check_count(field: Field, observed: Observed) -> None:
    if field.basis == "exact" and len(observed.values) > MOST_EXACT:
        raise LimitExceeded(
            f"field.basis: exact takes {MOST_EXACT:,} readings at most; auto takes more"
        )


def refit(field: Field, scales: Floats, observed: Observed, earlier: Fitted | None) -> Fitted:
    """The same fit whether or not `earlier` is given; it only saves work."""
    count, ranks = len(observed.values), _ranks(field, len(observed.values))
    if earlier and not (
        np.array_equal(scales, earlier.fit.scales)
        and observed.starts_with(earlier.observed, earlier.settled.count)
    ):
        earlier = None
    support = _support(field, observed.settings) if ranks else None
    same_support = earlier is not None and earlier.support == support
    too_small = 0
    if earlier and same_support and observed.starts_with(earlier.observed, earlier.fit.count):
        too_small = earlier.too_small
    exact_serves = field.basis in ("auto", "exact") and count <= MOST_EXACT
    for rank in ranks:
        last_resort = rank == ranks[-1] and not exact_serves
        if rank <= too_small and not last_resort:
            continue
        assert support
        if earlier and same_support and earlier.rank == rank:
            start = earlier.settled
        else:
            start = _unread(field, scales, support, rank)
        goes_on = None if last_resort else partial(_accurate, rank=rank)
        settled, fit = _absorb(start, observed, goes_on)
        if last_resort or _accurate(fit, rank):
            return Fitted(observed, fit, settled, support, rank, too_small)
        too_small = rank
    start = earlier.settled if earlier and not earlier.rank else Fit.empty(field, scales)
    settled, fit = _absorb(start, observed, None)
    return Fitted(observed, fit, settled, support, 0, too_small)


def _ranks(field: Field, count: int) -> tuple[int, ...]:
    if field.rank:
        return (field.rank,)
    if field.basis in BASES:
        return RANKS
    if field.basis == "exact" or count < _FEWEST_REDUCED:
        return ()
    return tuple(rank for rank in RANKS if _READINGS_PER_TERM * rank <= count)


def _absorb(
    settled: Fit, observed: Observed, goes_on: Callable[[Fit], bool] | None
) -> tuple[Fit, Fit]:
    """The fit of the whole blocks, and that of all the readings, unless it is given up."""
    size = _REDUCED_BLOCK if settled.reduced else BLOCK
    update, fit = Fit.with_reduced if settled.reduced else Fit.with_exact, settled
    for start in range(settled.count, len(observed.values), size):
        part = slice(start, start + size)
        fit = update(fit, observed.settings[part], observed.values[part])
        settled = fit if fit.count == start + size else settled
        if goes_on and not goes_on(fit):
            break
    return settled, fit


def _support(field: Field, settings: Floats) -> Support:
    """The domain's box, widened in steps to take in readings outside it."""
    domain, inputs = field.domain, settings[:, : len(field.spans)]
    step = field.spans / 8
    below = np.ceil(((domain.lows - inputs) / step).max(axis=0, initial=0))
    above = np.ceil(((inputs - domain.highs) / step).max(axis=0, initial=0))
    known = keys_of(domain.points[:, : len(field.spans)])
    on_domain = len(inputs) > 0 and bool(np.isin(keys_of(inputs), known).all())
    return Support(tuple(domain.lows - below * step), tuple(domain.highs + above * step), on_domain)


def _unread(field: Field, scales: Floats, support: Support, rank: int) -> Fit:
    kernel, size = field.kernel(scales), max(3 * rank // 2, 128)
    basis = "nystrom" if field.basis == "auto" else field.basis
    points = np.unique(field.domain.points[:, : len(field.spans)], axis=0)
    if not isinstance(field.covariance, str):
        expansion = on_points(kernel, np.arange(len(field.covariance), dtype=float)[:, None], rank)
    elif basis == "nystrom" and support.on_points and len(points) <= size:
        expansion = on_points(kernel, points, rank)
    else:
        expansion = BASES[basis](
            kernel, np.array(support.lows), np.array(support.highs), size, rank
        )
    return Fit.empty(field, scales, expansion)
