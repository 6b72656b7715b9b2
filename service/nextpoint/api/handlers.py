"""One method for each call of the service, from its request message to its response."""

from google.protobuf.timestamp_pb2 import Timestamp

from nextpoint.experiments.draft import Draft
from nextpoint.experiments.keeper import Keeper
from nextpoint.experiments.stages import outlooks
from nextpoint.history import amendments, views
from nextpoint.history.events import Release
from nextpoint.history.nonmem.writer import data_set
from nextpoint.history.wording import describe
from nextpoint_client.errors import InvalidInput
from nextpoint_client.spec_file import parse_spec
from nextpoint_client.v1 import results_pb2 as results
from nextpoint_client.v1 import service_pb2 as api
from nextpoint_client.v1.spec_pb2 import Input

_RELEASES: dict[int, Release] = {
    results.POINT_STATE_WITHDRAWN: "withdrawn",
    results.POINT_STATE_FAILED: "failed",
    results.POINT_STATE_UNREACHABLE: "unreachable",
}


class Handlers:
    def __init__(self, keeper: Keeper) -> None:
        self._keeper = keeper

    def CreateExperiment(
        self, request: api.CreateExperimentRequest
    ) -> api.CreateExperimentResponse:
        spec = parse_spec(request.text) if request.HasField("text") else request.spec
        name = self._keeper.create(spec, request.request_id)
        return api.CreateExperimentResponse(experiment=self._experiment(name))

    def GetExperiment(self, request: api.GetExperimentRequest) -> api.GetExperimentResponse:
        return api.GetExperimentResponse(experiment=self._experiment(request.experiment_id))

    def ListExperiments(self, request: api.ListExperimentsRequest) -> api.ListExperimentsResponse:
        return api.ListExperimentsResponse(
            experiments=[
                results.Experiment(id=key, name=name, create_time=_time(created), revision=revision)
                for key, name, created, revision in self._keeper.store.listing()
            ]
        )

    def Ask(self, request: api.AskRequest) -> api.AskResponse:
        reply = api.AskResponse
        return self._keeper.change(request, reply, lambda d: reply(stage=d.ask(request.options)))

    def Tell(self, request: api.TellRequest) -> api.TellResponse:
        reply = api.TellResponse
        return self._keeper.change(
            request, reply, lambda d: reply(receipt=d.tell(request.rows, request.doses))
        )

    def Step(self, request: api.StepRequest) -> api.StepResponse:
        def step(draft: Draft) -> api.StepResponse:
            receipt = draft.tell(request.rows, request.doses)
            return api.StepResponse(receipt=receipt, stage=draft.ask(request.options))

        return self._keeper.change(request, api.StepResponse, step)

    def ReleasePoints(self, request: api.ReleasePointsRequest) -> api.ReleasePointsResponse:
        if request.state not in _RELEASES:
            raise InvalidInput("state must be withdrawn, failed or unreachable")

        def release(draft: Draft) -> api.ReleasePointsResponse:
            state = _RELEASES[request.state]
            draft.amend(amendments.release(draft.history, request.points, state, request.reason))
            return api.ReleasePointsResponse()

        return self._keeper.change(request, api.ReleasePointsResponse, release)

    def VoidObservation(self, request: api.VoidObservationRequest) -> api.VoidObservationResponse:
        def void(draft: Draft) -> api.VoidObservationResponse:
            draft.amend(amendments.void(draft.history, request.observation, request.reason))
            return api.VoidObservationResponse()

        return self._keeper.change(request, api.VoidObservationResponse, void)

    def CorrectObservation(
        self, request: api.CorrectObservationRequest
    ) -> api.CorrectObservationResponse:
        def correct(draft: Draft) -> api.CorrectObservationResponse:
            receipt = draft.correct(request.observation, request.row, request.reason)
            return api.CorrectObservationResponse(receipt=receipt)

        return self._keeper.change(request, api.CorrectObservationResponse, correct)

    def NarrowInput(self, request: api.NarrowInputRequest) -> api.NarrowInputResponse:
        def narrow(draft: Draft) -> api.NarrowInputResponse:
            event, notes = amendments.narrow(
                draft.history, request.input, request.range, request.reason
            )
            draft.record(event)
            return api.NarrowInputResponse(notes=notes)

        return self._keeper.change(request, api.NarrowInputResponse, narrow)

    def ListPoints(self, request: api.ListPointsRequest) -> api.ListPointsResponse:
        _, state = self._keeper.current(request.experiment_id)
        found = views.points(state.history, request.pending_only, request.subject)
        return api.ListPointsResponse(points=found)

    def ListObservations(
        self, request: api.ListObservationsRequest
    ) -> api.ListObservationsResponse:
        _, state = self._keeper.current(request.experiment_id)
        found = views.observations(state.history, request.include_voided, request.subject)
        return api.ListObservationsResponse(observations=found)

    def ListEvents(self, request: api.ListEventsRequest) -> api.ListEventsResponse:
        stored, _ = self._keeper.current(request.experiment_id)
        return api.ListEventsResponse(
            events=[
                results.Event(
                    revision=change.revision,
                    time=_time(change.created),
                    kind=event["kind"],
                    description=describe(event),
                )
                for change in self._keeper.store.news(stored.id, after=0)[0]
                for event in change.events
            ]
        )

    def GetPosterior(self, request: api.GetPosteriorRequest) -> api.GetPosteriorResponse:
        posterior = self._keeper.read(request.experiment_id, lambda d: d.posterior(request.subject))
        return api.GetPosteriorResponse(posterior=posterior)

    def Predict(self, request: api.PredictRequest) -> api.PredictResponse:
        return self._keeper.read(request.experiment_id, lambda d: d.predict(request))

    def GetMap(self, request: api.GetMapRequest) -> api.GetMapResponse:
        reply = api.GetMapResponse
        return self._keeper.read(request.experiment_id, lambda d: reply(map=d.map(request)))

    def ListRemovals(self, request: api.ListRemovalsRequest) -> api.ListRemovalsResponse:
        reply = api.ListRemovalsResponse
        return self._keeper.read(
            request.experiment_id, lambda d: reply(removals=d.removals(request))
        )

    def ListDoses(self, request: api.ListDosesRequest) -> api.ListDosesResponse:
        _, state = self._keeper.current(request.experiment_id)
        return api.ListDosesResponse(doses=views.doses(state.history, request.subject))

    def ListRecords(self, request: api.ListRecordsRequest) -> api.ListRecordsResponse:
        _, state = self._keeper.current(request.experiment_id)
        found = views.records(state.history, request.include_voided, request.subject)
        return api.ListRecordsResponse(records=found)

    def VoidRecord(self, request: api.VoidRecordRequest) -> api.VoidRecordResponse:
        def void(draft: Draft) -> api.VoidRecordResponse:
            draft.amend(amendments.strike(draft.history, request.record, request.reason))
            return api.VoidRecordResponse()

        return self._keeper.change(request, api.VoidRecordResponse, void)

    def GetDataSet(self, request: api.GetDataSetRequest) -> api.GetDataSetResponse:
        return data_set(self._keeper.current(request.experiment_id)[1].history)

    def ListOutlooks(self, request: api.ListOutlooksRequest) -> api.ListOutlooksResponse:
        reply = api.ListOutlooksResponse
        return self._keeper.read(
            request.experiment_id,
            lambda d: reply(outlooks=outlooks(d, request.options, request.deadlines)),
        )

    def _experiment(self, experiment_id: str) -> results.Experiment:
        stored, (revision, history, _) = self._keeper.current(experiment_id)
        return results.Experiment(
            id=stored.id,
            name=stored.name,
            create_time=_time(stored.created),
            revision=revision,
            spec=history.problem.spec,
            observation_count=len(history.counted),
            pending_count=len(history.pending),
            budget_spent=history.spent,
            cost_spent=history.cost_spent if history.problem.space.cost else None,
            subjects=views.subjects(history),
            narrowed=[
                Input(name=n, min=low, max=high) for n, (low, high) in history.ranges.items()
            ],
        )


def _time(seconds: float) -> Timestamp:
    return Timestamp(seconds=int(seconds), nanos=int(seconds % 1 * 1e6) * 1000)
