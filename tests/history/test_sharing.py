"""Histories share their memory, and each still says just what its own events say."""

import copy
import pickle
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nextpoint.arrays import begins_with
from nextpoint.history import amendments
from nextpoint.history.course import Course
from nextpoint.history.growing import GrowingMap
from nextpoint.history.rows import read_batch
from nextpoint.history.standing import standing_of
from nextpoint.history.state import History
from nextpoint.model.data import data_of
from nextpoint_client.errors import Error
from nextpoint_client.tables import to_rows
from tests.loop import line, problem_of
from tests.pk.loop_cases import Chart, cohort, patient

WEIGHED = {
    "inputs": {"TIME": {"min": 0, "max": 96, "clock": True}},
    "covariates": {"WT": 70},
    "parameters": {"level": "normal(WT, 10)"},
    "responses": {"DV": "normal(level, 1)", "other": "normal(level * TIME, 1)"},
    "design": {"repeats": False},
}


def test_a_map_and_its_copies_behave_as_dicts_do():
    rng, versions = np.random.default_rng(0), [(GrowingMap(), {})]
    for step in range(600):
        grown, plain = (each.copy() for each in versions[-rng.integers(1, 4) % len(versions)])
        for key in [step] * 3 + rng.integers(0, 9000, 3).tolist():
            grown[key] = plain[key] = rng.random()
        if step % 90 == 89:
            key = [*plain][rng.integers(len(plain))]
            grown.discard(key)
            del plain[key]
        versions.append((grown, plain))
    assert versions[-1][0]._old
    for grown, plain in versions[::7]:
        assert ([*grown.items()], len(grown)) == ([*plain.items()], len(plain))
        assert [*grown.values()] == [*reversed(grown.values())][::-1] == [*plain.values()]
        assert -1 not in grown


def event_for(history, action, pick):
    whose = {"subject": "abc"[pick % 3]} if history.problem.is_cohort else {}
    row = {"TIME": pick * 7 % 11, "DV": pick} | whose | ({"WT": 60 + pick} if pick % 2 else {})
    if action == "ask":
        point = {"id": history.point_count + 1, "inputs": {"TIME": pick}, "covariates": {}}
        return {"kind": "asked", "points": [point | whose], "now": None}
    if action == "tell":
        return read_batch(history, to_rows([row, row | {"TIME": pick}][: 1 + pick % 2])).event
    if action == "fail":
        return amendments.release(history, [pick], "failed", "")
    if action == "void":
        return amendments.void(history, pick, "wrong")
    return amendments.correct(history, pick, to_rows([row])[0], "wrong")[0]


def entries(history):
    names = "points", "pending", "settled", "released", "displaced", "observations", "voided"
    return [[*getattr(history, name).items()] for name in names], [*history.counted]


def weight_at(readings, time):
    """The latest recorded by then, else the first."""
    told = sorted({r["inputs"]["TIME"]: r["covariates"]["WT"] for r in readings}.items())
    return next((w for at, w in told[::-1] if at <= time), told[0][1] if told else 70)


def check_against_its_entries(history):
    problem, table = history.problem, history.readings()
    counted = [history.observations[number] for number in history.counted]
    weighed = [reading for reading in counted if reading["covariates"]]
    for reading, (time, weight), value in zip(counted, table.settings, table.values, strict=True):
        course = history.course(reading.get("subject", ""))
        usual = weight_at([r for r in course.readings if r["covariates"]], time)
        assert (time, value[0]) == (reading["inputs"]["TIME"], reading["responses"]["DV"])
        assert weight == reading["covariates"].get("WT", usual)
    if not problem.follows_subjects:
        first = min(weighed, key=lambda reading: reading["inputs"]["TIME"], default=None)
        assert table.covariates.tolist() == [first["covariates"]["WT"] if first else 70]
        quick, slow = (
            data_of(problem.model, each, np.zeros((0, 2))).rows
            for each in (table, table._replace(joined=None))
        )
        assert quick.tobytes() == slow.tobytes()
    name = "a" * problem.is_cohort
    if problem.is_cohort:
        names = [reading["subject"] for reading in counted]
        assert [table.roster.subjects[n].name for n in table.roster.of_readings] == names
        assert history.whose.names == [*dict.fromkeys(names)]
    own = [e for e in (*counted, *history.pending.values()) if e.get("subject", "") == name]
    own += [history.points[e["point"]] for e in own if e.get("point")]
    present = max((entry["inputs"]["TIME"] for entry in own), default=-np.inf)
    assert standing_of(history, None, {}, [name]).ranges[0][0] == present


@pytest.mark.parametrize("spec", [WEIGHED, patient(), cohort()], ids=["plain", "dosed", "cohort"])
def test_branches_of_a_history_do_not_disturb_each_other(spec):
    problem = problem_of(spec)
    actions = st.sampled_from(["ask", "tell", "tell", "fail", "void", "correct"])

    @settings(max_examples=25, deadline=None, derandomize=True)
    @given(st.lists(st.tuples(actions, st.integers(1, 6), st.integers(1, 3)), min_size=20))
    def check(steps):
        versions = [(History(problem), [])]
        for action, pick, back in steps:
            history, events = versions[-back % len(versions)]
            with suppress(Error):
                event = event_for(history, action, pick)
                versions.append((history.after([event]), [*events, event]))
                if pick % 3:
                    versions[-1][0].readings()
        for history, events in versions:
            replayed = History(problem).after(copy.deepcopy(events))
            assert entries(history) == entries(replayed)
            assert [*history.readings().batch_ends] == [*replayed.readings().batch_ends]
            check_against_its_entries(history)

    check()


def test_a_step_copies_no_earlier_reading():
    history, none, moves = History(problem_of(line())), np.zeros((0, 1)), 0
    data = data_of(history.problem.model, history.readings(), none)
    for step in range(1000):
        history = history.after([read_batch(history, to_rows([{"x": 1, "y": step}])).event])
        data, earlier = data_of(history.problem.model, history.readings(), none), data
        moves += not np.shares_memory(data.rows, earlier.rows)
        assert begins_with(data.rows, earlier.rows)
    assert moves < 10
    assert len(history.observations._new) < 50
    assert not begins_with(data.rows[1:], data.rows[:-1])
    assert not begins_with(earlier.rows, data.rows)
    assert pickle.loads(pickle.dumps(history._counted)).array.tolist() == [*range(1, 1001)]


def test_doses_that_are_added_one_by_one_are_those_of_all_the_records():
    chart = Chart(patient())
    extra = [{"time": 50 + hour, "amount": 3, "every": 7, "count": 2} for hour in range(3)]
    changes = [{"name": "iv:2", "amount": 50, "onward": True}, {"name": "iv:3", "missed": True}]
    for dose in (*extra, *changes, {"name": "extra1:2", "time": 70}):
        chart.tell(doses=[dose])
        course = chart.history.course("")
        assert "doses" in vars(course)
        assert course.doses == Course(course.problem, "", course.entries).doses
