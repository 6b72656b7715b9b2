"""What can happen to an experiment. These shapes are stored as JSON, so they are a file format."""

from typing import Literal, NotRequired, TypedDict, TypeGuard

Release = Literal["withdrawn", "failed", "unreachable"]


class HandedOut(TypedDict):
    id: int
    inputs: dict[str, float]
    # Only those that are not the defaults.
    covariates: dict[str, float]
    # The moving sensor that goes there, counted from 1.
    sensor: NotRequired[int]
    # In a cohort: whom it is for, and their place in `design.groups`, counted from 1.
    subject: NotRequired[str]
    group: NotRequired[int]
    # The times between which it may be taken.
    window: NotRequired[list[float]]


class Reading(TypedDict):
    id: int
    # 0 for extra data.
    point: int
    inputs: dict[str, float]
    covariates: dict[str, float]
    responses: dict[str, float]
    # "<", "<=", ">" or ">=", for each response that is censored.
    relations: dict[str, str]
    subject: NotRequired[str]
    # It was taken after a dose at the very same time.
    after_dose: NotRequired[bool]


class _About(TypedDict):
    id: int
    # Empty unless there is a cohort.
    subject: str


class DoseRecord(_About):
    """What is left out stays as planned."""

    kind: Literal["dose"]
    # The dose that it amends; empty for an extra one.
    name: str
    time: NotRequired[float]
    amount: NotRequired[float]
    into: NotRequired[str]
    duration: NotRequired[float]
    every: NotRequired[float]
    count: NotRequired[int]
    steady_state: NotRequired[bool]
    missed: NotRequired[bool]
    onward: NotRequired[bool]
    # Its duration comes from a rate, which a fraction leaves as it is.
    fixed_rate: NotRequired[bool]


class HistoryRecord(_About):
    """The dose records after this one replace the plan up to `last`, and from `first` on the
    doses that were told before."""

    kind: Literal["history"]
    first: float
    last: float
    # False if the records end with a sample, which comes before a dose at its own time.
    includes_last: bool
    # How many those dose records are. They are voided along with this one.
    doses: int
    # The times at which the states return to their initial values.
    resets: NotRequired[list[float]]


class CovariateRecord(_About):
    kind: Literal["covariates"]
    time: float
    values: dict[str, float]


class StartRecord(_About):
    kind: Literal["start"]
    # ISO 8601, with an offset.
    date: str


Record = DoseRecord | HistoryRecord | CovariateRecord | StartRecord


def is_reading(entry: Reading | Record) -> TypeGuard[Reading]:
    return "kind" not in entry


def is_record(entry: Reading | Record) -> TypeGuard[Record]:
    return "kind" in entry


class Erased(TypedDict):
    """All that a purge leaves of an entry."""

    of: Literal["points", "observations", "records"]
    id: int
    # The point that an observation settled.
    point: int


class _WithEntries(TypedDict):
    # Never stored: it stands for the entries that are sealed.
    erased: NotRequired[list[Erased]]


class Asked(_WithEntries):
    kind: Literal["asked"]
    points: list[HandedOut]
    now: float | None
    # The names in each group of the cohort that this stage starts.
    cohort: NotRequired[list[list[str]]]


class Told(_WithEntries):
    kind: Literal["told"]
    readings: list[Reading]
    records: NotRequired[list[Record]]
    # What the rows called the one subject of a model with `odes` and no `individual`.
    patient: NotRequired[str]


class Struck(TypedDict):
    kind: Literal["struck"]
    record: int
    reason: str


class Released(TypedDict):
    kind: Literal["released"]
    points: list[int]
    state: Release
    reason: str


class Voided(TypedDict):
    kind: Literal["voided"]
    observation: int
    reason: str


class Corrected(_WithEntries):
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


class Shelved(TypedDict):
    kind: Literal["archived", "reopened"]
    reason: str


class Purged(TypedDict):
    kind: Literal["purged"]
    # The whole experiment, or else the subject who had these points, observations and records.
    whole: bool
    points: list[int]
    observations: list[int]
    records: list[int]
    # Empty unless the name is a mere serial number.
    subject: str
    reason: str


Event = Asked | Told | Released | Voided | Corrected | Narrowed | Struck | Shelved | Purged
