"""Predictions for a subject, on the doses in use or on proposed ones."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

from nextpoint.engine.problem import Problem
from nextpoint.history.cells import subject_name, time_in
from nextpoint.history.course import Course
from nextpoint.history.events import CovariateRecord, HistoryRecord, Reading
from nextpoint.history.rows import read_points
from nextpoint.history.state import History
from nextpoint.history.told_doses import check_size, dose_record
from nextpoint.history.views import known_subject
from nextpoint.model.dynamics.regimen import MAX_DOSES
from nextpoint.model.messages import about, suggestion
from nextpoint_client.errors import InvalidInput, LimitExceeded
from nextpoint_client.v1.results_pb2 import Prediction
from nextpoint_client.v1.service_pb2 import PredictRequest, PredictResponse
from nextpoint_client.v1.spec_pb2 import Row

if TYPE_CHECKING:
    from nextpoint.experiments.draft import Draft

MAX_PREDICTIONS = 10_000


def predict(draft: "Draft", request: PredictRequest) -> PredictResponse:
    history, problem = draft.history, draft.history.problem
    if len(request.rows) > MAX_PREDICTIONS:
        raise LimitExceeded(f"one request may predict {MAX_PREDICTIONS:,} points at most")
    bounds, subject = _range(request), known_subject(history, request.subject)
    places = _places(history, request, subject)
    # Rows that differ in their covariates are of different subjects, or different futures.
    alike: dict[object, list[int]] = {}
    for index, place in enumerate(places):
        key = place.get("subject", ""), *place["covariates"].items()
        alike.setdefault(key if problem.follows_subjects else None, []).append(index)
    reply, found = PredictResponse(), dict[int, Prediction]()
    for indices in alike.values() or [[]]:
        own = [places[index] for index in indices]
        course = _course(history, request, own, subject)
        situation, points = draft.focused([course]), history.points_of(own)
        part = problem.predict(
            situation, points, request.response, request.original_scale, history.counted
        )
        if bounds:
            chances = problem.probabilities(situation, points, request.response, *bounds)
            for prediction, chance in zip(part.predictions, chances, strict=True):
                prediction.probability = chance
        found.update(zip(indices, part.predictions, strict=True))
        notes = dict.fromkeys([*reply.diagnostics.notes, *part.diagnostics.notes])
        reply.diagnostics.CopyFrom(part.diagnostics)
        reply.diagnostics.notes[:] = notes
    reply.predictions.extend(found[index] for index in range(len(places)))
    return reply


def _range(request: PredictRequest) -> tuple[float, float] | None:
    if not request.HasField("range"):
        return None
    low = request.range.min if request.range.HasField("min") else -math.inf
    high = request.range.max if request.range.HasField("max") else math.inf
    if not low <= high:
        raise InvalidInput("range: give a min, a max, or both with the min no larger")
    return low, high


def _places(history: History, request: PredictRequest, subject: str) -> list[Reading]:
    problem = history.problem
    if not _needs_no_input(problem, request.response):
        if not request.rows and problem.follows_subjects:
            # It may be a misspelling of a name that needs none.
            structure = problem.model.structure
            names = (*structure.parameters, *structure.quantities)
            is_known = request.response in ("", *structure.responses, *structure.defined)
            hint = "" if is_known else suggestion(request.response, names)
            raise InvalidInput(f"give the {problem.clock_name or 'inputs'} to predict at{hint}")
        return read_points(history, request.rows, subject)
    anywhere = {axis.name: axis.low for axis in problem.space.axes}
    return read_points(history, request.rows or [Row()], subject, anywhere)


def _needs_no_input(problem: Problem, name: str) -> bool:
    if problem.spec.HasField("field"):
        return False
    return name in (*problem.model.structure.parameters, *problem.model.structure.quantities)


def _course(
    history: History, request: PredictRequest, places: Sequence[Reading], subject: str
) -> Course:
    """The subject of the places, with the proposed doses and the covariates that they carry."""
    name = known_subject(history, places[0].get("subject", "")) if places else subject
    course = history.course(name)
    if request.HasField("replace_from"):
        if not history.problem.spec.odes:
            raise InvalidInput("replace_from: the model has no `odes`, and so no doses")
        if math.isnan(stop := time_in(request.replace_from, "replace_from", course)):
            raise InvalidInput("replace_from is empty")
        replaced = HistoryRecord(
            id=0,
            subject=name,
            kind="history",
            first=stop,
            last=math.inf,
            includes_last=True,
            doses=0,
        )
        course = course.adding([replaced])
    if len(request.doses) > MAX_DOSES:
        raise LimitExceeded(f"a subject may have {MAX_DOSES:,} doses at most")
    for position, told in enumerate(request.doses, 1):
        with about(f"dose {position}"):
            if told.subject and subject_name(told.subject) not in (name, history.patient):
                raise InvalidInput("it is for another subject than the prediction")
            course = course.adding([dose_record(course, told, history.record_count + position)])
            check_size(course)
    if places and places[0]["covariates"] and history.problem.follows_subjects:
        # What has been measured is past, so they hold from then on.
        time = max((course.time_of(reading["inputs"]) for reading in course.readings), default=0.0)
        values = places[0]["covariates"]
        if course.readings:
            names = history.problem.model.structure.covariates
            first = dict(zip(names, course.subject.covariates.tolist(), strict=True))
            course = course.adding([_covariates(name, -math.inf, first)])
        course = course.adding([_covariates(name, time, values)])
    return course


def _covariates(subject: str, time: float, values: dict[str, float]) -> CovariateRecord:
    return CovariateRecord(id=0, subject=subject, kind="covariates", time=time, values=values)
