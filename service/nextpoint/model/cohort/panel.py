"""A cohort's readings, laid out once for the many passes that a sampler makes over them."""

import hashlib
from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from nextpoint.arrays import Floats, Indices
from nextpoint.model.cohort.cohort import MAX_SUBJECTS, Cohort
from nextpoint.model.data import Data, Readings, settings_of
from nextpoint.model.densities import Kind
from nextpoint.model.dynamics.system import TOLERANCE
from nextpoint.model.row_densities import Rows
from nextpoint.model.tiles import joined
from nextpoint_client.errors import LimitExceeded

# Subjects times individual parameters. Each has thousands of draws, in memory and in a snapshot.
MAX_EFFECTS = 10_000
CHAINS = 64
_LOOSE = 1e-5
# The readings and events that are taken at a time, so that their arrays stay in the cache.
_BLOCK = 640


class Panel:
    """Its readings are in order of subject. Every subject has at least one."""

    def __init__(self, cohort: Cohort, subjects: Sequence[Data], readings: Indices) -> None:
        """`readings` gives each one's position in the order in which they were told."""
        self.subjects, self.readings = subjects, readings
        counts = np.array([len(data.rows) for data in subjects])
        # The subject of each reading, and each subject's first.
        self.owners, self._firsts = (
            np.repeat(np.arange(len(counts)), counts),
            counts.cumsum() - counts,
        )
        # [covariates, subjects, 1]
        self.covariates = np.array([data.covariates for data in subjects]).T[..., None]
        # [readings, responses]
        rows = np.vstack([data.rows for data in subjects])
        self.kinds = rows[:, -len(cohort.flat.structure.responses) :]
        self.exact, self.censored = self.kinds == Kind.EXACT, self.kinds > Kind.EXACT
        dynamics = cohort.flat.structure.dynamics
        self.numerical = bool(dynamics and not dynamics.linear)
        # Of a numerical solver. It starts loose, since readings are rarely good to many digits.
        self.tolerance = _LOOSE if self.numerical else TOLERANCE
        # Only the subjects' own models say whether steady states are needed.
        formulas, tables = (
            subjects[0].model.kernels.formulas,
            [data.model.table for data in subjects],
        )
        sizes = np.cumsum(counts + [len(table) for table in tables])
        marks = sizes * -(-sizes[-1] // _BLOCK) // (sizes[-1] + 1)
        self._blocks: list[tuple[slice, Rows]] = []
        for first, end in pairwise([*np.flatnonzero(np.diff(marks, prepend=-1)), len(counts)]):
            own = slice(self._firsts[first], self._firsts[end - 1] + counts[end - 1])
            parts = cohort.flat.constants, tables[first:end], self.owners[own] - first, rows[own]
            self._blocks.append((slice(first, end), Rows(formulas, *parts)))

    def by_subject(self, values: Floats) -> Floats:
        """[subjects, chains] from [readings, chains]."""
        return np.add.reduceat(values, self._firsts)

    def log_likelihoods(self, population: Floats, individual: Sequence[Floats]) -> Floats:
        """[readings, chains], from [population, chains] and [individual, subjects, chains]."""
        blocks = self._each(population, individual)
        return joined([rows.log_likelihoods(theta, self.tolerance) for rows, theta in blocks], 0)

    def shapes(self, population: Floats, individual: Sequence[Floats]) -> Floats:
        """[location, spread and log likelihood; readings; responses; chains]"""
        blocks = self._each(population, individual)
        return joined([rows.shapes(theta, self.tolerance) for rows, theta in blocks], 1)

    def _each(
        self, population: Floats, individual: Sequence[Floats]
    ) -> Iterator[tuple[Rows, list[Floats]]]:
        for subjects, rows in self._blocks:
            yield rows, [*population, *(values[subjects] for values in individual)]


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


def fingerprint(subjects: Sequence[Data], readings: Indices) -> bytes:
    """Of all that the posterior rests on, beside the spec."""
    digest = hashlib.sha256(readings.tobytes())
    for data in subjects:
        for array in (data.covariates, data.rows, data.model.table):
            digest.update(repr(array.shape).encode() + array.tobytes())
    return digest.digest()
