"""The tables of a spec, as arrays."""

from collections.abc import Sequence

import numpy as np

from nextpoint.arrays import Floats
from nextpoint.model.cells import all_columns, column_names, number_in, row_label
from nextpoint.model.messages import about
from nextpoint_client.errors import InvalidInput, LimitExceeded
from nextpoint_client.v1.spec_pb2 import Cell, Row, Spec

MAX_CANDIDATES = 1_000_000
MAX_TABLE_ROWS = 100_000


def candidate_headings(spec: Spec) -> set[str]:
    return all_columns(spec.candidates) | {column.name for column in spec.candidate_columns}


def candidate_table(spec: Spec, names: Sequence[str], required: Sequence[str]) -> Floats | None:
    """[candidates, names], from either form of the table."""
    if spec.candidates and spec.candidate_columns:
        raise InvalidInput("give the rows or candidate_columns, not both")
    if not spec.candidate_columns:
        return numbers_of(spec.candidates, names, required) if spec.candidates else None
    given = {column.name: column for column in spec.candidate_columns}
    count, *others = {len(column.values) for column in given.values() if not column.fault} or {1}
    if len(given) < len(spec.candidate_columns) or others or not count:
        raise InvalidInput("the columns need different names and the same number of values")
    if count > MAX_CANDIDATES:
        raise LimitExceeded(f"there may be {MAX_CANDIDATES:,} at most")
    table = np.full((count, len(names)), np.nan)
    for column, name in column_names([Row(cells=dict.fromkeys(given, Cell()))], names).items():
        if fault := given[column].fault:
            raise InvalidInput(f"{fault[:200]}, which is not a number")
        table[:, names.index(name)] = values = np.array(given[column].values)
        if np.isinf(values).any():
            raise InvalidInput(f"row {np.isinf(values).argmax() + 1}: {name} must be finite")
    for name in required:
        if (missing := np.isnan(table[:, names.index(name)])).any():
            raise InvalidInput(f"row {missing.argmax() + 1}: it has no value for {name}")
    return table


def numbers_of(rows: Sequence[Row], names: Sequence[str], required: Sequence[str]) -> Floats:
    """[rows, names], with NaN for an empty cell."""
    if len(rows) > MAX_TABLE_ROWS:
        raise LimitExceeded(f"there may be {MAX_TABLE_ROWS:,} rows at most")
    table = np.full((len(rows), len(names)), np.nan)
    columns = column_names(rows, names)
    for position, (row, values) in enumerate(zip(rows, table, strict=True)):
        with about(row_label(row, position)):
            for column, name in columns.items():
                if column in row.cells:
                    values[names.index(name)] = number_in(row.cells[column], name)
            for name in required:
                if np.isnan(values[names.index(name)]):
                    raise InvalidInput(f"it has no value for {name}")
    return table
