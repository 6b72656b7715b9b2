"""Writes to the terminal. Text from users and servers is never taken for markup or escapes."""

import json
import math
import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import fields, is_dataclass
from datetime import datetime
from typing import Any, TextIO

import typer

_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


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
    columns = [*zip(headings, *rows, strict=True)]
    if drop_empty:
        columns = [column for column in columns if set(column[1:]) - {None, ""}]
    aligned = (_aligned(column, column[0] in text_columns) for column in columns)
    head, *body = ("  ".join(cells).rstrip() for cells in zip(*aligned, strict=True))
    typer.secho(head, bold=True)
    print("".join(f"{line}\n" for line in body), end="", flush=True)


def _aligned(column: Sequence[object], is_left: bool) -> list[str]:
    texts = [f"{v:.10g}" if isinstance(v, float) else "" if v is None else str(v) for v in column]
    widths = [*map(len, texts)]
    if not ((whole := "".join(texts)).isascii() and whole.isprintable()):
        from rich.cells import cell_len

        texts = [_printable(text, sys.stdout) for text in texts]
        widths = [*map(cell_len, texts)]
    widest = max(widths)
    pairs = zip(texts, (" " * (widest - width) for width in widths), strict=True)
    return [text + gap if is_left else gap + text for text, gap in pairs]


def _printable(text: str, stream: TextIO) -> str:
    visible = _CONTROLS.sub(lambda control: ascii(control[0])[1:-1], text)
    return visible.encode(stream.encoding, "backslashreplace").decode(stream.encoding)


def _plain(value: Any) -> object:
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, list | tuple):
        return [*map(_plain, value)]
    if is_dataclass(value):
        return {field.name: _plain(getattr(value, field.name)) for field in fields(value)}
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    return value.isoformat() if isinstance(value, datetime) else value
