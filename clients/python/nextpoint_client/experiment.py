"""One experiment on a server: ask, measure, tell."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from nextpoint_client import clinical, running
from nextpoint_client.analysis import AnalysisCalls
from nextpoint_client.arguments import (
    Doses,
    PointOrId,
    Rows,
    Subject,
    Subjects,
    Time,
    ask_options,
    point_ids,
    request_id_or_new,
    row_messages,
    subject_text,
    told_doses,
    window_of,
)
from nextpoint_client.errors import InvalidInput
from nextpoint_client.operations import OperationCalls
from nextpoint_client.records import RecordCalls
from nextpoint_client.results import (
    Observation,
    Receipt,
    Stage,
)
from nextpoint_client.v1 import results_pb2, service_pb2
from nextpoint_client.values import as_text, as_whole


class Experiment(OperationCalls, RecordCalls, AnalysisCalls):
    """A handle from `Client.create`, `get` or `list`. All state is on the server.

    A method that changes the experiment takes a `request_id`. Sending one id again returns the
    first reply and changes nothing; by default each call makes its own.
    """

    def ask(
        self,
        count: int | None = None,
        now: Time | None = None,
        covariates: Mapping[str, float] | None = None,
        *,
        subject: Subjects | None = None,
        new_cohort: bool = False,
        deadline: Time | None = None,
        window: float | None = None,
        request_id: str | None = None,
    ) -> Stage:
        """Hands out `count` new points (the spec's `batch` by default), none before `now`.

        In a cohort they are for a `subject`, or on one schedule for several; by default for the
        latest cohort. `window` is the efficiency that each point's window in time is to keep.
        """
        options = ask_options(count, now, covariates, subject, new_cohort, deadline, window)
        reply = self._change(service_pb2.AskRequest, request_id, options=options)
        return Stage.from_message(reply.stage)

    def tell(
        self,
        rows: Rows = (),
        *,
        doses: Doses = (),
        subject: Subject | None = None,
        request_id: str | None = None,
    ) -> Receipt:
        """Stores readings, from mappings or a table file, and doses: all of them, or none.

        `subject` is whom they are all about, for those that do not say.
        """
        reply = self._change(service_pb2.TellRequest, request_id, **_told(rows, doses, subject))
        return Receipt.from_message(reply.receipt)

    def step(
        self,
        rows: Rows = (),
        count: int | None = None,
        now: Time | None = None,
        covariates: Mapping[str, float] | None = None,
        *,
        doses: Doses = (),
        subject: Subjects | None = None,
        new_cohort: bool = False,
        deadline: Time | None = None,
        window: float | None = None,
        request_id: str | None = None,
    ) -> Stage:
        """Tells and then asks, in one round trip."""
        options = ask_options(count, now, covariates, subject, new_cohort, deadline, window)
        only = options.subjects[0] if len(options.subjects) == 1 else None
        told = _told(rows, doses, only)
        reply = self._change(service_pb2.StepRequest, request_id, options=options, **told)
        return Stage.from_message(reply.stage, Receipt.from_message(reply.receipt))

    def run(
        self,
        measure: running.Measure,
        *,
        stages: int | None = None,
        now: Callable[[], Time] | None = None,
        resume: bool = True,
    ) -> Stage:
        """Asks, calls `measure(point)` and tells each reading at once, until no point is left.

        `measure` returns a reading, or a mapping of readings and actual inputs. With `resume`, the
        pending points come first. It stops after `stages`, if given, and returns the last stage.
        """
        if stages is not None and not as_whole(stages, "stages"):
            raise InvalidInput("stages: expected 1 or more.")
        return running.run(self, measure, stages, now, resume)

    def withdraw(
        self,
        points: PointOrId | Iterable[PointOrId],
        reason: str = "",
        *,
        request_id: str | None = None,
    ) -> None:
        """Gives up pending points that are no longer wanted."""
        self._release(points, results_pb2.POINT_STATE_WITHDRAWN, reason, request_id)

    def fail(
        self,
        points: PointOrId | Iterable[PointOrId],
        reason: str = "",
        *,
        request_id: str | None = None,
    ) -> None:
        """Gives up pending points whose measurement failed. They may be suggested again."""
        self._release(points, results_pb2.POINT_STATE_FAILED, reason, request_id)

    def mark_unreachable(
        self,
        points: PointOrId | Iterable[PointOrId],
        reason: str = "",
        *,
        request_id: str | None = None,
    ) -> None:
        """Gives up pending points whose places must never be suggested again."""
        self._release(points, results_pb2.POINT_STATE_UNREACHABLE, reason, request_id)

    def void(
        self, observation: int | Observation, reason: str, *, request_id: str | None = None
    ) -> None:
        """Stops an observation from counting. The history keeps it."""
        self._change(
            service_pb2.VoidObservationRequest,
            request_id,
            observation=_observation_id(observation),
            reason=as_text(reason, "reason"),
        )

    def void_record(
        self, record: int | clinical.Record, reason: str, *, request_id: str | None = None
    ) -> None:
        """Stops a told dose, or other record, from counting. The history keeps it."""
        self._change(
            service_pb2.VoidRecordRequest,
            request_id,
            record=as_whole(getattr(record, "id", record), "A record's id"),
            reason=as_text(reason, "reason"),
        )

    def correct(
        self,
        observation: int | Observation,
        changes: Mapping[str, Any],
        reason: str,
        *,
        request_id: str | None = None,
    ) -> Receipt:
        """Replaces an observation with a new one, in which these cells have changed."""
        from nextpoint_client.tables import to_row

        reply = self._change(
            service_pb2.CorrectObservationRequest,
            request_id,
            observation=_observation_id(observation),
            row=to_row(changes, "changes"),
            reason=as_text(reason, "reason"),
        )
        return Receipt.from_message(reply.receipt)

    def narrow(
        self,
        input: str,
        min: float | None = None,
        max: float | None = None,
        reason: str = "",
        *,
        request_id: str | None = None,
    ) -> list[str]:
        """Sets an input's range for new points. The notes name pending points outside it."""
        reply = self._change(
            service_pb2.NarrowInputRequest,
            request_id,
            input=as_text(input, "input"),
            range=window_of(min, max),
            reason=as_text(reason, "reason"),
        )
        return list(reply.notes)

    def _repr_html_(self) -> str:
        from nextpoint_client import display

        head = display.status_html(f"{self.name or 'Experiment'} ({self.id})", self.status())
        pending = display.table_html("Pending", self.pending())
        return head + display.posterior_html(self.posterior()) + pending

    def _change(self, request_type: Any, request_id: str | None, **fields: object) -> Any:
        name = request_id_or_new(request_id)
        return self._transport.call(request_type(experiment_id=self.id, request_id=name, **fields))

    def _release(
        self,
        points: PointOrId | Iterable[PointOrId],
        state: results_pb2.PointState.ValueType,
        reason: str,
        request_id: str | None,
    ) -> None:
        self._change(
            service_pb2.ReleasePointsRequest,
            request_id,
            points=point_ids(points),
            state=state,
            reason=as_text(reason, "reason"),
        )


def _told(rows: Rows, doses: Doses, subject: Subject | None) -> dict[str, object]:
    messages = row_messages(rows)
    told = [] if isinstance(doses, tuple) and not doses else told_doses(doses)
    if subject is not None and (name := subject_text(subject)):
        for row in messages:
            if {"subject", "id", "point"}.isdisjoint(map(str.casefold, row.cells)):
                row.cells["subject"].text = name
        for dose in told:
            dose.subject = dose.subject or name
    return {"rows": messages, "doses": told}


def _observation_id(observation: int | Observation) -> int:
    if isinstance(observation, Observation):
        return observation.id
    return as_whole(observation, "An observation's id")
