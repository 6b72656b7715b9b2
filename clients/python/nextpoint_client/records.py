"""The calls that copy, check and retire an experiment's record."""

from dataclasses import dataclass

from nextpoint_client.arguments import Subject, request_id_or_new, subject_text
from nextpoint_client.pages import pages
from nextpoint_client.text_files import FilePath
from nextpoint_client.v1 import records_pb2
from nextpoint_client.values import as_text
from nextpoint_client.views import ExperimentView


@dataclass(frozen=True)
class Verdict:
    """Whether a history is as it was written. It is true if so."""

    # What is wrong; empty if nothing is.
    fault: str
    revision: int
    # The latest hash. Kept elsewhere, it shows later that nothing up to here has changed.
    head: str
    # Who imported the experiment, when, and at which revision.
    origin: str = ""

    def __bool__(self) -> bool:
        return not self.fault


@dataclass(frozen=True)
class Purge:
    """The ids of what went with a subject."""

    points: list[int]
    observations: list[int]
    records: list[int]


class RecordCalls(ExperimentView):
    def verify(self, head: str = "") -> Verdict:
        """Recomputes the hash chain. `head` is a hash noted earlier, which it must still have."""
        reply = self._call(records_pb2.VerifyExperimentRequest, head=as_text(head, "head"))
        return Verdict(reply.fault, reply.revision, reply.head, reply.origin)

    def export(self, path: FilePath | None = None) -> bytes:
        """The spec and the whole history, for `Client.import_`.

        With a `path`, also writes them to that new file, which only you can read. A name that ends
        in .gz gets a compressed one.
        """
        request = records_pb2.ExportExperimentRequest(experiment_id=self.id)
        content = b"".join(reply.lines for reply in pages(self._transport, request))
        if path is not None:
            from nextpoint_client.export_files import write_export

            write_export(path, content)
        return content

    def archive(self, reason: str = "") -> None:
        """Closes it to changes, and takes it off the list. It can still be read."""
        self._call(records_pb2.ArchiveExperimentRequest, reason=as_text(reason, "reason"))

    def reopen(self, reason: str = "") -> None:
        """Undoes `archive`."""
        reason = as_text(reason, "reason")
        self._call(records_pb2.ArchiveExperimentRequest, reopen=True, reason=reason)

    def purge_subject(
        self, subject: Subject, reason: str, *, request_id: str | None = None
    ) -> Purge:
        """Deletes all of a subject's data for good. The fact and the reason stay on record."""
        reply = self._call(
            records_pb2.PurgeSubjectRequest,
            request_id=request_id_or_new(request_id),
            subject=subject_text(subject),
            reason=as_text(reason, "reason"),
        )
        return Purge(reply.points[:], reply.observations[:], reply.records[:])

    def purge(self, *, reason: str) -> None:
        """Deletes the spec and all the data for good. The fact and the reason stay on record."""
        self._call(records_pb2.PurgeExperimentRequest, reason=as_text(reason, "reason"))
