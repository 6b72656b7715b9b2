"""Specs that the tests of criteria share, so that few model structures are compiled."""

from pathlib import Path

import numpy as np

from nextpoint.arrays import quietly
from nextpoint.criteria.worth import silent
from nextpoint.engine.appraise import appraise
from nextpoint_client.documents import parse_document
from tests.field.criteria_cases import task_of
from tests.loop import Loop, example


def changed(name, seed=0, **design):
    """A shipped example with other design keys. `death` is for the thesis's criterion."""
    spec = dict(parse_document(Path(example(name)).read_text()))
    usual = {"criterion": "posterior_precision"} if name == "death" else {}
    return spec | {"seed": seed, "design": dict(spec["design"]) | usual | design}


def parabola(**design):
    """So vague a prior that the classical optima hold."""
    return {
        "inputs": {"x": {"min": -1, "max": 1}},
        "parameters": dict.fromkeys("abc", "normal(0, 100)"),
        "responses": {"y": "normal(a + b * x + c * x^2, 1)"},
        "design": design,
    }


def column(*values):
    return np.array(values, float)[:, None]


def worth_of(loop, design):
    """As `score` has it, without the search for a rival."""
    return appraise(loop.draft.history.problem, loop.draft.situation(), design, silent)


@quietly
def objective_of(loop, size):
    return task_of(loop if isinstance(loop, Loop) else Loop(loop), size).objective


def clusters(times, within=0.1):
    """The middles and the sizes of the runs of times that lie so close, as a share of each."""
    times = np.sort(np.ravel(times))
    runs = np.split(times, np.flatnonzero(np.diff(times) > within * times[1:]) + 1)
    return [run.mean() for run in runs], [len(run) for run in runs]
