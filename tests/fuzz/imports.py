"""Exports, from their bytes to a history. Anyone can forge a chain, so a bad hash stops nothing."""

import gzip
from functools import lru_cache

from google.protobuf import json_format

from nextpoint.engine.build import build_problem
from nextpoint.experiments.signing import signed
from nextpoint.history import amendments, audit, views
from nextpoint.history.rereading import reread, spec_in
from nextpoint.history.rows import read_batch
from nextpoint.history.state import History
from nextpoint.history.transcript import header_line, last_line, link_line, read_transcript
from nextpoint.history.wording import describe
from nextpoint_client.arguments import told_doses
from nextpoint_client.tables import parse_rows, to_row
from nextpoint_client.v1.spec_pb2 import Spec, Window
from tests.loop import decay, problem_of
from tests.pk.loop_cases import LONDON, cohort, patient


def export(spec, *steps):
    """Each step makes an event from the history so far."""
    history = History(problem := problem_of(spec))
    document = json_format.MessageToDict(problem.spec, preserving_proto_field_name=True)
    links = [signed("a", 0, "", [{"kind": "created", "spec": document}], False)]
    for step in steps:
        history = history.after([event := step(history)])
        links.append(signed("a", len(links), links[-1].hash, [event], problem.is_cohort))
    return b"".join([header_line("ab"), *map(link_line, links), last_line(links[-1].hash)])


def asked(clock, **others):
    points = [{"id": n, "inputs": {clock: 4.0 * n}, "covariates": {}, **others} for n in (1, 2)]
    return lambda _: {"kind": "asked", "points": points, "now": None}


def told(text, *doses):
    return lambda history: read_batch(history, parse_rows(text, ""), told_doses(doses)).event


def corrected(**cells):
    return lambda history: amendments.correct(history, 1, to_row(cells, ""), "typo")[0]


SEEDS = [
    export(
        decay(),
        asked("t"),
        told("point,t,y\n1,4,<2\n,5,3"),
        corrected(y=1),
        lambda history: amendments.void(history, 2, "spilt"),
        lambda history: amendments.release(history, [2], "failed", ""),
        lambda history: amendments.narrow(history, "t", Window(min=1, max=20), "")[0],
        lambda _: {"kind": "archived", "reason": ""},
    ),
    export(
        patient(LONDON),
        told("TIME,DV,WT\n2,5,80", {"time": 3, "amount": 5, "into": "central"}),
        told("ID,TIME,AMT,DV,II,ADDL\n1,0,70,.,12,1\n1,20,.,5,.,."),
        lambda history: amendments.strike(history, 1, "not given"),
    ),
    export(
        cohort(),
        asked("TIME", subject="1"),
        told("ID,TIME,AMT,DV,WT\n1,0,70,.,60\n1,4,.,5,60\n2,0,70,.,70\n2,3,.,4,70"),
        corrected(DV=6),
    ),
    gzip.compress(export(decay())),
]
_KEYS = (
    "asked told released voided corrected narrowed struck purged reopened erased seal salt window "
    "sensor cohort start date history resets patient after_dose group"
)
WORDS = [
    *(f'"{key}"' for key in _KEYS.split()),
    '"\\ud800"',
    '"\\u0000"',
]


@lru_cache(maxsize=8)
def _problem(spec):
    return build_problem(Spec.FromString(spec))


def attempt(data):
    _, links = read_transcript(data)
    audit.fault_in(links)
    history = reread(_problem(spec_in(links[0]).SerializeToString()), links[1:])
    history.readings()
    views.points(history, False, "")
    views.observations(history, True, "")
    views.records(history, True, "")
    for link in links[1:]:
        [*map(describe, link.plain)]
