"""One method for each call of the record service."""

from nextpoint.api import pages
from nextpoint.api.messages import experiment_message
from nextpoint.experiments import records
from nextpoint.experiments.keeper import Keeper
from nextpoint.history import transcript
from nextpoint.history.chain import Link
from nextpoint_client.v1 import records_pb2 as api


class RecordHandlers:
    def __init__(self, keeper: Keeper) -> None:
        self._keeper = keeper

    def VerifyExperiment(
        self, request: api.VerifyExperimentRequest
    ) -> api.VerifyExperimentResponse:
        verdict = records.verify(self._keeper, request.experiment_id, request.head)
        return api.VerifyExperimentResponse(**verdict._asdict())

    def ExportExperiment(
        self, request: api.ExportExperimentRequest
    ) -> api.ExportExperimentResponse:
        def written(link: Link) -> list[tuple[bytes, str]]:
            return [(transcript.link_line(link), link.hash)]

        stored = self._keeper.stored(request.experiment_id)
        page, token = pages.of_changes(self._keeper, stored, request, written, lambda p: len(p[0]))
        if not request.page_token:
            page = [(transcript.header_line(stored.id), ""), *written(stored.link), *page]
        lines = [line for line, _ in page]
        if page and not token:
            lines.append(transcript.last_line(head=page[-1][1]))
        return api.ExportExperimentResponse(lines=b"".join(lines), next_page_token=token)

    def ImportExperiment(
        self, request: api.ImportExperimentRequest
    ) -> api.ImportExperimentResponse:
        name = records.import_transcript(self._keeper, request.content, request.request_id)
        return api.ImportExperimentResponse(experiment=experiment_message(self._keeper, name))

    def ArchiveExperiment(
        self, request: api.ArchiveExperimentRequest
    ) -> api.ArchiveExperimentResponse:
        records.archive(self._keeper, request.experiment_id, request.reopen, request.reason)
        return api.ArchiveExperimentResponse()

    def PurgeSubject(self, request: api.PurgeSubjectRequest) -> api.PurgeSubjectResponse:
        return records.purge_subject(self._keeper, request)

    def PurgeExperiment(self, request: api.PurgeExperimentRequest) -> api.PurgeExperimentResponse:
        records.purge_experiment(self._keeper, request.experiment_id, request.reason)
        return api.PurgeExperimentResponse()
