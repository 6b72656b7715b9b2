"""Writes to the terminal. Text from users and servers is never taken for markup or escapes."""

import json
import math
import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, is_dataclass
from datetime import datetime
from typing import TextIO

from rich.console import Console
from rich.table import Table
from rich.text import Text

_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
# Wider than any table, since rich would otherwise cut digits off to fit the terminal.
_UNLIMITED_WIDTH = 1_000_000


def print_line(text: str = "") -> None:
    print(_printable(text, sys.stdout), flush=True)


def print_error(text: str) -> None:
    print("\n".join(_printable(line, sys.stderr) for line in text.split("\n")), file=sys.stderr)


def print_notes(notes: Iterable[str]) -> None:
    for note in notes:
        print_line(f"Note: {note}")


def print_json(document: Mapping[str, object], notes: Sequence[str] | None = None) -> None:
    """One strict JSON object. Notes go in it, and to standard error for whoever is watching."""
    if notes is not None:
        document = {**document, "notes": notes}
        for note in notes:
            print_error(f"Note: {note}")
    print(json.dumps(_plain(document), allow_nan=False), flush=True)


def print_table(
    headings: Sequence[str],
    rows: Iterable[Sequence[object]],
    *,
    text_columns: Sequence[str] = (),
    drop_empty: bool = False,
) -> None:
    """Numbers get ten significant digits and are aligned right; `text_columns` are aligned left."""
    if drop_empty:
        columns = [c for c in zip(headings, *rows, strict=True) if set(c[1:]) - {None, ""}]
        headings, *rows = zip(*columns, strict=True)
    table = Table(box=None, pad_edge=False)
    for heading in headings:
        table.add_column(_cell(heading), justify="left" if heading in text_columns else "right")
    for row in rows:
        table.add_row(*map(_cell, row))
    console = Console(width=_UNLIMITED_WIDTH)
    with console.capture() as captured:
        console.print(table)
    print("\n".join(line.rstrip() for line in captured.get().splitlines()), flush=True)


def _cell(value: object) -> Text:
    text = "" if value is None else f"{value:.10g}" if isinstance(value, float) else str(value)
    return Text(_printable(text, sys.stdout))


def _printable(text: str, stream: TextIO) -> str:
    visible = _CONTROLS.sub(lambda control: ascii(control[0])[1:-1], text)
    return visible.encode(stream.encoding, "backslashreplace").decode(stream.encoding)


def _plain(value: object) -> object:
    if is_dataclass(value) and not isinstance(value, type):
        return _plain(asdict(value))
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, datetime):
        return value.isoformat()
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return value
