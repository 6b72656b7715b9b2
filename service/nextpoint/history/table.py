"""The readings that count, as the numbers that the model takes."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from nextpoint.arrays import Floats
from nextpoint.engine.problem import Problem
from nextpoint.history.events import HandedOut, Reading
from nextpoint.history.growing import GrowingArray
from nextpoint.model.data import Readings
from nextpoint.model.densities import Kind
from nextpoint.model.families import FAMILIES

# NumPy converts a float far more quickly than a member of an enum.
_EXACT = float(Kind.EXACT)


@dataclass(frozen=True, eq=False)
class Table:
    """A row depends on none after it, so a new reading only adds a row."""

    # As `Readings.joined`, with the default of each covariate that a reading leaves out.
    joined: GrowingArray
    # The values, with NaN where missing; for each covariate of the subject, the time and the value
    # of its earliest record so far; the time that the row holds the clock at, and the latest such.
    marks: GrowingArray

    @staticmethod
    def empty(problem: Problem) -> "Table":
        structure = problem.model.structure
        widths = (
            len(structure.settings) + 2 * len(structure.responses),
            len(structure.responses) + 2 * len(problem.subject_covariates) + 2,
        )
        return Table(*(GrowingArray(np.zeros((0, width))) for width in widths))

    def __len__(self) -> int:
        return len(self.joined.array)

    def first(self, rows: int) -> "Table":
        return Table(GrowingArray(self.joined.array[:rows]), GrowingArray(self.marks.array[:rows]))

    @property
    def held_times(self) -> Floats:
        """For each reading, the time that it holds its subject's clock at."""
        return self.marks.array[:, -2]

    @property
    def latest_held(self) -> float:
        return float(self.marks.array[-1, -1]) if len(self) else -math.inf

    def extended(
        self, problem: Problem, readings: Iterable[Reading], points: Mapping[int, HandedOut]
    ) -> "Table":
        structure, clock = problem.model.structure, problem.clock_name
        defaults, of_subject = problem.covariates({}), [*enumerate(problem.subject_covariates)]
        earliest, held, latest = self._earliest(problem), -math.inf, self.latest_held
        joined, marks, time = [], [], 0.0
        for reading in readings:
            inputs, given = reading["inputs"], reading["covariates"]
            if clock is not None:
                time = inputs[clock]
                held = max(time, points.get(reading["point"], reading)["inputs"][clock])
                latest = max(latest, held)
            for place, name in of_subject:
                if name in given and time < earliest[2 * place]:
                    earliest[2 * place : 2 * place + 2] = time, given[name]
            values, told, kinds = _responses(problem, reading)
            covariates = problem.covariates(given) if given else defaults
            joined.append([*map(inputs.__getitem__, structure.inputs), *covariates, *told, *kinds])
            marks.append([*values, *earliest, held, latest])
        return Table(self.joined.extended(joined), self.marks.extended(marks))

    def readings(self, problem: Problem, batch_ends: Sequence[int]) -> Readings:
        joined, count = self.joined.array, len(problem.model.structure.responses)
        covariates = problem.model.defaults
        if (names := problem.subject_covariates) and not problem.follows_subjects:
            recorded = dict(zip(names, self._earliest(problem)[1::2], strict=True))
            covariates = np.array(problem.covariates(recorded))
        settings, kinds = joined[:, : -2 * count], joined[:, -count:]
        values = self.marks.array[:, :count]
        return Readings(settings, values, kinds, batch_ends, covariates, None, joined)

    def _earliest(self, problem: Problem) -> list[float]:
        model = problem.model
        if len(self):
            return self.marks.array[-1, len(model.structure.responses) : -2].tolist()
        defaults = dict(zip(model.structure.covariates, model.defaults.tolist(), strict=True))
        return [each for name in problem.subject_covariates for each in (math.inf, defaults[name])]


def quantified(problem: Problem, reading: Reading) -> Reading:
    """A value beyond a limit of quantification says no more than that it is."""
    for (name, relation), limit in problem.limits.items():
        value = reading["responses"].get(name, limit)
        beyond = value < limit if relation == "<" else value > limit
        if beyond and name not in reading["relations"]:
            reading = reading.copy()
            reading["responses"] = reading["responses"] | {name: limit}
            reading["relations"] = reading["relations"] | {name: relation}
    return reading


def _responses(problem: Problem, reading: Reading) -> tuple[list[float], list[float], list[float]]:
    """The values, with NaN and then with 0 where they are missing, and their kinds."""
    reading = quantified(problem, reading) if problem.limits else reading
    values, told, kinds = [], [], []
    for name, law in problem.model.structure.likelihoods:
        value, kind = reading["responses"].get(name), _EXACT
        if value is None:
            kind = Kind.MISSING
        elif relation := reading["relations"].get(name):
            kind = Kind.AT_MOST if relation.startswith("<") else Kind.ABOVE
            # For a count, "<3" is "at most 2" and ">=3" is "above 2".
            if FAMILIES[law.family].discrete and relation in ("<", ">="):
                value = math.ceil(value) - 1
        values.append(math.nan if value is None else value)
        told.append(0.0 if value is None else value)
        kinds.append(kind)
    return values, told, kinds
