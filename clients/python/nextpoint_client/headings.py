"""Column names that carry a unit, such as `conc (mg/L)` or `t [h]`."""

import re
from collections.abc import Iterable

from nextpoint_client.errors import InvalidInput
from nextpoint_client.v1.spec_pb2 import Spec

_WITH_UNIT = re.compile(r"([^(\[]+)[(\[](?!\d+[)\]])(.+)[)\]]")
# Each entry has the spellings of one unit.
_UNITS = (
    *("ns", "µs μs us", "ms", "s sec secs second seconds", "min mins minute minutes"),
    *("h hr hrs hour hours", "d day days", "wk week weeks", "hz", "khz", "mhz", "ghz"),
    *("nm", "µm μm um", "mm", "cm", "m metre metres meter meters", "km", "ft feet", "mi miles"),
)
KNOWN_UNITS = {spelling: spellings for spellings in _UNITS for spelling in spellings.split()}


def name_and_unit(heading: str) -> tuple[str, str]:
    """The name, in lower case, and what stands in brackets after it."""
    parts = _WITH_UNIT.fullmatch(heading := heading.strip())
    name, unit = parts.groups() if parts else (heading, "")
    return name.strip().casefold(), unit.strip()


def check_units(spec: Spec, headings: Iterable[str]) -> None:
    """Nothing is converted, so minutes must not be read as hours."""
    split = {heading: name_and_unit(heading) for heading in headings}
    plain = {name for name, unit in split.values() if not unit}
    for entry in spec.inputs:
        # A NONMEM data set calls any clock TIME.
        names = {entry.name.casefold(), *["time"] * entry.clock}
        if not (wanted := KNOWN_UNITS.get(entry.unit.lower())) or entry.name.casefold() in plain:
            continue
        for heading, (name, unit) in split.items():
            if name in names and KNOWN_UNITS.get(unit.lower(), wanted) != wanted:
                raise InvalidInput(
                    f"the column {heading!r} is in {unit}, but the input {entry.name} is in "
                    f"{entry.unit}. Nothing is converted, so give it in {entry.unit}."
                )
