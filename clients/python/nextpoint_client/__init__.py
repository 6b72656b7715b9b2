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
from nextpoint_client.exports import write_sites
from nextpoint_client.results import (
    Diagnostics,
    Event,
    Map,
    Observation,
    Point,
    PointRecord,
    Posterior,
    Prediction,
    Receipt,
    Removal,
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
    "Map",
    "NotFound",
    "Observation",
    "Point",
    "PointRecord",
    "Posterior",
    "Prediction",
    "Receipt",
    "Removal",
    "Stage",
    "Status",
    "Summary",
    "Unavailable",
    "UnreliablePosteriorWarning",
    "connect",
    "write_sites",
]
