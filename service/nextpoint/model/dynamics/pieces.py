"""Subjects' courses, cut into *pieces* in which the equations stay as they are.

A piece begins at time 0, at a reset, or where a covariate changes. A steady state has one more
before it, its *lead-up*, in which no sample is taken. Here are the indices that say which doses
count at which times; none of them depends on a draw but through the latest end of each dose.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from nextpoint.arrays import Floats, Indices, Mask
from nextpoint.model.dynamics.events import BACK, KIND, NEVER, TIME, Event
from nextpoint.model.dynamics.regimen import tie
from nextpoint.model.dynamics.system import Dynamics


class Pieces(NamedTuple):
    # The row of the events that each begins with, for its covariates.
    rows: Floats
    courses: Indices
    epochs: Indices
    starts: Floats
    lead_ups: Mask
    # How many of its epoch come before it.
    ranks: Indices

    def holding(self, courses: Indices, times: Floats) -> Indices:
        """The piece in which a sample falls."""
        opens, shown = np.diff(self.courses, prepend=-1) > 0, self._shown
        bounds = _keys(self.courses, np.where(opens, -NEVER, shown + tie(shown)))
        return np.searchsorted(bounds, _keys(courses, np.maximum(times, -NEVER / 2))) - 1

    def split(self, times: Floats) -> tuple["Pieces", Indices]:
        """With a piece that begins at each course's time, and which piece that is."""
        holders = self.holding(np.arange(len(times)), times)
        counts = np.ones(len(self.starts), int)
        counts[holders] += (inside := times > self.starts[holders])
        found = Pieces(*(part.repeat(counts, 0) for part in self))  # type: ignore[arg-type]
        firsts = counts.cumsum()[holders] - 1
        found.starts[firsts[inside]] = times[inside]
        return found._replace(ranks=_ranks(found.epochs)), firsts

    def up_to(self, firsts: Indices, times: Floats) -> tuple[Indices, Indices, Floats]:
        """The way from the start of each of some pieces to a time, in legs of one piece: which
        way each leg is part of, its piece, and its end."""
        lasts = np.maximum(self.holding(self.courses[firsts], times), firsts)
        ways, pieces = _ranges(firsts, lasts + 1)
        ways, pieces = ways[~self.lead_ups[pieces]], pieces[~self.lead_ups[pieces]]
        ends = np.where(pieces == lasts[ways], times[ways], np.roll(self._shown, -1)[pieces])
        return ways, pieces, ends

    @property
    def _shown(self) -> Floats:
        return np.where(self.lead_ups, np.roll(self.starts, -1), self.starts)

    def during(self, epochs: Indices, times: Floats) -> Indices:
        """The piece of its epoch in which a bolus at that time arrives."""
        bounds = _keys(self.epochs, np.where(self.ranks, self.starts, -NEVER))
        return np.searchsorted(bounds, _keys(epochs, times + tie(times)), "right") - 1


class Doses(NamedTuple):
    rows: Floats
    courses: Indices
    epochs: Indices
    # If above zero, it also stands for all the earlier ones, at this interval.
    intervals: Floats

    def take(self, chosen: Indices | Mask) -> "Doses":
        return Doses(*(part[chosen] for part in self))  # type: ignore[arg-type]


def cut(dynamics: Dynamics, tables: Sequence[Floats]) -> tuple[Pieces, Doses]:
    """From the table of events of each course."""
    rows, sizes = np.concatenate(tables), [len(table) for table in tables]
    courses, firsts = np.repeat(np.arange(len(tables)), sizes), np.cumsum([0, *sizes[:-1]])
    kinds, times = rows[:, KIND], rows[:, TIME]
    openings = np.sort(np.concatenate([firsts, np.flatnonzero(kinds == Event.OPEN)]))
    bounds = firsts[courses[openings]] + rows[openings, -len(dynamics.lanes)]
    epochs = np.searchsorted(bounds, np.arange(len(rows)), "right") - 1
    epochs[openings] = np.arange(len(openings))

    closes = np.flatnonzero(kinds == Event.CLOSE)
    begins = np.concatenate([openings, closes, np.flatnonzero(kinds == Event.CHANGE)])
    begins = np.sort(begins)
    begins = begins[np.argsort(epochs[begins], kind="stable")]
    lead_ups = (kinds[begins] == Event.OPEN) & (rows[begins, BACK] > 0)
    starts = np.where(lead_ups, -NEVER, times[begins])
    ranks = _ranks(epochs[begins])
    pieces = Pieces(rows[begins], courses[begins], epochs[begins], starts, lead_ups, ranks)

    given, intervals = np.flatnonzero(kinds == Event.START), np.zeros(len(openings))
    intervals[epochs[closes]] = rows[closes, BACK]
    earliest = times[openings] - rows[openings, BACK] + intervals / 2
    own = epochs[given]
    endless = intervals[own] * (times[given] < earliest[own])
    return pieces, Doses(rows[given], courses[given], own, endless)


class Tally(NamedTuple):
    """How doses add up at some samples.

    An *item* is a dose, as far as it arrives in one piece, at one sample. Items are summed into
    *slots*. The first slots are *runs*: the doses that are over by one sample and were not by the
    last. From there they only decay, so they serve the later samples too. Each other slot has the
    doses that may be under way at a sample.
    """

    # Of each item.
    doses: Indices
    pieces: Indices
    times: Floats
    # The first item of each slot.
    slots: Indices
    run_pieces: Indices
    run_times: Floats
    # For each sample: the latest run, and the time since. The samples that have none.
    runs: Indices
    waits: Floats
    idle: Indices
    # The sample of each slot that is no run.
    busy: Indices


def tally(pieces: Pieces, doses: Doses, ends: Floats, holders: Indices, times: Floats) -> Tally:
    """For samples in the pieces `holders`. `ends` is the latest that each dose can be over."""
    starts = doses.rows[:, TIME]
    first, last = (pieces.during(doses.epochs, time) for time in (starts, ends))
    dose, piece = _ranges(first, last + 1)
    keys = _keys(holders, times)
    order = np.argsort(keys, kind="stable")
    begun, over, beyond = (
        np.searchsorted(keys[order], _keys(piece, time + tie(time)), "right")
        for time in (starts[dose], ends[dose], np.full(len(dose), NEVER))
    )
    done = np.flatnonzero(over < beyond)
    under_way, samples = _ranges(begun, over)
    marks = np.concatenate([over[done], len(order) + samples])
    by_slot = np.argsort(marks, kind="stable")
    items, marks = np.concatenate([done, under_way])[by_slot], marks[by_slot]
    slots = np.flatnonzero(np.diff(marks, prepend=-1))
    count, at = np.count_nonzero(marks[slots] < len(order)), order[marks % len(order)]
    heads, busy = at[slots[:count]], at[slots[count:]]
    runs = np.searchsorted(keys[heads], keys, "right") - 1
    found = np.append(holders[heads], -1)[runs] == holders
    waits = np.where(found, times - np.append(times[heads], 0)[runs], 0.0)
    return Tally(
        *(dose[items], piece[items], times[at, None], slots, holders[heads], times[heads, None]),
        *(np.maximum(runs, 0), waits[:, None], np.flatnonzero(~found), busy),
    )


def _ranks(groups: Indices) -> Indices:
    return np.arange(len(groups)) - np.searchsorted(groups, groups)


def _keys(groups: Indices, times: Floats) -> np.ndarray:
    """Complex numbers sort by their real part, and then by the other."""
    return groups + 1j * np.fmax(np.fmin(times, NEVER), -NEVER)


def _ranges(starts: Indices, ends: Indices) -> tuple[Indices, Indices]:
    """For every member of every range: which range, and the member."""
    sizes = ends - starts
    which = np.repeat(np.arange(len(sizes)), sizes)
    return which, np.arange(len(which)) + (ends - np.cumsum(sizes))[which]
