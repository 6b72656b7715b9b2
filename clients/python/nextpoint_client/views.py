"""The calls that look at an experiment and change nothing."""

import warnings
from collections.abc import Iterable, Mapping
from datetime import UTC
from typing import Any

from nextpoint_client import clinical
from nextpoint_client.arguments import (
    Doses,
    Rows,
    Subject,
    Subjects,
    Time,
    ask_options,
    deadline_cells,
    map_request,
    removals_request,
    row_messages,
    subject_text,
    time_cell,
    told_doses,
    window_of,
)
from nextpoint_client.errors import InvalidInput
from nextpoint_client.estimates import Map, Posterior, Prediction, Removal
from nextpoint_client.pages import whole_reply
from nextpoint_client.results import (
    Event,
    Observation,
    Point,
    PointRecord,
    Status,
    to_point,
)
from nextpoint_client.text_files import FilePath
from nextpoint_client.transport import Transport
from nextpoint_client.v1 import results_pb2, service_pb2
from nextpoint_client.values import as_text, as_whole


class UnreliablePosteriorWarning(UserWarning):
    """The sampler's own checks failed, so the summaries may be wrong."""


class ExperimentView:
    def __init__(self, transport: Transport, message: results_pb2.Experiment) -> None:
        self._transport = transport
        self.id = message.id
        self.name = message.name
        self.create_time = message.create_time.ToDatetime(UTC)
        # `open`, `archived` or `purged`, when this handle was made.
        self.state = Status.from_message(message).state

    def __repr__(self) -> str:
        return f"Experiment(id={self.id!r}, name={self.name!r})"

    def status(self) -> Status:
        """The counts, the budget and the spec."""
        return Status.from_message(self._call(service_pb2.GetExperimentRequest).experiment)

    def pending(self, subject: Subject | None = None) -> list[Point]:
        """The points that await a result, as `ask` returned them."""
        reply = self._call(
            service_pb2.ListPointsRequest, pending_only=True, subject=subject_text(subject)
        )
        return [to_point(point) for point in reply.points]

    def points(
        self, subject: Subject | None = None, *, pending_only: bool = False
    ) -> list[PointRecord]:
        """Every point that was handed out, and what has become of it."""
        reply = self._call(
            service_pb2.ListPointsRequest,
            pending_only=bool(pending_only),
            subject=subject_text(subject),
        )
        return [PointRecord.from_message(point) for point in reply.points]

    def observations(
        self, subject: Subject | None = None, *, include_voided: bool = False
    ) -> list[Observation]:
        """The readings that count in the posterior, in the order in which they were told."""
        reply = self._call(
            service_pb2.ListObservationsRequest,
            include_voided=bool(include_voided),
            subject=subject_text(subject),
        )
        return [Observation.from_message(observation) for observation in reply.observations]

    def subjects(self) -> list[clinical.Subject]:
        """The subjects of a cohort, in the order in which they first appeared."""
        experiment = self._call(service_pb2.GetExperimentRequest).experiment
        return [clinical.Subject.from_message(subject) for subject in experiment.subjects]

    def doses(self, subject: Subject | None = None) -> list[clinical.Dose]:
        """The doses that the model counts as given, past and future."""
        reply = self._call(service_pb2.ListDosesRequest, subject=subject_text(subject))
        return [clinical.Dose.from_message(dose) for dose in reply.doses]

    def records(
        self, subject: Subject | None = None, *, include_voided: bool = False
    ) -> list[clinical.Record]:
        """What was told of doses, covariates and starts."""
        reply = self._call(
            service_pb2.ListRecordsRequest,
            include_voided=bool(include_voided),
            subject=subject_text(subject),
        )
        return [clinical.Record.from_message(record) for record in reply.records]

    def write_nonmem(self, path: FilePath) -> None:
        """Writes the doses, covariates and observations to a new NONMEM data set."""
        from nextpoint_client.exports import write_data_set

        reply = self._call(service_pb2.GetDataSetRequest)
        write_data_set(path, reply.columns, reply.rows)

    def history(self) -> list[Event]:
        """All that has happened, oldest first."""
        reply = self._call(service_pb2.ListEventsRequest)
        return [Event.from_message(event) for event in reply.events]

    def posterior(
        self, subject: Subject | None = None, *, revision: int | None = None
    ) -> Posterior:
        """What has been learned, in a cohort of the population or of one subject.

        With `revision`, as it stood after that change. Warns if the sampler's checks failed.
        """
        posterior = self._call(
            service_pb2.GetPosteriorRequest,
            subject=subject_text(subject),
            revision=None if revision is None else as_whole(revision, "revision"),
        ).posterior
        warn_if_unreliable(posterior.diagnostics)
        return Posterior.from_message(posterior)

    def predict(
        self,
        rows: Rows = (),
        response: str | None = None,
        *,
        subject: Subject | None = None,
        doses: Doses = (),
        replace_from: Time | None = None,
        between: tuple[float | None, float | None] | None = None,
        original_scale: bool = False,
    ) -> list[Prediction]:
        """Predicts a response (the first by default) or a defined quantity at each row.

        A quantity that needs no input needs no rows. `doses` are proposed: they amend those in
        use, after any from `replace_from` on have been taken away. `between` asks for the
        probability of a range. A field's is on its transformed scale, unless `original_scale`.
        """
        if between is not None and not (isinstance(between, tuple | list) and len(between) == 2):
            raise InvalidInput("between: give a min and a max, of which one may be None.")
        reply = self._call(
            service_pb2.PredictRequest,
            rows=row_messages(rows),
            response="" if response is None else as_text(response, "response"),
            original_scale=bool(original_scale),
            subject=subject_text(subject),
            doses=told_doses(doses),
            replace_from=None if replace_from is None else time_cell(replace_from, "replace_from"),
            range=None if between is None else window_of(*between),
        )
        warn_if_unreliable(reply.diagnostics)
        return [Prediction.from_message(prediction) for prediction in reply.predictions]

    def outlook(
        self,
        deadlines: Iterable[Time] = (),
        now: Time | None = None,
        covariates: Mapping[str, float] | None = None,
        *,
        subject: Subjects | None = None,
        new_cohort: bool = False,
    ) -> list[clinical.Outlook]:
        """What the rest of the budget is worth by each deadline; by default, by the next doses."""
        reply = self._call(
            service_pb2.ListOutlooksRequest,
            options=ask_options(None, now, covariates, subject, new_cohort),
            deadlines=deadline_cells(deadlines),
        )
        return [clinical.Outlook.from_message(outlook) for outlook in reply.outlooks]

    def map(
        self,
        grid: int | None = None,
        at: Mapping[str, float] | None = None,
        *,
        original_scale: bool = False,
    ) -> Map:
        """A field's mean and sd at its candidates, or at `grid` values along each input.

        `at` holds some inputs at one value, and sets covariates.
        """
        request = map_request(grid, at, original_scale)
        request.experiment_id = self.id
        message = self._transport.call(request).map
        warn_if_unreliable(message.diagnostics)
        return Map.from_message(message)

    def removals(self, count: int = 1, sensors: Rows | None = None) -> list[Removal]:
        """Which `count` sensors could go at least loss. It changes nothing.

        The network is `sensors`, or else every site that is existing, measured or pending.
        """
        request = removals_request(count, sensors)
        request.experiment_id = self.id
        return [Removal.from_message(each) for each in self._transport.call(request).removals]

    def _call(self, request_type: Any, **fields: object) -> Any:
        return whole_reply(self._transport, request_type(experiment_id=self.id, **fields))


def warn_if_unreliable(diagnostics: results_pb2.Diagnostics) -> None:
    if not diagnostics.reliable:
        message = " ".join(["The posterior may be wrong.", *diagnostics.notes])
        warnings.warn(message, UnreliablePosteriorWarning, stacklevel=3)
