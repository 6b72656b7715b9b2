"""A cohort's subjects, with those that a design cannot tell apart counted once."""

from collections.abc import Hashable, Iterable
from typing import NamedTuple

import numpy as np

from nextpoint.arrays import Floats
from nextpoint.model.data import Readings
from nextpoint.model.model import Model
from nextpoint.posterior.cohort.draws import Knowledge


class Member(NamedTuple):
    # The first of them in the roster, and how many there are.
    subject: int
    subjects: int
    model: Model
    readings: Readings
    pending: Floats
    # A design's points carry the covariates of the first subject in focus. These are the member's
    # own where they differ, and NaN for every other setting.
    own_settings: Floats

    def placed(self, points: Floats) -> Floats:
        return np.where(np.isnan(self.own_settings), points, self.own_settings)


def members_of(
    knowledge: Knowledge, subjects: Iterable[int], by_values: bool = False
) -> list[Member]:
    """With `by_values`, subjects whose readings came out differently stay apart."""
    roster, found = knowledge.roster, dict[Hashable, Member]()
    inputs = np.full(len(knowledge.cohort.flat.structure.inputs), np.nan)
    first = _in_force(knowledge, roster.focus[0])
    for subject in subjects:
        readings, pending = knowledge.readings_of(subject), knowledge.pending_of(subject)
        arrays = [readings.covariates, readings.settings, readings.kinds, pending]
        arrays += [readings.values] * by_values
        key = roster.subjects[subject].regimen, *(array.tobytes() for array in arrays)
        if key in found:
            found[key] = found[key]._replace(subjects=found[key].subjects + 1)
        else:
            own = _in_force(knowledge, subject)
            settings = np.concatenate([inputs, np.where(own == first, np.nan, own)])
            found[key] = Member(
                subject, 1, knowledge.model_of(subject), readings, pending, settings
            )
    return list(found.values())


def _in_force(knowledge: Knowledge, index: int) -> Floats:
    subject, names = knowledge.roster.subjects[index], knowledge.cohort.flat.structure.covariates
    values = subject.covariates.copy()
    for change in sorted(subject.regimen.changes, key=lambda change: change.time):
        values[names.index(change.covariate)] = change.value
    return values
