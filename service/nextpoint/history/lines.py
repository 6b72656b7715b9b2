"""A table whose columns have been given the model's names."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from nextpoint.engine.problem import Problem
from nextpoint.model.cells import all_columns, column_names, row_label, row_number
from nextpoint.model.messages import listing, suggestion
from nextpoint_client.headings import check_units, name_and_unit
from nextpoint_client.v1.results_pb2 import Receipt
from nextpoint_client.v1.spec_pb2 import Cell, Row


class Line(NamedTuple):
    # How to name it in a message, and in the list of skipped rows.
    label: str
    number: int
    cells: dict[str, Cell]
    # The headings of its other cells.
    others: Collection[str] = ()


def model_names(problem: Problem) -> tuple[str, ...]:
    return (*problem.model.structure.settings, *problem.model.structure.responses)


def marks_of(problem: Problem) -> list[str]:
    """The columns that the loop reads for itself, unless the model has such a name."""
    wanted = {
        "point": True,
        "subject": True,
        "after_dose": problem.spec.odes,
        "group": problem.spec.design.groups,
        "date": problem.calendar,
        "start": problem.calendar and problem.follows_subjects,
    }
    return [name for name, used in wanted.items() if used and name not in model_names(problem)]


def columns_of(problem: Problem, rows: Sequence[Row], names: Iterable[str]) -> dict[str, str]:
    check_units(problem.spec, all_columns(rows))
    columns = column_names(rows, [*names])
    if problem.is_cohort and "subject" not in columns.values():
        columns = dict.fromkeys(column_names(rows, ["ID"]), "subject") | columns
    return columns


def without_units(problem: Problem, rows: Sequence[Row]) -> Sequence[Row]:
    """With `AMT` for `AMT (mg)`, wherever no other column has that name."""
    split = {column: name_and_unit(column) for column in all_columns(rows)}
    if not any(unit for _, unit in split.values()):
        return rows
    check_units(problem.spec, split)
    uses = Counter(name for name, _ in split.values())
    bare = {c: name.upper() for c, (name, unit) in split.items() if unit and uses[name] == 1}
    return [
        Row(line=row.line, cells={bare.get(column, column): c for column, c in row.cells.items()})
        for row in rows
    ]


def lines_of(rows: Sequence[Row], columns: Mapping[str, str]) -> Iterator[Line]:
    for position, row in enumerate(rows):
        given = row.cells
        cells = {name: given[column] for column, name in columns.items() if column in given}
        others = () if len(cells) == len(given) else sorted(set(given).difference(columns))
        yield Line(row_label(row, position), row_number(row, position), cells, others)


def receipt_for(problem: Problem, headings: set[str], columns: Mapping[str, str]) -> Receipt:
    structure = problem.model.structure
    receipt = Receipt(ignored_columns=sorted(headings.difference(columns)))
    absent = set(structure.covariates + structure.responses).difference(columns.values())
    for column in receipt.ignored_columns:
        if hint := suggestion(column, absent):
            receipt.notes.append(f"The column {column!r} was ignored{hint}")
    return receipt


def unit_notes(headings: set[str], ignored: Iterable[str]) -> list[str]:
    unused = {column.casefold() for column in ignored}
    split = {column: name_and_unit(column) for column in sorted(headings)}
    read = [
        c for c, (name, unit) in split.items() if unit and unused.isdisjoint((name, c.casefold()))
    ]
    return [f"Read with no conversion of units: {listing(read)}."] if read else []
