"""One subject's course: its clock, its doses and its covariates over time."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property, lru_cache

import numpy as np

from nextpoint.arrays import Floats
from nextpoint.engine.problem import Problem
from nextpoint.history import dosing
from nextpoint.history.events import HandedOut, Reading, Record, is_reading, is_record
from nextpoint.model.dynamics.regimen import MAX_DOSES, Change, Regimen
from nextpoint.model.subjects import Subject


@dataclass(frozen=True, eq=False)
class Course:
    problem: Problem
    name: str
    # Those that count, in the order in which they came.
    entries: tuple[Reading | Record, ...] = ()

    def adding(self, entries: Sequence[Reading | Record]) -> "Course":
        later = Course(self.problem, self.name, (*self.entries, *entries))
        records = [entry for entry in entries if is_record(entry)]
        # Each dose of a batch is checked against those before it, which are not worked out again.
        if len(records) <= 1 and "doses" in vars(self) and len(self.doses) <= MAX_DOSES:
            vars(later)["doses"] = dosing.amended(self.problem, records, self.doses)
            vars(later)["records"] = self.records + records
        return later

    @cached_property
    def readings(self) -> list[Reading]:
        return [entry for entry in self.entries if is_reading(entry)]

    @cached_property
    def records(self) -> list[Record]:
        return [entry for entry in self.entries if is_record(entry)]

    @cached_property
    def start(self) -> datetime | None:
        told = [record["date"] for record in self.records if record["kind"] == "start"]
        if told:
            return datetime.fromisoformat(told[-1])
        return self.problem.calendar.start if self.problem.calendar else None

    @cached_property
    def doses(self) -> dict[str, dosing.Given]:
        planned = {given.name: given for given in dosing.planned(self.problem)}
        return dosing.amended(self.problem, self.records, planned)

    @cached_property
    def resets(self) -> list[float]:
        times: list[float] = []
        for record in self.records:
            if record["kind"] == "history":
                times = [time for time in times if not record["first"] <= time <= record["last"]]
                times += record.get("resets", [])
        return sorted(times)

    @cached_property
    def paths(self) -> dict[str, tuple[list[float], list[float]]]:
        """For each covariate that was recorded: the times of its values, and the values."""
        told: dict[str, dict[float, float]] = {}
        for order, entry in enumerate(self.entries):
            if is_reading(entry):
                time, values = self.time_of(entry["inputs"]), entry["covariates"]
            elif is_record(entry) and entry["kind"] == "covariates":
                time, values = entry["time"], entry["values"]
            else:
                continue
            for name, value in values.items():
                told.setdefault(name, {})[order if self._clock is None else time] = value
        paths: dict[str, tuple[list[float], list[float]]] = {}
        for name, path in told.items():
            times, kept = paths[name] = [], []
            for time, value in sorted(path.items()):
                if not kept or value != kept[-1]:
                    times.append(time)
                    kept.append(value)
        return paths

    def covariates_at(self, time: float) -> dict[str, float]:
        """A value holds until the next one, and the first holds from the beginning."""
        return {
            name: values[-1 if self._clock is None else max(bisect_right(times, time) - 1, 0)]
            for name, (times, values) in self.paths.items()
        }

    @cached_property
    def baseline(self) -> dict[str, float]:
        return {name: values[0] for name, (_, values) in self.paths.items()}

    def settings_of(self, entry: HandedOut | Reading) -> list[float]:
        """With the covariates that it leaves out as they are at its time."""
        inputs, model = entry["inputs"], self.problem.model
        given = entry["covariates"]
        if self.entries:
            given = self.covariates_at(self.time_of(inputs)) | given
        return [*map(inputs.__getitem__, model.structure.inputs), *self.problem.covariates(given)]

    @cached_property
    def table(self) -> Floats:
        """For each reading: its id, whether it followed a dose, and its settings."""
        rows = [[r["id"], r.get("after_dose", False), *self.settings_of(r)] for r in self.readings]
        return np.array(rows, float)

    def time_of(self, inputs: dict[str, float]) -> float:
        return 0.0 if self._clock is None else inputs[self._clock]

    @cached_property
    def subject(self) -> Subject:
        covariates = self.problem.covariates(self.baseline)
        changes = [
            Change(time, name, value)
            for name, path in sorted(self.paths.items())
            for time, value in [*zip(*path, strict=True)][1:]
            if self._clock is not None
        ]
        doses = [given.dose for given in dosing.in_use(self.doses.values())]
        regimen = _shared(Regimen(tuple(doses), tuple(changes), tuple(self.resets)))
        return Subject(self.name, np.array(covariates, float), regimen)

    @property
    def _clock(self) -> str | None:
        return self.problem.clock_name


@lru_cache(maxsize=1024)
def _shared(regimen: Regimen) -> Regimen:
    """Subjects who are treated alike get one object, so that work on it is done once."""
    return regimen
