"""Which subject each reading and each pending point is of."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from nextpoint.arrays import Floats, Indices
from nextpoint.history.course import Course
from nextpoint.model.subjects import Roster


class Whose(NamedTuple):
    """What the subjects' courses say of the readings."""

    # Of those with readings, in the order of their first.
    names: list[str]
    # For each reading: its subject's place among those, and whether it followed a dose.
    places: Indices
    after_dose: Indices
    # With the covariates that were in force at the time.
    settings: Floats


def whose(counted: Indices, courses: Iterable[Course], width: int) -> Whose:
    """`width` is the number of settings."""
    courses = [course for course in courses if course.readings]
    table = np.concatenate([np.zeros((0, 2 + width)), *(course.table for course in courses)])
    by_id = np.argsort(table[:, 0])
    rows = by_id[np.searchsorted(table[by_id, 0], counted)]
    owners = np.repeat(np.arange(len(courses)), [len(each.readings) for each in courses])[rows]
    order = np.argsort(np.unique(owners, return_index=True)[1])
    names = [courses[place].name for place in order]
    return Whose(names, np.argsort(order)[owners], table[rows, 1].astype(bool), table[rows, 2:])


def roster(
    whose: Whose,
    on_record: Iterable[Course],
    pending: Iterable[str],
    groups: Sequence[Sequence[Course]],
) -> Roster:
    """`on_record` starts with the subjects of `whose`. The first group is the one in focus."""
    courses = {course.name: course for group in (on_record, *groups) for course in group}
    places = {name: place for place, name in enumerate(courses)}
    first, *others = (tuple(places[course.name] for course in group) for group in groups)
    return Roster(
        tuple(course.subject for course in courses.values()),
        whose.places,
        np.array([places[name] for name in pending], np.intp),
        whose.after_dose,
        first,
        tuple(others),
    )
