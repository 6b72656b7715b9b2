"""Where an experiment stands after its events."""

import copy
import math
from collections.abc import Iterable, Mapping
from typing import Self

import numpy as np

from nextpoint.arrays import Floats, Indices
from nextpoint.engine.problem import Problem
from nextpoint.engine.room import Standing
from nextpoint.history.events import Event, HandedOut, Reading
from nextpoint.model.data import Readings
from nextpoint.model.densities import Kind
from nextpoint.model.families import FAMILIES


class History:
    """`after` makes a new history and leaves this one as it is, so threads may share one."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.points: dict[int, HandedOut] = {}
        self.pending: dict[int, HandedOut] = {}
        # The observation that settles each measured point, and why each other point was given up.
        self.settled: dict[int, int] = {}
        self.released: dict[int, str] = {}
        self.observations: dict[int, Reading] = {}
        # The reason for each observation that no longer counts, and what each correction replaced.
        self.voided: dict[int, str] = {}
        self.corrects: dict[int, int] = {}
        self.ranges: dict[str, tuple[float, float]] = {}
        # The observations that count, in order, and how many there are after each batch.
        self.counted: list[int] = []
        self._batch_ends: list[int] = []
        self._unreachable: list[HandedOut] = []
        # A row for each counted observation: settings (NaN if not carried), values and kinds, and
        # last the time that it holds the clock at.
        structure = problem.model.structure
        self._table = np.zeros((0, len(structure.settings) + 2 * len(structure.responses) + 1))

    def after(self, events: Iterable[Event]) -> Self:
        later = copy.copy(self)
        for name, value in vars(self).items():
            if isinstance(value, dict | list):
                setattr(later, name, value.copy())
        for event in events:
            later._apply(event)
        if new := later.counted[len(later._table) :]:
            rows = [later._table_row(later.observations[number]) for number in new]
            later._table = np.concatenate([later._table, rows])
        return later

    def _apply(self, event: Event) -> None:
        if event["kind"] == "asked":
            for point in event["points"]:
                self.points[point["id"]] = self.pending[point["id"]] = point
        elif event["kind"] == "told":
            for reading in event["readings"]:
                self._add(reading)
                self.counted.append(reading["id"])
            self._batch_ends.append(len(self.counted))
        elif event["kind"] == "released":
            for number in event["points"]:
                point, self.released[number] = self.pending.pop(number), event["state"]
                if event["state"] == "unreachable":
                    self._unreachable.append(point)
        elif event["kind"] == "voided":
            position = self._retire(event["observation"], event["reason"])
            del self.counted[position]
            ends = (end - (end > position) for end in self._batch_ends)
            self._batch_ends = [end for end in dict.fromkeys(ends) if end]
        elif event["kind"] == "corrected":
            # The replacement takes the old row's place, as if it had been told so at first.
            replacement = event["replacement"]
            self.counted[self._retire(event["observation"], event["reason"])] = replacement["id"]
            self.corrects[replacement["id"]] = event["observation"]
            self._add(replacement)
        else:
            self.ranges[event["input"]] = event["min"], event["max"]

    def _add(self, reading: Reading) -> None:
        self.observations[reading["id"]] = reading
        if point := reading["point"]:
            self.pending.pop(point, None)
            self.released.pop(point, None)
            self.settled[point] = reading["id"]

    def _retire(self, observation: int, reason: str) -> int:
        self.voided[observation] = reason
        if point := self.observations[observation]["point"]:
            del self.settled[point]
            self.released[point] = "voided"
        position = self.counted.index(observation)
        self._table = self._table[:position]
        return position

    def _table_row(self, reading: Reading) -> list[float]:
        model = self.problem.model
        given = reading["inputs"] | reading["covariates"]
        cells = [
            _value_and_kind(reading, name, FAMILIES[law.family].discrete)
            for name, law in model.structure.likelihoods
        ]
        held = -math.inf
        if model.clock is not None:
            clock = model.structure.inputs[model.clock]
            held = max(given[clock], self.points.get(reading["point"], reading)["inputs"][clock])
        settings = [given.get(name, math.nan) for name in model.structure.settings]
        return [*settings, *(value for value, _ in cells), *(kind for _, kind in cells), held]

    @property
    def spent(self) -> int:
        return len(self.pending) + len(self.settled)

    @property
    def cost_spent(self) -> float:
        """What the pending and measured points were planned to cost."""
        if not (space := self.problem.space).cost:
            return 0.0
        points = (self.points[number] for number in (*self.settled, *self.pending))
        return math.fsum(space.costs(self.settings_of(points)))

    def _sensors(self) -> tuple[Floats, Indices]:
        """Where each moving sensor last went, or was measured to be, and how often it has moved."""
        positions = self.problem.space.origins.copy()
        moves, names = np.zeros(len(positions), int), self.problem.model.structure.inputs
        for number, point in self.points.items() if len(positions) else ():
            if self.released.get(number) not in ("withdrawn", "unreachable"):
                there = self.observations.get(self.settled.get(number, 0), point)
                positions[point["sensor"] - 1] = [there["inputs"][name] for name in names]
                moves[point["sensor"] - 1] += 1
        return positions, moves

    def _displaced(self) -> Floats:
        names, pairs = self.problem.model.structure.inputs, []
        for point, number in () if self.problem.space.repeats else self.settled.items():
            both = self.points[point]["inputs"], self.observations[number]["inputs"]
            if both[0] != both[1]:
                pairs.append([[inputs[name] for name in names] for inputs in both])
        return np.reshape(pairs, (len(pairs), 2, len(names)))

    def readings(self) -> Readings:
        model = self.problem.model
        structure, covariates = model.structure, model.defaults.copy()
        inputs, width, count = (
            len(structure.inputs),
            len(structure.settings),
            len(structure.responses),
        )
        settings = self._table[:, :width].copy()
        for name in self.problem.subject_covariates:
            index = structure.covariates.index(name)
            recorded = settings[~np.isnan(settings[:, inputs + index])]
            if len(recorded):
                earliest = 0 if model.clock is None else recorded[:, model.clock].argmin()
                covariates[index] = recorded[earliest, inputs + index]
        np.copyto(settings[:, inputs:], model.defaults, where=np.isnan(settings[:, inputs:]))
        values, kinds = self._table[:, width : width + count], self._table[:, width + count : -1]
        return Readings(settings, values, kinds, tuple(self._batch_ends), covariates)

    def settings_of(self, points: Iterable[HandedOut]) -> Floats:
        model = self.problem.model
        rows = [
            [
                *map(point["inputs"].get, model.structure.inputs),
                *self.covariates(point["covariates"]),
            ]
            for point in points
        ]
        return np.array(rows, float).reshape(len(rows), len(model.structure.settings))

    def covariates(self, given: Mapping[str, float]) -> list[float]:
        model = self.problem.model
        return list(map(given.get, model.structure.covariates, model.defaults.tolist()))

    def standing(self, now: float | None, covariates: Mapping[str, float]) -> Standing:
        model = self.problem.model
        ranges = {model.structure.inputs.index(name): ends for name, ends in self.ranges.items()}
        if model.clock is not None:
            name = model.structure.inputs[model.clock]
            low, high = ranges.get(model.clock, (-math.inf, math.inf))
            passed = [float(self._table[:, -1].max(initial=low))]
            passed += [point["inputs"][name] for point in self.pending.values()]
            passed += [] if now is None else [now + self.problem.spec.design.lead_time]
            ranges[model.clock] = max(passed), high
        unreachable = self.settings_of(self._unreachable)
        values = np.array(self.covariates(covariates), float)
        return Standing(
            self.spent,
            ranges,
            unreachable,
            values,
            len(self.points),
            self.cost_spent,
            *self._sensors(),
            self._displaced(),
        )

    def as_if_asked(self, standing: Standing) -> Standing:
        """With no server each row stands for a point: it spends budget and moves a sensor."""
        space, sites = self.problem.space, self.readings().settings
        positions, moves = standing.positions.copy(), standing.moves.copy()
        for row, site in enumerate(sites if len(moves) else ()):
            positions[row % len(moves)] = site[: len(space.axes)]
            moves[row % len(moves)] += 1
        cost = math.fsum(space.costs(sites))
        return standing._replace(
            spent=len(sites), cost_spent=cost, positions=positions, moves=moves
        )


def _value_and_kind(reading: Reading, name: str, discrete: bool) -> tuple[float, float]:
    if name not in reading["responses"]:
        return math.nan, Kind.MISSING
    value, relation = reading["responses"][name], reading["relations"].get(name)
    if relation is None:
        return value, Kind.EXACT
    # For a count, "<3" is "at most 2" and ">=3" is "above 2".
    if discrete and relation in ("<", ">="):
        value = math.ceil(value) - 1
    return value, Kind.AT_MOST if relation.startswith("<") else Kind.ABOVE
