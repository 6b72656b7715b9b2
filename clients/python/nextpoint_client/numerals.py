"""Reads numbers as they are written in tables: with decimal commas, grouped digits or a bound."""

import re
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import NamedTuple

# What a cell with no value may say, in lower case.
EMPTY_CELLS = frozenset(("", "na", "n/a", "#n/a", "."))
_SIGNS = str.maketrans({"−": "-", "–": "-", "≤": "<=", "≥": ">="})
_TO_ASCII = _SIGNS | str.maketrans("０１２３４５６７８９．－＜＞", "0123456789.-<>")
_TO_ONES = str.maketrans("23456789", "11111111")
_PARTS = re.compile(r"([<>]=?)?\s*[-+]?([0-9.,][0-9.,'’\s]*)([eE][-+]?[0-9]+)?")
_BLANK_GROUPS = re.compile(r"[0-9]{1,3}(['’\s][0-9]{3})+([.,][0-9]*)?")
_DIGITS = {
    ".": re.compile(r"([0-9]+|[1-9][0-9]{0,2}(,[0-9]{3})+)(\.[0-9]*)?|\.[0-9]+"),
    ",": re.compile(r"([0-9]+|[1-9][0-9]{0,2}(\.[0-9]{3})+)(,[0-9]+)?|,[0-9]+"),
}


class Numeral(NamedTuple):
    """A written number, whose decimal mark may not be known yet."""

    bound: str
    digits: str
    # The decimal marks under which it is a number. Both, for `12` and for `1,234`.
    marks: str

    @property
    def is_ambiguous(self) -> bool:
        """Whether its value depends on the decimal mark."""
        return len(self.marks) == 2 and not self.digits.isdigit()


def parse_numeral(text: str) -> Numeral | None:
    """The number in a cell, or None if the cell holds something else."""
    parts = _PARTS.fullmatch(text if text.isascii() else text.translate(_TO_ASCII))
    if parts is None:
        return None
    bound, digits, exponent = parts.groups("")
    is_grouped = _BLANK_GROUPS.fullmatch(digits)
    if is_grouped:
        digits = re.sub(r"['’\s]", "", digits)
    marks = "".join(mark for mark, pattern in _DIGITS.items() if pattern.fullmatch(digits))
    if exponent and len(marks) == 2:
        # Nobody groups the digits of 1,234E+03.
        marks = "".join(mark for mark in marks if mark in digits) or marks
    return Numeral(bound, digits, marks) if marks else None


def spelled(text: str, mark: str) -> str:
    """The plain spelling of a cell that holds a numeral, given the decimal mark."""
    text = text if text.isascii() else text.translate(_TO_ASCII).replace("’", "")
    ungrouped = text.replace("," if mark == "." else ".", "").replace("'", "")
    return "".join(ungrouped.replace(",", ".").split())


def shapes_of(cells: Sequence[str]) -> list[str]:
    """The cells with ones for nearly all digits but a leading zero, which 0.123 needs.

    Cells of one shape are read alike, and a long column has few shapes.
    """
    # A table's line ends have all become \n, so no cell has a \r.
    joined = "\r".join(cells).translate(_TO_ONES).replace("10", "11").replace("10", "11")
    return joined.split("\r") if cells else []


class Habits:
    """What the unambiguous numbers of a column or a table show about its writer."""

    def __init__(self, numerals: Iterable[Numeral]) -> None:
        self._clear = [numeral for numeral in numerals if len(numeral.marks) == 1]

    @cached_property
    def decimal_marks(self) -> set[str]:
        """The decimal marks in use."""
        return {numeral.marks for numeral in self._clear}

    @cached_property
    def group_marks(self) -> set[str]:
        """The marks that are seen to separate thousands."""
        return {m for n in self._clear for m in ".," if m != n.marks and m in n.digits}


def decimal_mark(numeral: Numeral, column: Habits, table: Habits, separator: str) -> str | None:
    """The decimal mark to read a number with, or None if it could be either.

    `1,234` is read as a thousand only where the table is seen to group digits that way.
    """
    if not numeral.is_ambiguous:
        return numeral.marks[0]
    written, other = (",", ".") if "," in numeral.digits else (".", ",")
    marks = column.decimal_marks or table.decimal_marks
    if marks == {written}:
        return written
    if marks == {other} and written in table.group_marks:
        return other
    # Spreadsheets separate by semicolons in just the places where 1.234 is a thousand.
    if not marks and written == "." and separator != ";":
        return written
    return None
