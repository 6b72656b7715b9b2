"""Who the readings are of, and whom a request is about."""

from typing import TYPE_CHECKING, NamedTuple

from nextpoint.arrays import Floats, Indices

if TYPE_CHECKING:
    from nextpoint.model.dynamics.regimen import Regimen


class Subject(NamedTuple):
    # Empty for the one subject of a model with no `individual`, and for a typical new one.
    name: str
    # The earliest recorded value of each covariate, else the default.
    covariates: Floats
    # The doses in use and the covariates over time.
    regimen: "Regimen"


class Roster(NamedTuple):
    # Those with readings come first, in the order of their first reading.
    subjects: tuple[Subject, ...]
    # The position of each reading's subject, and of each pending point's.
    of_readings: Indices
    of_pending: Indices
    # For each reading: whether it was taken after a dose at the very same time.
    after_dose: Indices
    # Whom a summary, a prediction or the new points are for. Empty for the population.
    focus: tuple[int, ...] = ()
    # The groups whose schedules will be designed after that of `focus`, in the same stage.
    later_groups: tuple[tuple[int, ...], ...] = ()
