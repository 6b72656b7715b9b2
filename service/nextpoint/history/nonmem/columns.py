"""Which tables are NONMEM data sets, and what their columns are."""

import re
from collections.abc import Iterable, Sequence

from nextpoint.engine.problem import Problem
from nextpoint.history.cells import text_in
from nextpoint.history.lines import marks_of, model_names
from nextpoint.model.cells import all_columns
from nextpoint_client.errors import InvalidInput
from nextpoint_client.v1.spec_pb2 import Row

DOSING = "AMT", "RATE", "DUR", "II", "ADDL", "SS"
_CODES = *DOSING, "EVID", "MDV", "CMT", "DVID", "CENS", "BLQ", "LLOQ", "ULOQ"
# These keep their meaning even if the model has a name that is spelt the same.
_ALWAYS = "ID", "TIME", "DV", "AMT"
_ALIASES = {"TINF": "DUR", "BQL": "BLQ", "BLOQ": "BLQ", "LOQ": "LLOQ"}
_MISREAD = {
    r"DAT[123]": "write DATE as 2027-03-26",
    r"L1": "call it ID",
    r"L2": "errors that are correlated between records are not modelled",
    r"CONT": "put each record on one line",
    r"ADM|ADMID": "give each dose its CMT",
    r"YTYPE|OBSID": "number the responses in DVID",
    r"LIMIT": "a censored value has one limit, in DV or LLOQ",
    r"IGNORE|EXCLUDE|EXCL": "mark the rows to leave out with MDV 1, or with C in a column C",
    r"(ALAG|TLAG|F|D|R)[1-9]|ALAG|TLAG": "give `lag`, `fraction` or `duration` in the spec's doses",
}
_HAS_VALUE = re.compile(r"^[-+<>=. ]*\d")
_REMARKS = "#", "@", ";"


def is_data_set(problem: Problem, columns: Iterable[str]) -> bool:
    """Names as common as `rate` and `ID` prove nothing by themselves."""
    headings = {_heading(column) for column in columns}
    free = headings.difference(map(_heading, model_names(problem)))
    if free & {"EVID", "MDV"} or ("AMT" in free and problem.follows_subjects):
        return True
    return "DV" in headings and not free.isdisjoint(("ID", *_CODES))


def data_items(problem: Problem, rows: Sequence[Row]) -> dict[str, str]:
    """The item that each of NONMEM's own columns holds. Refuses one that would be misread."""
    claimed = set(map(_heading, (*model_names(problem), *marks_of(problem))))
    items: dict[str, str] = {}
    for column in sorted(all_columns(rows)):
        heading = _heading(column)
        if heading in claimed and heading not in _ALWAYS:
            continue
        if heading in (*_ALWAYS, *_CODES, "C"):
            if rival := next((c for c, item in items.items() if item == heading), None):
                raise InvalidInput(f"the columns {rival!r} and {column!r} both give {heading}")
            items[column] = heading
        elif any(text_in(row.cells.get(column)) not in ("", "0") for row in rows):
            _refuse_misread(column, heading)
    return items


def is_comment(row: Row, items: dict[str, str]) -> bool:
    """As under IGNORE=C, IGNORE=# or IGNORE=@, though a subject's name may have letters."""
    filled = {column: cell for column, cell in row.cells.items() if text_in(cell)}
    # A remark, or a line of units.
    if all(cell.text and not _HAS_VALUE.search(cell.text) for cell in filled.values()):
        return True
    if len(filled) == 1 and all(cell.text for cell in filled.values()):
        return True
    first = {items.get(column): cell.text.strip() for column, cell in filled.items()}
    flagged = first.get("C", "").upper().startswith(("C", *_REMARKS))
    return flagged or first.get("ID", "").startswith((*_REMARKS, "C "))


def _heading(column: str) -> str:
    heading = column.strip().lstrip("@").upper()
    return _ALIASES.get(heading, heading)


def _refuse_misread(column: str, heading: str) -> None:
    for pattern, remedy in _MISREAD.items():
        if re.fullmatch(pattern, heading):
            raise InvalidInput(f"the column {column!r} is not supported; {remedy}")
    if heading == "DATE":
        raise InvalidInput(
            f"the column {column!r} changes what TIME means; drop it if TIME is elapsed time, or "
            "give the clock input a `start` and a `time_zone`"
        )
