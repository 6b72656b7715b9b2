"""The Python client of nextpoint. Start with `connect`.

Each name is imported on first use, so that a program pays only for the parts that it needs.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from nextpoint_client.client import Client
    from nextpoint_client.clinical import Dose, Outlook, Record, Subject
    from nextpoint_client.connection import connect
    from nextpoint_client.errors import (
        Cancelled,
        Conflict,
        Error,
        Infeasible,
        InvalidInput,
        LimitExceeded,
        NotFound,
        PermissionDenied,
        Unauthenticated,
        Unavailable,
    )
    from nextpoint_client.estimates import Diagnostics, Map, Posterior, Prediction, Removal, Summary
    from nextpoint_client.experiment import Experiment
    from nextpoint_client.exports import write_sites
    from nextpoint_client.operations import Operation, OperationStatus
    from nextpoint_client.records import Purge, Verdict
    from nextpoint_client.results import (
        Event,
        Observation,
        Point,
        PointRecord,
        Receipt,
        Stage,
        Status,
        Window,
    )
    from nextpoint_client.views import UnreliablePosteriorWarning

__all__ = [
    "Cancelled",
    "Client",
    "Conflict",
    "Diagnostics",
    "Dose",
    "Error",
    "Event",
    "Experiment",
    "Infeasible",
    "InvalidInput",
    "LimitExceeded",
    "Map",
    "NotFound",
    "Observation",
    "Operation",
    "OperationStatus",
    "Outlook",
    "PermissionDenied",
    "Point",
    "PointRecord",
    "Posterior",
    "Prediction",
    "Purge",
    "Receipt",
    "Record",
    "Removal",
    "Stage",
    "Status",
    "Subject",
    "Summary",
    "Unauthenticated",
    "Unavailable",
    "UnreliablePosteriorWarning",
    "Verdict",
    "Window",
    "connect",
    "write_sites",
]

# The module of each name but the errors.
_NAMES = {
    "client": "Client",
    "clinical": "Dose Outlook Record Subject",
    "connection": "connect",
    "estimates": "Diagnostics Map Posterior Prediction Removal Summary",
    "experiment": "Experiment",
    "exports": "write_sites",
    "operations": "Operation OperationStatus",
    "records": "Purge Verdict",
    "results": "Event Observation Point PointRecord Receipt Stage Status Window",
    "views": "UnreliablePosteriorWarning",
}


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})


if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        home = next((module for module, own in _NAMES.items() if name in own.split()), "errors")
        return globals().setdefault(name, getattr(import_module(f"{__name__}.{home}"), name))
