"""The connection to a server, and the experiments on it."""

from collections.abc import Mapping
from typing import Any, Self

from nextpoint_client.arguments import request_id_or_new
from nextpoint_client.experiment import Experiment
from nextpoint_client.pages import whole_reply
from nextpoint_client.text_files import FilePath
from nextpoint_client.transport import Transport
from nextpoint_client.v1 import records_pb2, service_pb2
from nextpoint_client.v1.spec_pb2 import Spec
from nextpoint_client.values import as_text

DEFAULT_ADDRESS = "127.0.0.1:50051"


class Client:
    """Made by `connect`. Threads may share it, and the experiments that it returns."""

    def __init__(self, transport: Transport) -> None:
        self._transport = transport

    def create(
        self, spec: FilePath | Mapping[str, Any] | Spec, *, request_id: str | None = None
    ) -> Experiment:
        """Starts an experiment from an experiment file, or a mapping of the same shape."""
        from nextpoint_client.spec_file import load_spec
        from nextpoint_client.spec_lines import pointing_at

        request = service_pb2.CreateExperimentRequest(
            request_id=request_id_or_new(request_id),
            spec=spec if isinstance(spec, Spec) else load_spec(spec),
        )
        with pointing_at(spec):
            return Experiment(self._transport, self._transport.call(request).experiment)

    def import_(self, source: FilePath | bytes, *, request_id: str | None = None) -> Experiment:
        """Takes in what `Experiment.export` wrote. It keeps its id, unless that is taken."""
        from nextpoint_client.export_files import packed, read_export

        request = records_pb2.ImportExperimentRequest(
            request_id=request_id_or_new(request_id),
            content=packed(source if isinstance(source, bytes) else read_export(source)),
        )
        return Experiment(self._transport, self._transport.call(request).experiment)

    def get(self, id: str) -> Experiment:
        """Reopens an experiment."""
        request = service_pb2.GetExperimentRequest(
            experiment_id=as_text(id, "The experiment's id"), brief=True
        )
        return Experiment(self._transport, self._transport.call(request).experiment)

    def list(self, *, include_archived: bool = False) -> list[Experiment]:
        """The project's experiments, oldest first. `include_archived` adds purged ones too."""
        request = service_pb2.ListExperimentsRequest(include_archived=bool(include_archived))
        reply = whole_reply(self._transport, request)
        return [Experiment(self._transport, message) for message in reply.experiments]

    def close(self) -> None:
        """Frees the connection. The experiments stay on the server."""
        self._transport.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
