"""The names that a table of candidates gives its sites, such as those of weather stations."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from nextpoint_client.errors import InvalidInput
from nextpoint_client.geojson import plane_of
from nextpoint_client.headings import name_and_unit
from nextpoint_client.v1.spec_pb2 import Cell, Row, Spec

# Under these headings, numbers are names too.
_NUMBERED = ("id", "code", "name", "site", "station")
# Columns that the loop reads or writes for itself.
_TAKEN = ("point", "subject", "group", "date", "start", "sensor", "mean", "sd")
_GLANCE = 10


class SiteNames:
    """A column holds names if it has text, or a heading such as `id`, and no two are alike."""

    def __init__(self, spec: Spec) -> None:
        self._inputs = [entry.name for entry in spec.inputs] or [*plane_of(spec)]
        self._sites = spec.candidates
        declared = (
            *self._inputs,
            *(r.name for r in spec.responses),
            *(c.name for c in spec.covariates),
        )
        taken = {name.casefold() for name in (*_TAKEN, *declared, spec.field.response)}
        taken.update(["id"] * bool(spec.individual or spec.odes))
        self._columns = {}
        for heading in _likely(spec):
            name, cells = name_and_unit(heading)[0], [s.cells.get(heading) for s in self._sites]
            names = [_text(cell) for cell in cells]
            is_text = name in _NUMBERED or 2 * sum(bool(c and c.text) for c in cells) > len(cells)
            if (
                is_text
                and name not in taken
                and len({*map(str.casefold, names)} - {""}) == len(names)
            ):
                self._columns[heading] = names
        self._places = [self._place(site) for site in self._sites] if self._columns else []
        self._at: dict[object, int] = {
            tuple(place.values()): index for index, place in enumerate(self._places)
        }

    def at(self, inputs: Mapping[str, Any]) -> dict[str, str]:
        """The names of the candidate that has these inputs, by heading; empty text for no site."""
        index = self._at.get(tuple(inputs.get(name) for name in self._inputs))
        return {h: "" if index is None else names[index] for h, names in self._columns.items()}

    def added_to(self, points: Iterable[Mapping[str, Any]]) -> list[dict[str, Any]]:
        """The points, with their names before their inputs."""
        return [{**self.at(point), **point} for point in points]

    def located(self, rows: Sequence[Row]) -> list[Row]:
        """The rows, with its inputs in place of the name in each that has only a site's name."""
        known = {
            name_and_unit(heading)[0]: {name.casefold(): n for n, name in enumerate(names)}
            for heading, names in self._columns.items()
        }
        found = []
        for position, row in enumerate(rows, 1):
            given = {h: text for h in sorted(row.cells) if (text := _text(row.cells[h]))}
            named = [heading for heading in given if name_and_unit(heading)[0] in known]
            if not named or self._place(row):
                found.append(row)
                continue
            sites = {known[name_and_unit(h)[0]].get(given[h].casefold()) for h in named}
            if len(sites) > 1 or (index := sites.pop()) is None:
                names = " and ".join(f"the {h} {given[h][:60]!r}" for h in named)
                where = f"line {row.line}" if row.line else f"row {position}"
                raise InvalidInput(f"{where}: no candidate has {names}")
            # A file may have the inputs' columns, left empty in this row.
            spelled = {name_and_unit(heading)[0]: heading for heading in row.cells}
            cells = {h: cell for h, cell in row.cells.items() if h not in named}
            for name, value in self._places[index].items():
                cells[spelled.get(name.casefold(), name)] = Cell(number=value)
            found.append(Row(line=row.line, cells=cells))
        return found

    def _place(self, row: Row) -> dict[str, float]:
        """The inputs that it has; NaN for one that is given as text."""
        cells = {name_and_unit(heading)[0]: cell for heading, cell in row.cells.items()}
        given = {name: row.cells.get(name, cells.get(name.casefold())) for name in self._inputs}
        return {n: math.nan if c.text else c.number for n, c in given.items() if c and _text(c)}


def located(spec: Spec, rows: Sequence[Row]) -> Sequence[Row]:
    """`SiteNames.located`, at no cost for rows that name no site."""
    if not (likely := {name_and_unit(heading)[0] for heading in _likely(spec)}):
        return rows
    given = {heading for row in rows for heading in row.cells}
    is_named = any(name_and_unit(heading)[0] in likely for heading in given)
    return SiteNames(spec).located(rows) if is_named else rows


def _likely(spec: Spec) -> list[str]:
    """The headings that may hold names, by a glance at the first rows."""
    cells = (pair for site in spec.candidates[:_GLANCE] for pair in site.cells.items())
    return sorted({h for h, cell in cells if cell.text or name_and_unit(h)[0] in _NUMBERED})


def _text(cell: Cell | None) -> str:
    if cell is None:
        return ""
    return f"{cell.number:.15g}" if cell.HasField("number") else cell.text.strip()
