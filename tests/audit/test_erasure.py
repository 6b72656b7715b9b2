"""Random histories of a cohort, purged and read again, with no posterior and no database."""

import copy
import json
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nextpoint.experiments.signing import signed
from nextpoint.history import amendments, audit, views
from nextpoint.history.rereading import reread
from nextpoint.history.state import History
from nextpoint.history.wording import describe
from nextpoint_client import Conflict, Error, InvalidInput, NotFound
from nextpoint_client.tables import to_row
from tests.audit.cases import setting
from tests.pk.loop_cases import LONDON, Chart, cohort

NAMES = "Ann", "Bo", "Cy"
SPEC = cohort(LONDON)
DATA_SET = (
    "ID,TIME,AMT,RATE,II,ADDL,EVID,DV,WT\n"
    "{0},0,100,50,12,1,1,.,60\n{0},3,.,.,.,.,0,7.5,60\n"
    "{0},20,50,.,.,.,4,.,62\n{0},20,.,.,.,.,0,5,62\n"
)


class Trial(Chart):
    """Keeps the chain too. Each reason names whom it is about."""

    def __init__(self, problem):
        self.history, self.links = History(problem), [signed("", 0, "", [], False)]

    def record(self, event):
        if event:
            self.links.append(signed("", len(self.links), self.links[-1].hash, [event], True))
        super().record(event)

    def act(self, action, name, pick):
        history = self.history

        def one(entries):
            return [*entries][pick % len(entries)]

        if action == "ask":
            points = [
                {
                    "id": history.point_count + n,
                    "inputs": {"TIME": 1.0},
                    "covariates": {},
                    "subject": s,
                }
                for n, s in enumerate(dict.fromkeys([name, one(NAMES)]), 1)
            ]
            self.record({"kind": "asked", "points": points, "now": 0.5})
        elif action == "tell":
            rows = [{"subject": s, "TIME": pick, "DV": f"<{n + 1}"} for n, s in enumerate(NAMES)]
            self.tell(rows[: pick % 3 + 1])
        elif action == "dose":
            extra = {"subject": name, "time": 30 + pick, "amount": 5, "every": 2, "count": 2}
            self.tell(doses=[extra, {"subject": name, "name": "iv:4", "missed": True}])
        elif action == "start":
            self.tell([{"subject": name, "start": f"2027-03-1{pick} 08:00", "WT": 70}])
        elif action == "file":
            self.tell(DATA_SET.format(name))
        elif action == "fail" and history.pending:
            points = [*history.pending.values()][: pick + 1]
            whose = " ".join(point["subject"] for point in points)
            self.record(amendments.release(history, [p["id"] for p in points], "failed", whose))
        elif action == "strike" and history.records:
            record = one(history.records.values())
            self.record(amendments.strike(history, record["id"], record["subject"]))
        elif action in ("void", "relabel") and history.counted:
            number = one(history.counted)
            whose = history.observations[number]["subject"]
            if action == "void":
                self.record(amendments.void(history, number, whose))
            else:
                row = to_row({"subject": name, "point": None}, "")
                self.record(amendments.correct(history, number, row, whose)[0])

    def purge(self, name):
        event = amendments.purge(self.history, name, "consent withdrawn")
        gone = audit.gone_by([event])
        self.links = [
            link._replace(events=[audit.without(each, gone) for each in link.events])
            for link in self.links
        ]
        self.record(event)
        self.history = reread(self.history.problem, json_copy(self.links[1:]))


def json_copy(links):
    return [link._replace(events=json.loads(json.dumps(link.events))) for link in links]


def standing(history, name):
    """All that counts of one subject."""
    if name not in history.courses:
        return [], [], [], []
    return (
        sorted(
            (o.id, o.point, str(sorted(o.row.cells.items())))
            for o in views.observations(history, False, name)
        ),
        views.points(history, False, name),
        views.records(history, True, name),
        views.doses(history, name) if history.course(name).records else [],
    )


@pytest.fixture(scope="module")
def problem():
    return Chart(SPEC).history.problem


ACTIONS = "ask", "tell", "dose", "start", "file", "fail", "strike", "void", "relabel", "purge"
STEPS = st.tuples(st.sampled_from(ACTIONS), st.sampled_from(NAMES), st.integers(0, 5))


@settings(max_examples=60, deadline=None, derandomize=True)
@given(steps=st.lists(STEPS, min_size=8, max_size=25))
def test_a_purge_takes_all_of_one_subject_and_nothing_of_the_others(problem, steps):
    trial = Trial(problem)
    for action, name, pick in [*steps, *(("purge", name, 0) for name in NAMES)]:
        if action != "purge":
            with suppress(Error):
                trial.act(action, name, pick)
        elif name in (before := trial.history).courses:
            trial.purge(name)
            after = trial.history
            assert name not in json.dumps([link.events for link in trial.links])
            assert audit.fault_in(trial.links) == ""
            for other in set(NAMES) - {name}:
                assert standing(after, other) == standing(before, other)
            for count in ("point_count", "observation_count", "record_count"):
                assert getattr(after, count) == getattr(before, count)
    assert not trial.history.readings().settings.size


def test_a_sample_that_was_first_told_under_another_name_goes_with_its_true_subject(problem):
    trial = Trial(problem)
    trial.act("ask", "Ann", 0)
    trial.tell([{"point": 1, "DV": 7.40625}])
    trial.act("relabel", "Bo", 0)
    trial.purge("Bo")
    assert "7.40625" not in json.dumps([link.events for link in trial.links])
    assert (trial.history.released, trial.history.pending) == ({1: "voided"}, {})


def places(node, path):
    yield path
    items = node.items() if type(node) is dict else enumerate(node) if type(node) is list else ()
    for key, item in items:
        yield from places(item, (*path, key))


def test_a_wrong_value_anywhere_is_refused_or_leaves_a_history_that_can_be_read(problem):
    trial = Trial(problem)
    for step in zip(
        ("start", "file", "ask", "dose", "tell"),
        ["Bo", "Bo", "Cy", "Cy", "Cy"],
        range(5),
        strict=True,
    ):
        trial.act(*step)
    for action in ("fail", "relabel", "strike"):
        trial.act(action, "Cy", 1)
    trial.purge("Ann")
    refused = 0
    for revision, link in enumerate(trial.links[1:]):
        for path in places(link.events[0], (0,)):
            for value in (None, 0, "", [], {}) if len(path) > 1 else ():
                links = trial.links[1 : revision + 2]
                links[-1] = link._replace(events=copy.deepcopy(link.events))
                setting(path, value)(links[-1].events)
                try:
                    history = reread(problem, links)
                except (Conflict, InvalidInput, NotFound):
                    refused += 1
                    continue
                history.readings(), views.doses(history, ""), views.subjects(history)
                assert describe(links[-1].plain[0])
    assert refused > 500
