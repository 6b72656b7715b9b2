"""What every solver is asked about."""

from collections.abc import Sequence
from typing import NamedTuple

from nextpoint.arrays import Floats, Indices

# Each parameter is [draws], or [subjects, draws].
Theta = Sequence[Floats] | Floats


class Points(NamedTuple):
    constants: Floats
    # The events of each subject.
    tables: Sequence[Floats]
    # The subject of each point, and [conditions, points].
    owners: Indices
    conditions: Floats


def of_subjects(parameter: Floats, subjects: Indices) -> Floats:
    """[subjects or 1, draws]"""
    return parameter[None] if parameter.ndim == 1 else parameter.take(subjects, 0)
