"""The names that a table of candidates gives its sites, such as those of weather stations."""

import math
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from itertools import zip_longest
from typing import Any

from nextpoint_client.columns import MOST_NAMED, cells_by_column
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
        declared = (
            *self._inputs,
            *(r.name for r in spec.responses),
            *(c.name for c in spec.covariates),
        )
        taken = {name.casefold() for name in (*_TAKEN, *declared, spec.field.response)}
        taken.update(["id"] * bool(spec.individual or spec.odes))
        likely = [heading for heading in _likely(spec) if name_and_unit(heading)[0] not in taken]
        table = _table(spec) if likely else {}
        self._columns, self._places = {}, _places(table, self._inputs) if likely else []
        for heading in (each for each in likely if len(table[each]) == len(self._places)):
            cells, is_numbered = table[heading], name_and_unit(heading)[0] in _NUMBERED
            names = [cell.strip() if isinstance(cell, str) else f"{cell:.15g}" for cell in cells]
            is_text = is_numbered or 2 * sum(isinstance(cell, str) for cell in cells) > len(cells)
            if is_text and len({*map(str.casefold, names)} - {""}) == len(names):
                self._columns[heading] = names
        self._at: dict[object, int] = {place: index for index, place in enumerate(self._places)}

    def __bool__(self) -> bool:
        return bool(self._columns)

    def at(self, inputs: Mapping[str, Any]) -> dict[str, str]:
        """The names of the candidate that has these inputs, by heading; empty text for no site."""
        if not self._columns:
            return {}
        index = self._at.get(tuple(map(inputs.get, self._inputs)))
        return {h: "" if index is None else names[index] for h, names in self._columns.items()}

    def added_to(self, points: Iterable[Mapping[str, Any]]) -> list[dict[str, Any]]:
        """The points, with their names before their inputs."""
        return [{**self.at(point), **point} for point in points]

    def located(self, rows: Sequence[Row]) -> Sequence[Row]:
        """The rows, with its inputs in place of the name in each that has only a site's name."""
        if not (known := self._known):
            return rows
        headings = {heading for row in rows for heading in row.cells}
        meanings = {heading: name_and_unit(heading)[0] for heading in headings}
        if known.keys().isdisjoint(meanings.values()):
            return rows
        found, inputs = [], {name.casefold() for name in self._inputs}
        for position, row in enumerate(rows, 1):
            given = {h: text for h in sorted(row.cells) if (text := _text(row.cells[h]))}
            named = [heading for heading in given if meanings[heading] in known]
            if not named or any(meanings[h] in inputs for h in given):
                found.append(row)
                continue
            sites = {known[meanings[h]].get(given[h].casefold()) for h in named}
            if len(sites) > 1 or (index := sites.pop()) is None:
                names = " and ".join(f"the {h} {given[h][:60]!r}" for h in named)
                where = f"line {row.line}" if row.line else f"row {position}"
                raise InvalidInput(f"{where}: no candidate has {names}")
            # A file may have the inputs' columns, left empty in this row.
            spelled = {meanings[heading]: heading for heading in row.cells}
            cells = {h: cell for h, cell in row.cells.items() if h not in named}
            for name, value in zip(self._inputs, self._places[index], strict=True):
                cells[spelled.get(name.casefold(), name)] = Cell(number=value)
            found.append(Row(line=row.line, cells=cells))
        return found

    @cached_property
    def _known(self) -> dict[str, dict[str, int]]:
        return {
            name_and_unit(heading)[0]: {name.casefold(): n for n, name in enumerate(names)}
            for heading, names in self._columns.items()
        }


def _likely(spec: Spec) -> list[str]:
    """The headings that may hold names, by a glance at the first rows."""
    cells = (pair for site in spec.candidates[:_GLANCE] for pair in site.cells.items())
    found = {h for h, cell in cells if cell.text or name_and_unit(h)[0] in _NUMBERED}
    for column in spec.candidate_columns:
        if column.names or name_and_unit(column.name)[0] in _NUMBERED:
            found.update([column.name] * (0 < len(column.names or column.values) <= MOST_NAMED))
    return sorted(found)


def _table(spec: Spec) -> dict[str, list[float | str]]:
    """An empty cell is empty text."""
    if spec.candidates:
        return cells_by_column(spec.candidates)
    return {
        column.name: [*column.names] or ["" if math.isnan(v) else v for v in column.values]
        for column in spec.candidate_columns
    }


def _places(table: Mapping[str, list[float | str]], inputs: list[str]) -> list[tuple[float, ...]]:
    """Each site's inputs; NaN for one that is not a number."""
    columns = []
    for name in inputs:
        alike = [h for h in table if name_and_unit(h)[0] == name.casefold() and h != name]
        cells = table.get(name) or [""] * max(map(len, table.values()))
        # Rows that are written out in an experiment file may each spell it their own way.
        for heading in alike:
            cells = [
                b if a == "" else a for a, b in zip_longest(cells, table[heading], fillvalue="")
            ]
        columns.append([math.nan if isinstance(cell, str) else cell for cell in cells])
    return [*zip(*columns, strict=False)]


def _text(cell: Cell) -> str:
    return f"{cell.number:.15g}" if cell.HasField("number") else cell.text.strip()
