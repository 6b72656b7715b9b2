"""The same loop with no server and no store: one fit, one design or one score."""

from collections.abc import Sequence
from typing import NamedTuple

from nextpoint.criteria.worth import Progress, Worth
from nextpoint.engine.appraise import appraise, best_rival, violations
from nextpoint.engine.build import build_problem
from nextpoint.engine.compiling import configure
from nextpoint.engine.problem import MAX_PLAN
from nextpoint.experiments.draft import Draft
from nextpoint.history.rows import read_points
from nextpoint.history.state import History
from nextpoint_client.errors import InvalidInput, LimitExceeded
from nextpoint_client.v1.results_pb2 import Map, Posterior, Receipt, Removal, Stage
from nextpoint_client.v1.service_pb2 import AskOptions, GetMapRequest, ListRemovalsRequest
from nextpoint_client.v1.spec_pb2 import Row, Spec

__all__ = ["Designed", "Scored", "Worth", "design", "fit", "map_field", "removals", "score"]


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


class Mapped(NamedTuple):
    map: Map
    receipt: Receipt
    # With the inputs that it implies.
    spec: Spec
    measured: list[dict[str, float]]


def fit(spec: Spec, rows: Sequence[Row]) -> tuple[Posterior, Receipt]:
    draft, receipt = _told(spec, rows)
    if not receipt.observations:
        raise InvalidInput("no row of the data has a response")
    return draft.posterior(), receipt


def design(
    spec: Spec, rows: Sequence[Row], count: int | None, now: float | None, progress: Progress
) -> Designed:
    progress("Fitting" if rows else "Compiling", 0.0)
    draft, receipt = _told(spec, rows)
    problem, situation = draft.history.problem, draft.situation()
    progress("Searching", 0.0)
    stage = draft.ask(AskOptions(count=count, now=now), rows_were_asked=True)
    points = draft.history.settings_of(draft.history.pending.values())
    worth = appraise(problem, situation, points, progress) if len(points) else None
    return Designed(stage, receipt, worth)


def score(spec: Spec, points: Sequence[Row], rows: Sequence[Row], progress: Progress) -> Scored:
    if not points:
        raise InvalidInput("there are no points to score")
    if len(points) > MAX_PLAN:
        raise LimitExceeded(f"a design may have {MAX_PLAN:,} points at most")
    progress("Fitting" if rows else "Compiling", 0.0)
    draft, receipt = _told(spec, rows)
    history, problem, situation = draft.history, draft.history.problem, draft.situation()
    given, standing = history.settings_of(read_points(problem, points)), history.standing(None, {})
    clock, notes = problem.model.clock, list(receipt.notes)
    lagged = problem.model.structure.lagged
    if lagged and clock is not None and given[:, clock].min() < standing.ranges[clock][0]:
        raise InvalidInput("under previous(), the points must come after the data on the clock")
    standing = history.as_if_asked(standing)
    notes += (broken := violations(problem, situation, standing, given))
    worth = appraise(problem, situation, given, progress)
    progress("Searching", 0.0)
    rival = best_rival(problem, situation, standing, len(given))
    if rival is None:
        return Scored(worth, None, None, notes)
    best = appraise(problem, situation, rival, progress)
    if not broken and worth.utility > best.utility:
        best = worth
    if best.singular:
        return Scored(worth, best, None, notes)
    efficiency = problem.efficiency(worth, best, len(given))
    return Scored(worth, best, 0.0 if worth.singular else efficiency, notes)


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
