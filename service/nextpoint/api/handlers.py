"""One method for each call of the service, from its request message to its response."""

from nextpoint.api import pages
from nextpoint.api.messages import event_messages, experiment_message, listed, seed_of
from nextpoint.experiments.draft import Draft
from nextpoint.experiments.keeper import Keeper
from nextpoint.experiments.stages import outlooks
from nextpoint.history import amendments, views
from nextpoint.history.events import Release
from nextpoint.history.nonmem.writer import data_set
from nextpoint_client.errors import InvalidInput
from nextpoint_client.spec_file import parse_spec
from nextpoint_client.v1 import results_pb2 as results
from nextpoint_client.v1 import service_pb2 as api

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
        return api.CreateExperimentResponse(experiment=experiment_message(self._keeper, name))

    def GetExperiment(self, request: api.GetExperimentRequest) -> api.GetExperimentResponse:
        return api.GetExperimentResponse(
            experiment=experiment_message(self._keeper, request.experiment_id, request.brief)
        )

    def ListExperiments(self, request: api.ListExperimentsRequest) -> api.ListExperimentsResponse:
        found, token = pages.of_experiments(self._keeper, request)
        return api.ListExperimentsResponse(experiments=map(listed, found), next_page_token=token)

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
        def release(draft: Draft) -> api.ReleasePointsResponse:
            if request.state not in _RELEASES:
                raise InvalidInput("state must be withdrawn, failed or unreachable")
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
        page = pages.Page(self._keeper, request)
        found, token = page.cut(
            views.points(page.history, request.pending_only, request.subject, page.part)
        )
        return api.ListPointsResponse(points=found, next_page_token=token)

    def ListObservations(
        self, request: api.ListObservationsRequest
    ) -> api.ListObservationsResponse:
        page = pages.Page(self._keeper, request)
        found, token = page.cut(
            views.observations(page.history, request.include_voided, request.subject, page.part)
        )
        return api.ListObservationsResponse(observations=found, next_page_token=token)

    def ListEvents(self, request: api.ListEventsRequest) -> api.ListEventsResponse:
        stored = self._keeper.stored(request.experiment_id)
        seed = seed_of(stored)
        found, token = pages.of_changes(
            self._keeper,
            stored,
            request,
            lambda link: event_messages(link, seed),
            results.Event.ByteSize,
        )
        return api.ListEventsResponse(events=found, next_page_token=token)

    def GetPosterior(self, request: api.GetPosteriorRequest) -> api.GetPosteriorResponse:
        revision = request.revision if request.HasField("revision") else None
        posterior = self._keeper.read(
            request.experiment_id, lambda d: d.posterior(request.subject), revision
        )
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
        page = pages.Page(self._keeper, request)
        found, token = page.cut(views.doses(page.history, request.subject, page.part))
        return api.ListDosesResponse(doses=found, next_page_token=token)

    def ListRecords(self, request: api.ListRecordsRequest) -> api.ListRecordsResponse:
        page = pages.Page(self._keeper, request)
        found, token = page.cut(
            views.records(page.history, request.include_voided, request.subject, page.part)
        )
        return api.ListRecordsResponse(records=found, next_page_token=token)

    def VoidRecord(self, request: api.VoidRecordRequest) -> api.VoidRecordResponse:
        def void(draft: Draft) -> api.VoidRecordResponse:
            draft.amend(amendments.strike(draft.history, request.record, request.reason))
            return api.VoidRecordResponse()

        return self._keeper.change(request, api.VoidRecordResponse, void)

    def GetDataSet(self, request: api.GetDataSetRequest) -> api.GetDataSetResponse:
        page = pages.Page(self._keeper, request)
        found = data_set(page.history, page.part)
        rows, token = page.cut(found.rows)
        return api.GetDataSetResponse(columns=found.columns, rows=rows, next_page_token=token)

    def ListOutlooks(self, request: api.ListOutlooksRequest) -> api.ListOutlooksResponse:
        reply = api.ListOutlooksResponse
        return self._keeper.read(
            request.experiment_id,
            lambda d: reply(outlooks=outlooks(d, request.options, request.deadlines)),
        )
