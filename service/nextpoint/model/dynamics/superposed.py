"""Solves a linear system by adding up what each dose leaves, in NumPy, with nothing to compile.

The work is linear in the doses and in the samples. Arrays end in an axis of draws. They may be
complex, with a vanishing imaginary part that carries a slope.
"""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from nextpoint.arrays import Floats, Indices
from nextpoint.model.backends import Value
from nextpoint.model.dynamics import events as table
from nextpoint.model.dynamics.arrivals import Arrivals, Given, arrivals_of, exp, expm1
from nextpoint.model.dynamics.delivery import delivery
from nextpoint.model.dynamics.modes import Modes, Response
from nextpoint.model.dynamics.pieces import Doses, Pieces, Tally, tally
from nextpoint.model.dynamics.system import Dynamics, Formulas, Linear

# From some courses and their covariates ([covariates, courses, 1]), to values [courses, draws].
Scopes = Callable[[Indices, Floats], Formulas]


class _Samples(NamedTuple):
    pieces: Indices
    times: Floats
    # For each source, as much as no draw can change.
    known: dict[int, tuple[Tally, Arrivals | None]]


class Superposition:
    """Samples at some times, in the pieces `holders`.

    `linear` may have a state more than the dynamics, which starts from zero in every piece.
    """

    def __init__(
        self,
        dynamics: Dynamics,
        linear: Linear,
        pieces: Pieces,
        doses: Doses,
        holders: Indices,
        times: Floats,
    ) -> None:
        self.dynamics, self.linear, self.pieces = dynamics, linear, pieces
        self.samples = _Samples(holders, times, {})
        # The pieces that hand their states on, and their ends.
        earlier = np.flatnonzero(pieces.ranks) - 1
        self.handovers = _Samples(earlier, pieces.starts[earlier + 1], {})
        into = doses.rows[:, table.INTO].astype(int)
        self.doses = {source: doses.take(into == source) for source in sorted(set(into.tolist()))}
        # Of the sources whose doses have no formulas.
        self.plain: dict[int, Given] = {}
        # What one draw costs, and needs in memory.
        self.size = len(times) + len(into) + len(linear.matrix) * len(pieces.starts)

    def states(self, scopes: Scopes, draws: int, span: float, wanted: Sequence[int]) -> list[Value]:
        """Each is [samples, draws]."""
        solution = _Solution(self, scopes, draws, span)
        return [solution.state(index, self.samples, solution.openings) for index in wanted]

    def last_rate(self, scopes: Scopes, draws: int, span: float) -> Value:
        """That of the last state: [samples, draws]."""
        solution, samples = _Solution(self, scopes, draws, span), self.samples
        total: Value = np.zeros((len(samples.times), draws))
        for index, node in enumerate((*self.linear.matrix[-1], self.linear.forcing[-1])):
            if node:
                term = _rows(np.atleast_2d(solution.formulas(node)), samples.pieces)
                if index < len(self.linear.matrix):
                    term = term * solution.state(index, samples, solution.openings)
                total = total + term
        return total


class _Solution:
    def __init__(self, plan: Superposition, scopes: Scopes, draws: int, span: float) -> None:
        self._plan, self._scopes, self._draws = plan, scopes, draws
        self.formulas = formulas = self._at(plan.pieces.courses, plan.pieces.rows)
        matrix = [[node and formulas(node) for node in row] for row in plan.linear.matrix]
        self._modes = Modes(plan.linear, matrix, (len(plan.pieces.starts), draws), span)
        self._forcing = {i: formulas(node) for i, node in enumerate(plan.linear.forcing) if node}
        self._given = {source: self._delivered(source) for source in plan.doses}

    def state(self, index: int, samples: _Samples, openings: dict[int, Value]) -> Value:
        """`openings` has the states that are not zero as each piece begins."""
        reach, parts = self._plan.linear.reach, []
        for source in (i for i in range(len(reach)) if index in reach[i]):
            if source in self._given:
                parts.append(self._dosed(source, index, samples))
            if source in self._forcing:
                parts.append(self._forced(source, index, samples))
            if source in openings:
                left = self._left(source, index, samples)
                parts.append(_rows(openings[source], samples.pieces) * left)
        return sum(parts[1:], parts[0]) if parts else np.zeros((len(samples.times), self._draws))

    @cached_property
    def openings(self) -> dict[int, Value]:
        plan, dynamics = self._plan, self._plan.dynamics
        initials = dict(enumerate(map(self.formulas, dynamics.initials)))
        if not len(plan.handovers.pieces):
            return {i: np.atleast_2d(value) for i, value in initials.items() if value.ndim or value}
        pieces, earlier, reach = plan.pieces, plan.handovers.pieces, plan.linear.reach
        added = [self.state(i, plan.handovers, {}) for i in initials]
        pairs = [(i, j) for i in initials for j in reach[i] if j in initials]
        kept = {pair: self._left(*pair, plan.handovers) for pair in pairs}
        kind = np.result_type(*initials.values(), *added, *kept.values())
        states = np.zeros((len(initials), len(pieces.starts), self._draws), kind)
        for index, value in initials.items():
            states[index] = value
        for rank in range(pieces.ranks.max()):
            turn = np.flatnonzero(pieces.ranks[earlier] == rank)
            before, after = earlier[turn], [each[turn] for each in added]
            # A steady state has forgotten how it began, and a collector starts again.
            steady = pieces.lead_ups[before, None]
            for (source, index), share in kept.items():
                after[index] = after[index] + _unless(steady, share[turn] * states[source, before])
            for index in dynamics.collectors:
                after[index] = np.where(steady, states[index, before + 1], after[index])
            states[:, before + 1] = after
        return dict(enumerate(states))

    def _at(self, courses: Indices, rows: Floats) -> Formulas:
        count = len(self._plan.dynamics.covariates)
        return self._scopes(courses, rows.T[table.COVARIATES : table.COVARIATES + count, :, None])

    def _elapsed(self, samples: _Samples) -> Floats:
        return np.maximum(samples.times - self._plan.pieces.starts[samples.pieces], 0)[:, None]

    def _left(self, source: int, index: int, samples: _Samples) -> Value:
        """Of a unit in the source when the piece began."""
        rates, weights = self._response(source, index, samples.pieces)
        elapsed = self._elapsed(samples)
        return np.where(elapsed == 0, source == index, _total(weights * exp(rates * elapsed)))

    def _forced(self, source: int, index: int, samples: _Samples) -> Value:
        rates, weights = self._response(source, index, samples.pieces)
        risen = expm1(rates * self._elapsed(samples))
        if (endless := self._plan.pieces.lead_ups[samples.pieces, None]).any():
            risen = np.where(endless, np.where(rates.real < -1e-99, -1.0, np.nan), risen)
        forcing = _rows(np.atleast_2d(self._forcing[source]), samples.pieces)
        return forcing * _total(weights / rates * risen)

    def _response(self, source: int, index: int, pieces: Indices) -> Response:
        return Response(*(_rows(part, pieces) for part in self._modes.response(source, index)))

    def _delivered(self, source: int) -> Given:
        plan, doses = self._plan, self._plan.doses[source]
        if source in plan.plain:
            return plan.plain[source]
        row = doses.rows.T[..., None]
        routes = [int(route) for route in np.unique(row[table.ROUTE]) if route >= 0]
        formulas = self._at(doses.courses, doses.rows) if routes else self.formulas
        dose = delivery(np, plan.dynamics, formulas, row, routes)
        lag, duration, bolus, rate = dose[:4]
        if not dose.sound.all():
            lag, duration, rate = (_unless(~dose.sound, part) for part in (lag, duration, rate))
            bolus = np.where(dose.sound, bolus, np.nan)
        starts = row[table.TIME] + lag
        boluses, inflows = (part if part.any() else None for part in (bolus, rate))
        moves = any(route in routes for route, _ in plan.dynamics.lanes[1:])
        given = Given(doses, starts, starts + duration, boluses, inflows, moves)
        return given if routes else plan.plain.setdefault(source, given)

    def _dosed(self, source: int, index: int, samples: _Samples) -> Value:
        given, pieces = self._given[source], self._plan.pieces
        plan, arrivals = samples.known.get(source) or (None, None)
        if not plan:
            ends = given.ends.real.max(axis=1)
            plan = tally(pieces, given.doses, ends, samples.pieces, samples.times)
        arrivals = arrivals or arrivals_of(given, plan, pieces)
        if not given.timed_by_draws:
            samples.known[source] = plan, arrivals if source in self._plan.plain else None
        if not len(plan.slots):
            return np.zeros((len(samples.times), self._draws))
        rates, weights = self._response(source, index, plan.pieces)
        slots = weights * arrivals.held(rates)
        if len(plan.slots) < len(plan.doses):
            slots = np.add.reduceat(slots, plan.slots, axis=1)
        rates, count = self._modes.response(source, index).rates, len(plan.run_pieces)
        if count:
            runs = _accumulated(slots[:, :count], _rows(rates, plan.run_pieces), plan)
            total = _decayed(runs[0], rates[0], samples.pieces, plan)
            for mode in range(1, len(rates)):
                total += _decayed(runs[mode], rates[mode], samples.pieces, plan)
            total[plan.idle] = 0.0
        else:
            total = np.zeros((len(samples.times), self._draws), slots.dtype)
        if len(plan.busy):
            total[plan.busy] += _total(slots[:, count:])
        return total


def _accumulated(runs: Value, rates: Value, plan: Tally) -> Value:
    """Adds to each run what is left of the earlier ones in its piece, by doubling."""
    pieces, times, shift = plan.run_pieces, plan.run_times, 1
    while (linked := pieces[shift:] == pieces[:-shift]).any():
        own = rates if rates.shape[1] == 1 else rates[:, shift:]
        carried = runs[:, :-shift] * exp(own * (times[shift:] - times[:-shift]))
        carried[:, ~linked] = 0.0
        runs[:, shift:] += carried
        shift *= 2
    return runs


def _decayed(runs: Value, rates: Value, pieces: Indices, plan: Tally) -> Value:
    """[samples, draws], for one mode. These are the largest arrays, so few are made."""
    if len(rates) == 1:
        decays = exp(rates * plan.waits)
    else:
        decays = exp(np.multiply(own := rates.take(pieces, 0), plan.waits, out=own))
    return np.multiply(
        decays, _rows(runs, plan.runs), out=decays if decays.dtype == runs.dtype else None
    )


def _rows(values: Value, chosen: Indices) -> Value:
    """Along the last axis but one, where a single row stands for all."""
    return values if values.shape[-2] == 1 else values.take(chosen, -2)


def _total(modes: Value) -> Value:
    return sum(modes[1:], modes[0])


def _unless(condition: Value, value: Value) -> Value:
    return np.where(condition, 0.0, value)
