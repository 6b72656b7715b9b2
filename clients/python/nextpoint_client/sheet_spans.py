"""How far a sheet of an .xlsx file reaches, before it is loaded.

Loading takes 32 bytes for each cell between the first and the last, so one stray value far away
would cost gigabytes.
"""

import re
import zipfile
from xml.etree import ElementTree

_PLACE = rb"([A-Z]{1,3})([0-9]{1,9})"
_DECLARED = re.compile(rb'dimension ref="\w+:' + _PLACE)
# A cell that has only a format closes itself, and is not loaded.
_FILLED = re.compile(rb'[<:]c r="' + _PLACE + rb'"[^<>/]*><(?!/)')
_HEAD_BYTES = 4096


def spans_more_than(most: int, book: zipfile.ZipFile, sheet: str) -> bool:
    """False too for another kind of workbook, or one that is not laid out as usual."""
    try:
        with book.open(_part_of(book, sheet)) as part:
            head = part.read(_HEAD_BYTES)
            declared = _DECLARED.search(head)
            if declared and _column(declared[1]) * int(declared[2]) <= most:
                return False
            letters, rows = {b"A"}, 0
            for cell in _FILLED.finditer(head + part.read()):
                letters.add(cell[1])
                rows = max(rows, int(cell[2]))
    except (LookupError, ElementTree.ParseError):
        return False
    return max(map(_column, letters)) * rows > most


def _part_of(book: zipfile.ZipFile, sheet: str) -> str:
    links = ElementTree.fromstring(book.read("xl/_rels/workbook.xml.rels"))
    targets = {link.get("Id"): link.get("Target", "") for link in links}
    ids = {
        entry.get("name"): value
        for entry in ElementTree.fromstring(book.read("xl/workbook.xml")).iterfind(".//{*}sheet")
        for key, value in entry.items()
        if key.endswith("}id")
    }
    return "xl/" + targets[ids[sheet]].removeprefix("/xl/")


def _column(letters: bytes) -> int:
    """A is 1, and AA is 27."""
    return sum((letter - 64) * 26**power for power, letter in enumerate(reversed(letters)))
