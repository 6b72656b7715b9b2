"""A cohort whose every number can be searched for, and exports that are changed on purpose."""

import json
from contextlib import contextmanager

from nextpoint.experiments.caller import CALLER, Caller
from nextpoint.history.chain import hash_of
from nextpoint.history.transcript import header_line, last_line, link_line, read_transcript
from tests.pk.loop_cases import cohort

TRIAL = cohort({"min_gap": 1}, criterion="fisher_log_det") | {"name": "Trial of Quinn"}
# Her name, weight, reading, mistyped reading, dose, `now`, and the words of her reasons.
ANNS = "Ann-Q", "61.0625", "7.40625", "74.0625", "93.78125", "2.53125", "haemolysed", "vomited"


def treat_bo(experiment):
    experiment.tell(
        [{"subject": "Bo", "TIME": t, "WT": 80, "DV": dv} for t, dv in ((1, 9), (9, 4))]
    )


def treat_ann(experiment):
    """Everything that can be on record of one subject."""
    experiment.tell({"subject": "Ann-Q", "WT": 61.0625}, request_id="Ann-Q weighed")
    first, second = experiment.ask(subject="Ann-Q", now=2.53125).points
    dose = {"subject": "Ann-Q", "time": 90, "amount": 93.78125}
    experiment.void_record(experiment.tell(doses=[dose]).records[0], "vomited")
    (told,) = experiment.tell(first | {"DV": 7.40625}, request_id="sample").observations
    experiment.fail(second, "haemolysed")
    experiment.void(told, "haemolysed, and read as 74.0625")


@contextmanager
def calling_as(name, project):
    token = CALLER.set(Caller(name, project))
    try:
        yield
    finally:
        CALLER.reset(token)


def forged(content, change):
    """With sound hashes. `change` gets the events of each revision, to change in place."""
    experiment_id, links = read_transcript(content)
    change([link.events for link in links])
    lines, previous = [header_line(experiment_id)], ""
    for link in links:
        previous = hash_of(link, previous)
        lines.append(link_line(link._replace(hash=previous)))
    return b"".join([*lines, last_line(previous)])


def lines_of(content):
    return [json.loads(line) for line in content.splitlines()]


def setting(path, value):
    def change(revisions):
        *way, last = path
        node = revisions
        for key in way:
            node = node[key]
        node[last] = value

    return change
