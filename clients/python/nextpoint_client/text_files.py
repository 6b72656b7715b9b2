"""Opens the files that users name, as text."""

import os
import re
from pathlib import Path

from nextpoint_client.errors import InvalidInput, LimitExceeded

FilePath = str | os.PathLike[str]

# Many instruments write plain text and call it .xls, so the name says nothing.
_WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_WITH_SHEET = re.compile(r"(.*\.(?:xls[xmb]?|ods))#(.+)", re.IGNORECASE)


def read_text(path: FilePath, max_bytes: int) -> str:
    try:
        with Path(file_and_sheet(path)[0]).open("rb") as file:
            return text_of(file.read(max_bytes + 1), path, max_bytes)
    except OSError as error:
        raise InvalidInput(f"Cannot read {path}: {error.strerror}.") from None


def text_of(content: bytes, name: FilePath, max_bytes: int) -> str:
    """From UTF-8, UTF-16 or Windows-1252. A workbook's sheet comes with tabs between its cells."""
    if len(content) > max_bytes:
        raise LimitExceeded(f"{name} is larger than the limit of {max_bytes >> 20} MiB.")
    if content.startswith(_WORKBOOK_SIGNATURES):
        from nextpoint_client.workbooks import sheet_text

        return sheet_text(content, *file_and_sheet(name), max_bytes)
    from charset_normalizer import from_bytes

    # The default threshold rejects text that is dense in symbols, as formulas are.
    matches = from_bytes(content, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=10)
    # Its own ranking can prefer the Windows-1252 reading of short, valid UTF-8.
    match = max(matches, key=lambda reading: reading.multi_byte_usage, default=None)
    if match is None or "\0" in (text := str(match)):
        raise InvalidInput(f"{name} is neither text nor a workbook. Save it as CSV, in UTF-8.")
    return text


def file_and_sheet(path: FilePath) -> tuple[str, str]:
    parts = _WITH_SHEET.fullmatch(str(path))
    return (parts[1], parts[2]) if parts else (str(path), "")
