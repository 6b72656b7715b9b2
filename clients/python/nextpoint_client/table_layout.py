"""Finds the separator, the header and the rows in the text of a table."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import dropwhile, islice, starmap
from typing import NamedTuple

from nextpoint_client.dates import spellings
from nextpoint_client.errors import InvalidInput
from nextpoint_client.headings import KNOWN_UNITS, name_and_unit
from nextpoint_client.numerals import EMPTY_CELLS, parse_numeral

SPACES = " "
_ONE_COLUMN = "\x1f"
_SEPARATORS = (_ONE_COLUMN, "\t", ";", ",", "|", SPACES)
_DECLARED_SEPARATOR = re.compile(r'\A"?sep=([^\r\n"])"?(?=[\r\n])', re.IGNORECASE)
_COMMENT = re.compile(r"#(?!\d|N/A$|[A-Z/0]+[!?]$)")
_INVISIBLE = "\ufeff\u200b"
_MARKDOWN_FENCE = "```"
_SAMPLE_RECORDS = 200
_NO_UNIT = re.compile(r"[<>#]|b[lq]|nan|-?inf", re.IGNORECASE)
_UNIT_MARK = re.compile(r"[/%°\[(]")
# Under a column of labels that nothing reads, such a row would otherwise count as a reading.
_SUMMARY = re.compile(r"((grand |sub)?totals?|sum|mean|average|median):?", re.IGNORECASE)

# The line on which a row starts, and its cells.
_Row = tuple[int, list[str]]


class Record:
    """The cells of one row, and the line on which it starts."""

    def __init__(self, line: int, cells: list[str]) -> None:
        self.line, self.cells = line, cells

    @property
    def filled(self) -> list[str]:
        """The cells that are not empty."""
        return [cell for cell in self.cells if cell]

    @property
    def is_comment(self) -> bool:
        """Whether it starts with `#`, other than as a spreadsheet's `#N/A` or a sample's `#3`."""
        return bool(_COMMENT.match(self.cells[0]))

    @cached_property
    def is_data(self) -> bool:
        """Whether it holds a number, other than as in `Run:,12`."""
        is_remark = self.is_comment or self.cells[0].endswith(":")
        return not is_remark and any(map(parse_numeral, self.cells))


class Layout(NamedTuple):
    """A table, split into cells."""

    separator: str
    header: Record
    # For each row of the body, its line and its cells.
    lines: list[int]
    body: list[list[str]]


def find_layout(text: str) -> Layout:
    """Splits a table. Refuses one whose rows do not match its header."""
    separator, source = _declared(text)
    separator = separator or max(_SEPARATORS, key=lambda candidate: _fit(source, candidate))
    rows = list(_rows(source, separator, strict=True))
    if not (records := [Record(*row) for row in rows[:_SAMPLE_RECORDS]]):
        raise InvalidInput("the file is empty. A table starts with a line of column names.")
    position = _header_position(records)
    if position is None:
        raise _data_before_names(records[0])
    for record in records[:position]:
        if parse_numeral(record.filled[0]):
            raise _data_before_names(record)
    header = _uncommented(records[position], separator)
    names = header.filled
    body = [
        (line, cells)
        for line, cells in rows[position + 1 :]
        if not _COMMENT.match(cells[0])
        and (names[0] not in cells or [*filter(None, cells)] != names)
    ]
    while body and is_summary(body[-1][1]):
        body.pop()
    if body and _gives_units(body[0][1], [cells for _, cells in body[1:_SAMPLE_RECORDS]]):
        header = _with_units(header, body.pop(0)[1])
    _check_header(header)
    _check_widths(body, header, separator)
    return Layout(separator, header, [line for line, _ in body], [cells for _, cells in body])


def find_matrix(text: str) -> Layout:
    """Splits a square table of numbers, less any title, column names and row names."""

    def fit(separator: str) -> tuple[bool, int]:
        records = islice(_records(source, separator, strict=False), 20)
        cells = [record.filled for record in records if record.is_data] or [[""]]
        return all(map(parse_numeral, cells[-1][1:])), sum(map(bool, map(parse_numeral, cells[-1])))

    separator, source = _declared(text)
    separator = separator or max(_SEPARATORS, key=fit)
    records = [r for r in _records(source, separator, strict=True) if not r.is_comment]
    if records and is_summary(last := records[-1].cells) and last[0] not in records[0].cells:
        records.pop()
    if not (data := [record for record in records if record.is_data]):
        raise InvalidInput("the file has no numbers.")
    width = len(data[-1].filled)
    data = list(dropwhile(lambda r: not r.is_data or 2 * len(r.filled) < width, records))
    counting = [[str(n + first) for n in range(len(data) - 1)] for first in (0, 1)]
    beside = [record.filled[0] for record in data[1:]]
    # A symmetric matrix has this pattern too, but for its first cell, which is a number.
    named = data and data[0].cells[1:] == beside and not parse_numeral(data[0].cells[0])
    # pandas and R number the columns, and pandas the rows too.
    if len(data) > 2 and (named or data[0].filled in counting):
        data = data[1:]
    body = [Record(record.line, record.filled) for record in data]
    if all(len(record.cells) == len(body) + 1 for record in body):
        labels = [record.cells[0] for record in body]
        numbered = [[str(n + first) for n in range(len(body))] for first in (0, 1)]
        if len(data) < len(records) or labels in numbered or not any(map(parse_numeral, labels)):
            body = [Record(record.line, record.cells[1:]) for record in body]
    for record in body:
        if len(record.cells) != len(body):
            raise InvalidInput(
                f"line {record.line}: {len(record.cells)} entries in a matrix of {len(body)} rows. "
                "It must be square, with no empty cells."
            )
    header = Record(0, [f"{n + 1}" for n in range(len(body))])
    return Layout(separator, header, [r.line for r in body], [r.cells for r in body])


def _declared(text: str) -> tuple[str, list[str]]:
    """The separator that the first line names, if it does, and the lines of the rest."""
    declared = _DECLARED_SEPARATOR.match(text)
    separator, text = (declared[1], text[declared.end() :]) if declared else ("", text)
    return separator, io.StringIO(text, newline=None).readlines()


def _data_before_names(record: Record) -> InvalidInput:
    return InvalidInput(
        f"line {record.line}: found `{' '.join(record.filled)[:60]}` before any column names. "
        "Put a line of names above the data, and start any title with #."
    )


def _records(source: list[str], separator: str, *, strict: bool) -> Iterator[Record]:
    return starmap(Record, _rows(source, separator, strict=strict))


def _rows(source: list[str], separator: str, *, strict: bool) -> Iterator[_Row]:
    """Those that are not empty. A long table has too many to make a `Record` of each."""
    lines: Iterable[str] = source
    if separator == SPACES:
        lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    start = 1
    try:
        for cells in reader:
            cells, end = [*map(str.strip, cells)], reader.line_num
            if end > start or not source[start - 1].isascii():
                cells = [cell.strip(_INVISIBLE) for cell in cells]
            if strict and end > start:
                _check_quotes(Record(start, cells), separator)
            if any(cells) and not cells[0].startswith(_MARKDOWN_FENCE):
                yield start, cells
            start = end + 1
    except csv.Error as error:
        if strict:
            raise InvalidInput(f"line {start}: {error}. Is a quote left open?") from None


def _check_quotes(record: Record, separator: str) -> None:
    """A note may run over several lines, but a stray quote must not swallow the rows after it."""
    for cell in record.cells:
        for line in cell.split("\n")[1:]:
            parts = line.split(separator)
            if len(parts) > 1 and any(parse_numeral(part.strip()) for part in parts):
                raise InvalidInput(f"line {record.line}: a quote is left open.")


def _fit(source: list[str], separator: str) -> tuple[bool, int, int]:
    """How well a separator explains the start of the text; more is better."""
    records = list(islice(_records(source, separator, strict=False), _SAMPLE_RECORDS))
    position = _header_position(records)
    header = _uncommented(records[position], separator) if position is not None else None
    data = [record for record in records if record.is_data]
    if header is None:
        return False, len(data), 0
    # A name with a separator in it is a sign that the line was not split where it should be.
    marks = "\t;|," if separator == SPACES or len(header.filled) == 1 else "\t;|"
    is_split = not any(mark in name for name in header.cells for mark in marks)
    if separator == SPACES:
        if not data and len({len(record.cells) for record in records}) > 1:
            # A list of names, some of several words.
            return False, 0, 0
        fitting = sum(len(record.cells) == len(header.cells) for record in data)
        return is_split and fitting > 0, fitting, len(header.cells)
    fitting = sum(not any(record.cells[len(header.cells) :]) for record in data)
    return is_split and (fitting > 0 or len(header.filled) > 1), fitting, len(header.filled)


def _header_position(records: list[Record]) -> int | None:
    """Of the rows above the data, the one that looks most like the names of its columns."""
    widths = Counter(len(record.filled) for record in records if record.is_data)
    width = widths.most_common(1)[0][0] if widths else None
    candidates = []
    for position, record in enumerate(records):
        if record.is_data and len(record.filled) >= (width or 0):
            break
        names = _uncommented(record, "").filled
        if names and not any(map(parse_numeral, names)):
            plain_share = sum(name_and_unit(name)[0].isidentifier() for name in names) / len(names)
            coverage = min(len(names), width or len(names))
            candidates.append(
                (not record.is_comment, coverage, plain_share * bool(width), -position)
            )
    return -max(candidates)[-1] if candidates else None


def _uncommented(header: Record, separator: str) -> Record:
    """NumPy writes the header as a comment."""
    first, *rest = header.cells
    if header.is_comment and (name := first.lstrip("# ")):
        return Record(header.line, [name, *rest])
    if header.is_comment and separator == SPACES and any(rest):
        return Record(header.line, rest)
    return header


def is_summary(cells: list[str]) -> bool:
    return bool(_SUMMARY.fullmatch(next(filter(None, cells), "")))


def _gives_units(cells: list[str], below: list[list[str]]) -> bool:
    """Whether it has no number, and a word above each of several columns of numbers."""
    if any(map(parse_numeral, cells)) or any(map(spellings, cells)):
        return False
    numeric = {n for row in below for n, cell in enumerate(row) if parse_numeral(cell)}
    words = [cells[n] if n < len(cells) else "" for n in numeric]
    # Some columns, such as an id, have no unit. What is there must then look like one.
    units, given = ([cell for cell in row if cell.strip("-–")] for row in (words, cells))
    is_plain = len(units) == len(given) and all(map(_is_word, units))
    is_marked = any(unit.lower() in KNOWN_UNITS or _UNIT_MARK.search(unit) for unit in units)
    return (len(words) > 1 and all(map(_is_word, words))) or (is_plain and is_marked) or not given


def _is_word(cell: str) -> bool:
    """A row of readings that are all missing or censored has none."""
    return cell.casefold() not in EMPTY_CELLS and not _NO_UNIT.match(cell)


def _with_units(header: Record, units: list[str]) -> Record:
    """Keeps those that can be checked against an input's own."""
    names = [*header.cells]
    for index, (name, cell) in enumerate(zip(header.cells, units, strict=False)):
        unit = cell.strip("()[]")
        if name and unit.lower() in KNOWN_UNITS and not name_and_unit(name)[1]:
            names[index] = f"{name} ({unit})"
    return Record(header.line, names)


def _check_header(header: Record) -> None:
    for name, count in Counter(header.filled).items():
        if count > 1:
            raise InvalidInput(f"line {header.line}: the column `{name}` appears {count} times.")


def _check_widths(body: list[_Row], header: Record, separator: str) -> None:
    names = header.cells
    # Unnamed columns on the left are row labels, as pandas and R write them.
    unnamed = [n for n in range(names.index(header.filled[0]), len(names)) if not names[n]]
    for line, cells in body:
        if len(cells) != len(names) or (unnamed and any(cells[n] for n in unnamed)):
            _check_width(Record(line, cells), header, separator)


def _check_width(record: Record, header: Record, separator: str) -> None:
    names = header.cells
    if separator == SPACES and len(record.cells) < len(names) and record.is_data:
        raise InvalidInput(
            f"line {record.line}: {len(record.cells)} values for {len(names)} columns. "
            "Write NA for a missing value."
        )
    first_named = names.index(header.filled[0])
    for index, cell in enumerate(record.cells[first_named:], first_named):
        if cell and (index >= len(names) or (not names[index] and parse_numeral(cell))):
            hint = " With commas between cells, write decimals with a point." * (separator == ",")
            raise InvalidInput(
                f"line {record.line}: the value `{cell[:60]}` has no column name above it "
                f"on line {header.line}.{hint}"
            )
