"""The handlers of every method, on one database, with no network."""

from collections.abc import Callable
from typing import Any

from google.protobuf.message import Message

from nextpoint.api.access import AccessHandlers
from nextpoint.api.handlers import Handlers
from nextpoint.api.operations import OperationHandlers
from nextpoint.api.records import RecordHandlers
from nextpoint.api.views import ViewHandlers
from nextpoint.engine.compiling import configure
from nextpoint.experiments.executor import Executor
from nextpoint.experiments.keeper import Keeper
from nextpoint.experiments.lookout import Lookout
from nextpoint.experiments.operations import Operations
from nextpoint.experiments.turns import DEFAULT_COMPUTE_LIMIT
from nextpoint.store.database import open_database
from nextpoint.store.store import Store
from nextpoint_client.services import METHODS
from nextpoint_client.v1.service_pb2 import AskRequest, StepRequest


class Service:
    """`handlers` maps each type of request to the function that answers it.

    A streaming method's handler is a generator. While it has nothing to send it yields None, at
    least once a second, so that whoever drives it can notice that the stream should end.
    """

    def __init__(
        self,
        database_url: str | None,
        scheduler: str | None = None,
        compute_limit: float = DEFAULT_COMPUTE_LIMIT,
    ) -> None:
        configure()
        executor = Executor(scheduler, compute_limit)
        self.engine = open_database(database_url)
        self.keeper = keeper = Keeper(Store(self.engine), executor)
        loop = Handlers(keeper)
        self._operations = Operations(keeper, {AskRequest: loop.Ask, StepRequest: loop.Step})
        self._lookout = Lookout(self._operations.rows)
        groups = {
            "nextpoint.v1.AccessService": AccessHandlers(),
            "nextpoint.v1.ViewService": ViewHandlers(keeper),
            "nextpoint.v1.RecordService": RecordHandlers(keeper),
            "nextpoint.v1.ExperimentService": loop,
            "nextpoint.v1.OperationService": OperationHandlers(
                keeper, self._operations, self._lookout
            ),
        }
        self.handlers: dict[type[Message], Callable[[Any], Any]] = {
            request: getattr(groups[method.service], method.name)
            for request, method in METHODS.items()
        }
        self.handlers |= dict.fromkeys([AskRequest, StepRequest], self._operations.perform)

    def close(self) -> None:
        self._lookout.close()
        self._operations.close()
        self.keeper.close()
