"""What can happen to an experiment. These shapes are stored as JSON, so they are a file format."""

from typing import Literal, NotRequired, TypedDict

Release = Literal["withdrawn", "failed", "unreachable"]


class HandedOut(TypedDict):
    id: int
    inputs: dict[str, float]
    # Only those that are not the defaults.
    covariates: dict[str, float]
    # The moving sensor that goes there, counted from 1.
    sensor: NotRequired[int]


class Reading(TypedDict):
    id: int
    # 0 for extra data.
    point: int
    inputs: dict[str, float]
    covariates: dict[str, float]
    responses: dict[str, float]
    # "<", "<=", ">" or ">=", for each response that is censored.
    relations: dict[str, str]


class Asked(TypedDict):
    kind: Literal["asked"]
    points: list[HandedOut]
    now: float | None


class Told(TypedDict):
    kind: Literal["told"]
    readings: list[Reading]


class Released(TypedDict):
    kind: Literal["released"]
    points: list[int]
    state: Release
    reason: str


class Voided(TypedDict):
    kind: Literal["voided"]
    observation: int
    reason: str


class Corrected(TypedDict):
    kind: Literal["corrected"]
    observation: int
    replacement: Reading
    reason: str


class Narrowed(TypedDict):
    kind: Literal["narrowed"]
    input: str
    min: float
    max: float
    reason: str


Event = Asked | Told | Released | Voided | Corrected | Narrowed
