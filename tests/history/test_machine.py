"""The loop's rules under any sequence of calls, through two servers that come and go.

The oracle is a plain ledger of what the rules say must be on record.
"""

import itertools

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    rule,
    run_state_machine_as_test,
)

from nextpoint.embedded import embed
from nextpoint_client import Conflict, InvalidInput, NotFound
from tests.loop import assert_moments, line, line_posterior

BUDGET, END = 5, 10
SPEC = line({"min": 0, "max": END, "step": 0.5, "clock": True}, budget=BUDGET)
PICKS = st.sampled_from(range(84))
# Off the grid, so that an extra row settles no point by chance. The last is past the end.
TIMES = 0.3, 1.1, 0.7, 2.7, 4.2, 1.9, 10.4


class Loop(RuleBasedStateMachine):
    def __init__(self, servers, seen):
        super().__init__()
        self.servers, self.seen, self.ids = servers, seen, itertools.count()
        self.reopen(servers[0].create(SPEC).id)
        # Points: id to planned time and state. Observations that count: id to point, time, value.
        self.planned, self.states, self.counting = {}, {}, {}
        self.told, self.revision, self.end = 0, 0, END

    def reopen(self, experiment_id):
        self.handles = [server.get(experiment_id) for server in self.servers]
        self.sent = []

    def send(self, method, *arguments, **options):
        """Through the other server than last time."""
        self.handles.reverse()
        options["request_id"] = f"call {next(self.ids)}"
        reply = getattr(self.handles[0], method)(*arguments, **options)
        if getattr(reply, "points", True):
            self.sent.append((method, arguments, options, reply))
            self.revision += 1
        self.seen.add(method)
        return reply

    def where(self, *states):
        return [number for number, state in self.states.items() if state in states]

    def add(self, point, x):
        self.told += 1
        self.counting[self.told] = point, x, 0.5 * x + (-1) ** self.told
        if point:
            self.states[point] = "measured"
        return {"x": x, "y": self.counting[self.told][2]}

    @initialize(count=st.integers(1, BUDGET), measured=st.integers(0, 2))
    def begin(self, count, measured):
        """Most rules need points, which chance alone would seldom supply."""
        self.check_ask(count, None)
        for _ in range(min(measured, count)):
            self.measure(0)

    @rule(choice=PICKS, pick=PICKS)
    def act(self, choice, pick):
        """One rule, since Hypothesis would switch most of a dozen off in each run."""
        actions = [self.ask] * 3 + [self.tell_extra, self.narrow, self.send_a_bad_batch]
        actions += [self.lose_the_memory_of_a_server]
        if self.where("pending", "failed"):
            actions += [self.measure] * 2
        if self.where("pending"):
            actions += [self.measure_without_the_id, *[self.give_up] * 3]
        if self.counting:
            actions += [self.void, self.void, self.correct]
        if self.sent:
            actions += [self.send_again, self.go_on_in_an_imported_copy]
        chosen(actions, choice)(pick)

    def ask(self, pick):
        self.check_ask(pick % 3 + 1, chosen([None, None, 1.2, 6], pick))

    def check_ask(self, count, now):
        held = [self.planned[number] for number in self.where("pending", "measured")]
        present = max([now or 0, *held, *(x for _, x, _ in self.counting.values())])
        barred = {self.planned[number] for number in self.where("unreachable")}
        allowed = {n / 2 for n in range(2 * END + 1) if present <= n / 2 <= self.end} - barred
        stage = self.send("ask", count, now)
        times = [point["x"] for point in stage.points]
        assert len(times) == (min(count, BUDGET - len(held)) if allowed else 0)
        assert times == sorted(times)
        assert allowed.issuperset(times)
        assert stage.done + stage.waiting == (not times)
        if len(held) >= BUDGET:
            assert stage.waiting == bool(self.where("pending"))
            self.seen.add("spent")
        for point in stage.points:
            assert point["point"] == len(self.planned) + 1
            self.planned[point["point"]], self.states[point["point"]] = point["x"], "pending"

    def measure(self, pick):
        point = chosen(self.where("pending", "failed"), pick)
        row = self.add(point, self.planned[point] + chosen([0, 0.1, -0.1], pick)) | {"point": point}
        receipt = self.send("tell", [row])
        assert (receipt.observations, receipt.settled) == ([self.told], [point])

    def measure_without_the_id(self, pick):
        x = self.planned[chosen(self.where("pending"), pick)]
        first = next(number for number in self.where("pending") if self.planned[number] == x)
        assert self.send("tell", [self.add(first, x)]).settled == [first]

    def tell_extra(self, pick):
        assert self.send("tell", [self.add(None, chosen(TIMES, pick))]).settled == []

    def give_up(self, pick):
        how = chosen(["withdraw", "fail", "mark_unreachable"], pick)
        self.send(how, point := chosen(self.where("pending"), pick))
        self.states[point] = {"withdraw": "withdrawn", "fail": "failed"}.get(how, "unreachable")

    def void(self, pick):
        self.send("void", number := chosen(self.counting, pick), "wrong vial")
        if point := self.counting.pop(number)[0]:
            self.states[point] = "voided"

    def correct(self, pick):
        number, x = chosen(self.counting, pick), chosen(TIMES, pick)
        self.send("correct", number, self.add(self.counting.pop(number)[0], x), "mistyped")

    def narrow(self, pick):
        self.end = chosen([5, END], pick)
        self.send("narrow", "x", max=self.end)

    def send_a_bad_batch(self, pick):
        bad = [{"x": 1, "y": "nan"}, {"point": len(self.planned) + 1, "y": 1}]
        bad += [{"point": point, "y": 1} for point in self.where("measured")]
        good = [{"point": point, "y": 1} for point in self.where("pending")]
        with pytest.raises((Conflict, InvalidInput, NotFound)):
            self.handles[0].step([*good, {"x": 1.1, "y": 1}, chosen(bad, pick)])

    def send_again(self, pick):
        method, arguments, options, reply = chosen(self.sent, pick)
        assert getattr(chosen(self.handles, pick), method)(*arguments, **options) == reply
        self.seen.add("again")

    def lose_the_memory_of_a_server(self, pick):
        chosen(self.servers, pick)._transport._service.keeper.shelf.forget(self.handles[0].id)

    def go_on_in_an_imported_copy(self, pick):
        self.reopen(chosen(self.servers, pick).import_(self.handles[0].export()).id)
        self.seen.add("import")

    @invariant()
    def the_other_server_has_what_the_ledger_has(self):
        experiment = self.handles[1]
        points, status = experiment.points(), experiment.status()
        assert {point.id: point.state for point in points} == self.states
        assert {point.id: point.inputs["x"] for point in points} == self.planned
        assert {o.id: (o.point, o["x"], o["y"]) for o in experiment.observations()} == self.counting
        spent = len(self.where("pending", "measured"))
        assert (status.revision, status.budget_spent) == (self.revision, spent)
        self.seen.update(self.states.values())

    def teardown(self):
        one, other = self.handles
        assert one.verify()
        assert one.posterior() == other.posterior() == one.posterior(revision=self.revision)
        x, y = ([row[column] for row in self.counting.values()] for column in (1, 2))
        mean, covariance = line_posterior(x, y)
        assert_moments(one.posterior().parameters["b"], mean[1], covariance[1, 1] ** 0.5)


def chosen(options, pick):
    return [*options][pick % len(options)]


def test_any_sequence_of_calls_keeps_the_rules(tmp_path):
    seen = set()
    options = settings(max_examples=20, stateful_step_count=30, deadline=None, derandomize=True)
    with embed(tmp_path / "lab.db") as one, embed(tmp_path / "lab.db") as other:
        run_state_machine_as_test(lambda: Loop([one, other], seen), settings=options)
    assert seen >= {"ask", "tell", "void", "correct", "narrow", "spent", "again", "import"}
    assert seen >= {"measured", "voided", "withdrawn", "failed", "unreachable"}
