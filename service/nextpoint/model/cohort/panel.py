"""A cohort's readings, laid out once for the many passes that a sampler makes over them."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import jax
import numpy as np
import scipy.sparse

from nextpoint.arrays import Floats, Indices
from nextpoint.model.cohort.cohort import MAX_SUBJECTS, Cohort
from nextpoint.model.cohort.kernels import FEW_LINES, SHEETS, cohort_kernels
from nextpoint.model.data import Data, Readings, settings_of
from nextpoint.model.densities import Kind
from nextpoint.model.dynamics.system import TOLERANCE
from nextpoint_client.errors import LimitExceeded

# Subjects times individual parameters. Each has thousands of draws, in memory and in a snapshot.
MAX_EFFECTS = 10_000
_LOOSE = 1e-5


class _Tile(NamedTuple):
    # The subject of each sheet, and the lines that hold a reading, counted through the sheets.
    subjects: Indices
    lines: Indices
    # The kernel's last arguments, already where it wants them.
    arguments: tuple[Any, ...]


class Fits(NamedTuple):
    # [readings, chains]; NaN where the model could not be computed.
    log_likelihood: Floats
    parts: list[tuple[Floats, Indices]]

    def shapes(self) -> Floats:
        """[readings, 3, responses, chains]: each one's location, spread and log likelihood."""
        return np.concatenate([_lines(*part) for part in self.parts])


class Panel:
    """Its readings are in order of subject. Every subject has at least one."""

    def __init__(self, cohort: Cohort, subjects: Sequence[Data], readings: Indices) -> None:
        """`readings` gives each one's position in the order in which they were told."""
        self.subjects, self.readings, self._constants = subjects, readings, cohort.flat.constants
        # Only the subjects' own models say whether steady states are needed.
        hierarchy = replace(cohort.hierarchy, structure=subjects[0].model.structure)
        # With fewer subjects, compiling for short sheets would cost more than it saves.
        sparse = len(subjects) > 2 * SHEETS and len(readings) <= FEW_LINES * len(subjects)
        self.kernels = cohort_kernels(hierarchy, len(self._constants), sparse)
        self._dynamics = cohort.flat.structure.dynamics
        # The subject of each reading, and the matrix that sums over each subject's.
        self.owners = np.repeat(np.arange(len(subjects)), [len(data.rows) for data in subjects])
        self._sums = scipy.sparse.csr_array(
            (np.ones(len(readings)), (self.owners, np.arange(len(readings))))
        )
        # [covariates, subjects, 1]
        self.covariates = np.array([data.covariates for data in subjects]).T[..., None]
        count = len(cohort.flat.structure.responses)
        # [readings, responses]
        kinds = np.vstack([data.rows[:, -count:] for data in subjects])
        self.exact, self.censored = kinds == Kind.EXACT, kinds > Kind.EXACT
        # Of a numerical solver. It starts loose, since readings are rarely good to many digits.
        self.tolerance = _LOOSE if self._dynamics and not self._dynamics.linear else TOLERANCE
        self._tiles = [self._tile(sheets) for sheets in self._groups()]

    def by_subject(self, values: Floats) -> Floats:
        """[subjects, chains] from [readings, chains]."""
        return self._sums @ values

    def fits(self, population: Floats, individual: Floats) -> Fits:
        """From [population, chains] and [individual, subjects, chains]."""
        individual, totals, parts = individual.transpose(1, 0, 2), [], []
        population = np.ascontiguousarray(population)
        for tile in self._tiles:
            own = individual.take(tile.subjects, 0)
            total, shapes = self.kernels.fits(
                self._constants, population, own, *tile.arguments, np.float64(self.tolerance)
            )
            totals.append(_lines(total, tile.lines))
            parts.append((shapes, tile.lines))
        return Fits(np.concatenate(totals), parts)

    def _events(self, subject: int) -> Floats:
        return _events_of(self.subjects[subject])

    def _groups(self) -> Iterator[list[tuple[int, Floats]]]:
        """Sheets, as a subject and some of its rows: as many at a time as one call can take."""
        group: list[tuple[int, Floats]] = []
        lines, used = self.kernels.lines, 1
        for subject, data in enumerate(self.subjects):
            for start in range(0, len(data.rows), lines):
                needed = len(self._events(subject))
                if len(group) == SHEETS or used + needed > self.kernels.events_shape[0]:
                    yield group
                    group, used = [], 1
                group.append((subject, data.rows[start : start + lines]))
                used += needed
        yield group

    def _tile(self, group: list[tuple[int, Floats]]) -> _Tile:
        lines, responses = self.kernels.lines, self.exact.shape[1]
        sheets = np.zeros((SHEETS, group[0][1].shape[1], lines, 1))
        events, used = np.zeros(self.kernels.events_shape), 1
        subjects, openings = np.zeros(SHEETS, int), np.zeros((SHEETS, events.shape[1]))
        filled: list[int] = []
        for index, (subject, rows) in enumerate(group):
            subjects[index] = subject
            sheets[index, ..., 0] = rows.take(np.arange(lines), 0, mode="clip").T
            sheets[index, -responses:, len(rows) :] = Kind.MISSING
            filled.extend(range(index * lines, index * lines + len(rows)))
            if self._dynamics:
                table = events[used : used + len(self._events(subject))]
                table[:] = self._events(subject)
                # The last columns point to rows of the table.
                table[:, -len(self._dynamics.lanes) :] += used
                openings[index], used = table[0], used + len(table)
        arguments = sheets, events, openings, np.float64(len(group))
        return _Tile(subjects, np.array(filled), jax.device_put(arguments))


def data_by_subject(cohort: Cohort, readings: Readings) -> tuple[list[Data], Indices]:
    """For each subject that has readings; and where each of those was among all that were told."""
    assert readings.roster is not None
    owners, everyone = readings.roster.of_readings, readings.roster.subjects
    most = min(MAX_SUBJECTS, MAX_EFFECTS // len(cohort.hierarchy.individual))
    if (count := int(owners.max(initial=-1)) + 1) > most:
        raise LimitExceeded(f"this cohort may have readings of {most:,} subjects at most")
    # A regimen that the model cannot follow is refused even before its subject has a reading.
    for subject in everyone[count:]:
        cohort.model_of(subject)
    shared = cohort.flat.suited_to([subject.regimen for subject in everyone[:count]])
    values = np.where(readings.kinds == Kind.MISSING, 0.0, readings.values)
    rows, subjects = np.hstack([settings_of(shared, readings), values, readings.kinds]), []
    order = np.lexsort([owners] if shared.clock is None else [rows[:, shared.clock], owners])
    parts = np.split(rows[order], np.cumsum(np.bincount(owners))[:-1])
    for subject, own in zip(everyone[:count], parts, strict=False):
        model = cohort.model_of(subject, shared)
        subjects.append(Data(model, subject.covariates, own, (len(own),)))
    return subjects, order


def _events_of(data: Data) -> Floats:
    events = data.model.events
    return np.zeros((0, 0)) if events is None else events


def fingerprint(subjects: Sequence[Data], readings: Indices) -> bytes:
    """Of all that the posterior rests on, beside the spec."""
    digest = hashlib.sha256(readings.tobytes())
    for data in subjects:
        for array in (data.covariates, data.rows, _events_of(data)):
            digest.update(repr(array.shape).encode() + array.tobytes())
    return digest.digest()


def _lines(output: Floats, lines: Indices) -> Floats:
    return output.reshape(-1, *output.shape[2:]).take(lines, 0)
