"""A data set with doses is a whole history, so it repeats the readings that were told before."""

from collections.abc import Mapping

from nextpoint.history.cells import value_in
from nextpoint.history.course import Course
from nextpoint.history.events import Reading
from nextpoint_client.errors import Conflict
from nextpoint_client.v1.spec_pb2 import Cell


class Repeats:
    """Pairs one subject's records with its observations."""

    def __init__(self, course: Course) -> None:
        self.count = 0
        self._problem = course.problem
        # By time and response: the observations that are not paired yet, and a record that is new.
        self._unpaired: dict[tuple[float, str], list[Reading]] = {}
        self._new: dict[tuple[float, str], str] = {}
        for reading in course.readings:
            for name in reading["responses"]:
                key = course.time_of(reading["inputs"]), name
                self._unpaired.setdefault(key, []).append(reading)

    def match(
        self, label: str, time: float, name: str, cell: Cell, covariates: Mapping[str, float]
    ) -> bool:
        """Whether this reading was told before."""
        if not (earlier := self._unpaired.get((time, name))):
            return False
        told = value_in(self._problem, cell, name)
        for reading in earlier:
            same = (reading["responses"][name], reading["relations"].get(name, "")) == told
            if same and all(covariates.get(n, v) == v for n, v in reading["covariates"].items()):
                earlier.remove(reading)
                self.count += 1
                return True
        self._new[time, name] = label
        return False

    def refuse_changed(self) -> None:
        """A value that was edited in the file must not count beside the one that it replaces."""
        for key, label in self._new.items():
            if left := self._unpaired[key]:
                raise Conflict(
                    f"{label}: observation {left[0]['id']} has other values at that TIME; correct "
                    "or void it first, or keep both in the file"
                )
