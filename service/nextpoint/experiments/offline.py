"""The same loop with no server and no store: one fit, one design or one score."""

from collections.abc import Callable, Sequence
from copy import deepcopy
from typing import NamedTuple

from nextpoint.arrays import Floats
from nextpoint.criteria.worth import Progress, Worth
from nextpoint.engine.appraise import Sensitivity, appraise, best_rival, sensitivity, violations
from nextpoint.engine.build import build_problem
from nextpoint.engine.compiling import configure
from nextpoint.engine.plan import Plan
from nextpoint.engine.problem import MAX_PLAN, Known
from nextpoint.engine.room import Standing
from nextpoint.experiments import stages
from nextpoint.experiments.draft import Draft
from nextpoint.history.asking import Group, read_ask
from nextpoint.history.cells import text_in
from nextpoint.history.lines import lines_of
from nextpoint.history.rows import read_points
from nextpoint.history.standing import as_if_asked
from nextpoint.history.state import History
from nextpoint.model.cells import column_names
from nextpoint_client.errors import InvalidInput, LimitExceeded
from nextpoint_client.v1.results_pb2 import Map, Outlook, Posterior, Receipt, Removal, Stage
from nextpoint_client.v1.service_pb2 import AskOptions, GetMapRequest, ListRemovalsRequest
from nextpoint_client.v1.spec_pb2 import Cell, Row, Spec

__all__ = [
    "Designed",
    "Scored",
    "Sensitivity",
    "Worth",
    "design",
    "fit",
    "map_field",
    "outlooks",
    "removals",
    "score",
]


class Designed(NamedTuple):
    stage: Stage
    receipt: Receipt
    # None if there are no points.
    worth: Worth | None


class Scored(NamedTuple):
    worth: Worth
    # The best design of the same size that the search finds; None if so many points do not fit.
    best: Worth | None
    efficiency: float | None
    notes: list[str]
    # Where the equivalence theorem holds.
    sensitivity: Sensitivity | None = None


class Mapped(NamedTuple):
    map: Map
    receipt: Receipt
    # With the inputs that it implies.
    spec: Spec
    measured: list[dict[str, float]]


def fit(spec: Spec, rows: Sequence[Row], subject: str = "") -> tuple[Posterior, Receipt]:
    draft, receipt = _told(spec, rows)
    if not receipt.observations:
        raise InvalidInput("no row of the data has a response")
    return draft.posterior(subject), receipt


def design(spec: Spec, rows: Sequence[Row], options: AskOptions, progress: Progress) -> Designed:
    progress("Fitting" if rows else "Compiling", 0.0)
    draft, receipt = _told(spec, rows)
    draft.situation()
    progress("Searching", 0.0)
    stage, points, situation = stages.next_stage(draft, options, rows_were_asked=True)
    worth = appraise(draft.history.problem, situation, points, progress) if len(points) else None
    # One schedule stands for all who share it, and nothing was handed out for an id to name.
    first = {point.group: point.subject for point in reversed(stage.points)}
    schedules = [point for point in stage.points if point.subject == first[point.group]]
    del stage.points[:]
    stage.points.extend(schedules)
    for point in (*stage.points, *stage.later):
        point.ClearField("id")
        point.ClearField("subject")
    return Designed(stage, receipt, worth)


def outlooks(
    spec: Spec, rows: Sequence[Row], options: AskOptions, deadlines: Sequence[Cell]
) -> tuple[list[Outlook], Receipt]:
    draft, receipt = _told(spec, rows)
    return stages.outlooks(draft, options, deadlines, rows_were_asked=True), receipt


def score(
    spec: Spec,
    points: Sequence[Row],
    rows: Sequence[Row],
    progress: Progress,
    subjects: Sequence[str] = (),
) -> Scored:
    if not points:
        raise InvalidInput("there are no points to score")
    if len(points) > MAX_PLAN:
        raise LimitExceeded(f"a design may have {MAX_PLAN:,} points at most")
    progress("Fitting" if rows else "Compiling", 0.0)
    draft, receipt = _told(_with_best_search(spec), rows)
    problem, groups = (
        draft.history.problem,
        read_ask(draft.history, AskOptions(subjects=subjects)).groups,
    )
    draft = stages.prepared(draft, groups)
    designs = _schedules(draft.history, groups, points)
    clock, notes = problem.model.clock, list(receipt.notes)
    standings = [as_if_asked(draft.history, g.standing(draft.history), g.subjects) for g in groups]
    for group, standing, given in zip(groups, standings, designs, strict=True):
        lagged = problem.model.structure.lagged
        if lagged and clock is not None and given[:, clock].min() < standing.ranges[clock][0]:
            raise InvalidInput("under previous(), the points must come after the data on the clock")
        notes += violations(problem, stages.situation_of(draft, [group]), standing, given)
    broken = len(notes) > len(receipt.notes)

    def worth_of(choose: Callable[[int, Known, Standing], Floats | None]) -> Worth | None:
        """That of the last group's schedule, with the others' pending."""
        trial = draft.branch()
        for index, group in enumerate(groups):
            situation = stages.situation_of(trial, groups[index:])
            standing = as_if_asked(trial.history, group.standing(trial.history), group.subjects)
            if (chosen := choose(index, situation, standing)) is None:
                return None
            if index == len(groups) - 1:
                return appraise(problem, situation, chosen, progress)
            trial.record(stages.asked(trial.history, group, standing, Plan(chosen, chosen[:0])))
        return None

    worth = worth_of(lambda index, *_: designs[index])
    assert worth is not None
    progress("Searching", 0.0)
    best = worth_of(
        lambda i, known, standing: best_rival(problem, known, standing, len(designs[i]))
    )
    if best is None:
        return Scored(worth, None, None, notes)
    if not broken and worth.utility > best.utility:
        best = worth
    if best.singular:
        return Scored(worth, best, None, notes)
    efficiency = problem.efficiency(worth, best, len(points))
    if worth.singular:
        return Scored(worth, best, 0.0, notes)
    curve = sensitivity(problem, stages.situation_of(draft, groups), standings[0], designs[0])
    return Scored(worth, best, efficiency, notes, curve)


def _with_best_search(spec: Spec) -> Spec:
    """Against a weaker search's best, any design would look efficient."""
    if spec.design.search in ("", "auto", "branch_and_bound"):
        return spec
    build_problem(spec)
    plain = deepcopy(spec)
    plain.design.ClearField("search")
    plain.design.ClearField("search_settings")
    return plain


def _schedules(history: History, groups: Sequence[Group], rows: Sequence[Row]) -> list[Floats]:
    """Each group's points. A row with no `group` is for them all."""
    if history.problem.is_cohort and len({p["subject"] for p in read_points(history, rows)}) > 1:
        raise InvalidInput("the points are of several subjects; give one schedule for them all")
    numbers = [0.0] * len(rows)
    for position, line in enumerate(lines_of(rows, column_names(rows, ["group"]))):
        if groups[0].number and (text := text_in(line.cells.get("group"))):
            if not text.isdecimal() or not 0 < int(text) <= len(groups):
                raise InvalidInput(f"{line.label}: group must be from 1 to {len(groups)}")
            numbers[position] = int(text)
    designs = []
    for group in groups:
        places = read_points(history, rows, group.subjects[0])
        own = [place for place, n in zip(places, numbers, strict=True) if n in (0, group.number)]
        if not own:
            raise InvalidInput(f"there are no points for group {group.number}")
        designs.append(history.points_of(own))
    return designs


def map_field(spec: Spec, rows: Sequence[Row], request: GetMapRequest) -> Mapped:
    draft, receipt = _told(spec, rows)
    sites = [reading["inputs"] for reading in draft.history.observations.values()]
    return Mapped(draft.map(request), receipt, draft.history.problem.spec, sites)


def removals(
    spec: Spec, rows: Sequence[Row], request: ListRemovalsRequest
) -> tuple[list[Removal], Receipt]:
    draft, receipt = _told(spec, rows)
    return draft.removals(request), receipt


def _told(spec: Spec, rows: Sequence[Row]) -> tuple[Draft, Receipt]:
    configure()
    draft = Draft(History(build_problem(spec)))
    # A file may carry the ids of some server's points, which mean nothing here.
    for row in rows:
        for column in [column for column in row.cells if column.strip().casefold() == "point"]:
            del row.cells[column]
    return draft, draft.tell(rows)
