"""The handlers of every method, on one database, with no network."""

from collections.abc import Callable
from typing import Any

from google.protobuf.message import Message

from nextpoint.api.access import AccessHandlers
from nextpoint.api.handlers import Handlers
from nextpoint.api.views import ViewHandlers
from nextpoint.engine.compiling import configure
from nextpoint.experiments.keeper import Keeper
from nextpoint.store.database import open_database
from nextpoint.store.store import Store
from nextpoint_client.services import METHODS


class Service:
    """`handlers` maps each type of request to the function that answers it.

    A streaming method's handler is a generator. While it has nothing to send it yields None, at
    least once a second, so that whoever drives it can notice that the stream should end.
    """

    def __init__(self, database_url: str | None) -> None:
        configure()
        self.engine = open_database(database_url)
        self.keeper = keeper = Keeper(Store(self.engine))
        groups = {
            "nextpoint.v1.AccessService": AccessHandlers(),
            "nextpoint.v1.ExperimentService": Handlers(keeper),
            "nextpoint.v1.ViewService": ViewHandlers(keeper),
        }
        self.handlers: dict[type[Message], Callable[[Any], Any]] = {
            request: getattr(groups[method.service], method.name)
            for request, method in METHODS.items()
        }

    def close(self) -> None:
        self.keeper.close()
