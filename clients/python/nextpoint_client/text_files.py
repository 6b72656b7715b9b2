"""Opens the text files that users name."""

import os
from pathlib import Path

from charset_normalizer import from_bytes

from nextpoint_client.errors import InvalidInput, LimitExceeded

FilePath = str | os.PathLike[str]


def read_text(path: FilePath, max_bytes: int) -> str:
    """The text of a file saved as UTF-8, UTF-16 or Windows-1252."""
    try:
        with Path(path).open("rb") as file:
            content = file.read(max_bytes + 1)
    except OSError as error:
        raise InvalidInput(f"Cannot read {path}: {error.strerror}.") from None
    if len(content) > max_bytes:
        raise LimitExceeded(f"{path} is larger than the limit of {max_bytes >> 20} MiB.")
    # The default threshold rejects text that is dense in symbols, as formulas are.
    matches = from_bytes(content, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=10)
    # Its own ranking can prefer the Windows-1252 reading of short, valid UTF-8.
    match = max(matches, key=lambda reading: reading.multi_byte_usage, default=None)
    if match is None or "\0" in str(match):
        raise InvalidInput(f"{path} is not a text file. Save a spreadsheet as CSV, in UTF-8.")
    return str(match)
