"""Designs a stage for each group of subjects in turn, and hands its points out."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from nextpoint.arrays import Floats, quietly
from nextpoint.engine.plan import Plan, plan
from nextpoint.engine.problem import Known
from nextpoint.engine.room import Standing
from nextpoint.history.asking import Group, covariates_told, read_ask, times_for
from nextpoint.history.events import Asked, HandedOut
from nextpoint.history.standing import as_if_asked
from nextpoint.history.state import History
from nextpoint.history.views import date_of, fill_point, point_message
from nextpoint_client.errors import InvalidInput
from nextpoint_client.v1.results_pb2 import Outlook, Stage
from nextpoint_client.v1.service_pb2 import AskOptions
from nextpoint_client.v1.spec_pb2 import Cell

if TYPE_CHECKING:
    from nextpoint.experiments.draft import Draft

_FIGURES = "utility", "utility_error", "proved", "gap", "cost"


class Staged(NamedTuple):
    stage: Stage
    # The last group's points, and the situation in which they were designed.
    points: Floats
    situation: Known


@quietly
def next_stage(draft: "Draft", options: AskOptions, rows_were_asked: bool) -> Staged:
    problem, ask = draft.history.problem, read_ask(draft.history, options)
    trial, stage = prepared(draft, ask.groups), Stage()
    halts: list[Plan] = []
    notes: list[str] = []
    designed = None
    for index, group in enumerate(ask.groups):
        history, situation = trial.history, situation_of(trial, ask.groups[index:])
        standing = group.standing(history)
        standing = as_if_asked(history, standing, group.subjects) if rows_were_asked else standing
        found = plan(problem, situation, standing, ask.count_wanted, ask.window)
        notes += [note for note in dict.fromkeys(found.notes) if note not in notes]
        if not len(found.points):
            halts.append(found)
            continue
        event = asked(history, group, standing, found)
        if ask.enrols:
            event["cohort"] = [[*each.subjects] for each in ask.groups]
        trial.record(event)
        for point in event["points"]:
            fill_point(stage.points.add(), history, point, "pending")
        for settings in found.later:
            point = handed_out(history, group, standing, settings, group.subjects[0], 0)
            later = fill_point(stage.later.add(), history, point, "unspecified")
            later.subject = point.get("subject", "") * (len(group.subjects) == 1)
        designed = found, situation
    for note in notes + problem.doubts(situation):
        stage.notes.append(note)
    if not designed:
        halt = max(halts, key=lambda each: each.waiting)
        stage.done, stage.waiting, stage.reason = halt.done, halt.waiting, halt.reason
        if (
            halt.done
            and problem.is_cohort
            and not options.subjects
            and 0 < (problem.budget or 0) <= standing.spent
        ):
            stage.reason += " for this cohort; ask for a new cohort, or name subjects"
        return Staged(stage, halt.points, situation)
    draft.adopt(trial)
    found, situation = designed
    for halt in halts:
        stage.notes.append(f"A group gets no points: {halt.reason}.")
    cost = math.fsum(problem.space.costs(found.points)) if problem.space.cost else None
    figures = found.utility, found.error, found.proved, found.gap, cost
    for key, figure in zip(_FIGURES, figures, strict=True):
        if figure is not None:
            setattr(stage, key, figure)
    rse, shrinkage = problem.precision(situation, np.concatenate([found.points, found.later]))
    for name, value in rse.items():
        stage.rse.add(name=name, value=value)
    for name, value in shrinkage.items():
        stage.shrinkage.add(name=name, value=value)
    return Staged(stage, found.points, situation)


@quietly
def outlooks(
    draft: "Draft", options: AskOptions, deadlines: Sequence[Cell], rows_were_asked: bool = False
) -> list[Outlook]:
    from nextpoint.engine.waiting import value_of_waiting

    problem, (group, *others) = draft.history.problem, read_ask(draft.history, options).groups
    for key in ("count", "deadline", "window"):
        if any(field.name == key for field, _ in options.ListFields()):
            raise InvalidInput(f"{key}: an outlook plans the whole budget, by each of `deadlines`")
    if others or problem.spec.HasField("field"):
        raise InvalidInput(
            "an outlook is for one schedule of samples, not a field or several groups"
        )
    trial = prepared(draft, [group])
    history, standing = trial.history, group._replace(deadline=None).standing(trial.history)
    standing = as_if_asked(history, standing, group.subjects) if rows_were_asked else standing
    times = [min(times_for(history, group.subjects, cell, "deadline")) for cell in deadlines]
    first, found = group.subjects[0], []
    for wait in value_of_waiting(problem, situation_of(trial, [group]), standing, times):
        points = (handed_out(history, group, standing, row, first, 0) for row in wait.points)
        outlook = Outlook(
            deadline=wait.deadline,
            date=date_of(history, first, wait.deadline),
            points=[point_message(history, point, "unspecified") for point in points],
            utility=wait.utility,
            efficiency=wait.efficiency,
            notes=wait.notes,
        )
        for point in outlook.points:
            point.ClearField("subject")
        found.append(outlook)
    return found


def prepared(draft: "Draft", groups: Sequence[Group]) -> "Draft":
    """A branch of the draft in which the groups have their covariates."""
    trial = draft.branch()
    if draft.history.problem.follows_subjects and (event := covariates_told(draft.history, groups)):
        trial.record(event)
    return trial


def situation_of(draft: "Draft", groups: Sequence[Group]) -> Known:
    """For designing the first group's schedule."""
    return draft.focused(*([draft.history.course(name) for name in g.subjects] for g in groups))


def asked(history: History, group: Group, standing: Standing, found: Plan) -> Asked:
    points: list[HandedOut] = []
    for subject in group.subjects:
        for index, settings in enumerate(found.points):
            number = history.point_count + len(points) + 1
            points.append(point := handed_out(history, group, standing, settings, subject, number))
            if found.sensors:
                point["sensor"] = found.sensors[index] + 1
            if found.windows is not None:
                point["window"] = found.windows[index].tolist()
    return Asked(kind="asked", points=points, now=group.now)


def handed_out(
    history: History, group: Group, standing: Standing, settings: Floats, subject: str, number: int
) -> HandedOut:
    problem, model, values = history.problem, history.problem.model, settings.tolist()
    inputs = dict(zip(model.structure.inputs, values, strict=False))
    # A subject's own covariates are in its records, and may yet be amended.
    usual = standing.covariates if problem.follows_subjects else model.defaults
    if problem.follows_subjects and problem.space.table is not None:
        is_own = np.isnan(problem.space.table[:, len(inputs) :]).all(axis=0)
        usual = np.where(is_own, usual, model.defaults)
    named = zip(model.structure.covariates, values[len(inputs) :], usual.tolist(), strict=True)
    covariates = {name: value for name, value, default in named if value != default}
    point = HandedOut(id=number, inputs=inputs, covariates=covariates)
    if problem.is_cohort:
        point["subject"] = subject
    if group.number:
        point["group"] = group.number
    return point
