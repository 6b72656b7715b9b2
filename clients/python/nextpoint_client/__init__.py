"""The Python client of nextpoint. Start with `connect`."""

from nextpoint_client.client import Client, connect
from nextpoint_client.errors import (
    Conflict,
    Error,
    Infeasible,
    InvalidInput,
    LimitExceeded,
    NotFound,
    Unavailable,
)
from nextpoint_client.experiment import Experiment, UnreliablePosteriorWarning
from nextpoint_client.results import (
    Diagnostics,
    Event,
    Observation,
    Point,
    PointRecord,
    Posterior,
    Prediction,
    Receipt,
    Stage,
    Status,
    Summary,
)

__all__ = [
    "Client",
    "Conflict",
    "Diagnostics",
    "Error",
    "Event",
    "Experiment",
    "Infeasible",
    "InvalidInput",
    "LimitExceeded",
    "NotFound",
    "Observation",
    "Point",
    "PointRecord",
    "Posterior",
    "Prediction",
    "Receipt",
    "Stage",
    "Status",
    "Summary",
    "Unavailable",
    "UnreliablePosteriorWarning",
    "connect",
]
