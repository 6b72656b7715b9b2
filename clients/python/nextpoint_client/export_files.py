"""Reads and writes the files that carry a whole experiment."""

import gzip
import io
import os
import zlib
from pathlib import Path

from nextpoint_client.errors import InvalidInput, LimitExceeded
from nextpoint_client.text_files import FilePath

MAX_EXPORT_BYTES = 128 << 20
_GZIP_SIGNATURE = b"\x1f\x8b"


def read_export(path: FilePath) -> bytes:
    try:
        with Path(path).open("rb") as file:
            return _within_limit(file.read(MAX_EXPORT_BYTES + 1))
    except OSError as error:
        raise InvalidInput(f"Cannot read {path}: {error.strerror}.") from None


def write_export(path: FilePath, content: bytes) -> None:
    """To a new file that only the user can read."""
    try:
        with open(path, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            file.write(packed(content) if str(path).endswith(".gz") else content)
    except OSError as error:
        raise InvalidInput(f"Cannot write {path}: {error.strerror}.") from None


def packed(content: bytes) -> bytes:
    return content if content.startswith(_GZIP_SIGNATURE) else gzip.compress(content, 3, mtime=0)


def unpacked(content: bytes) -> bytes:
    if content.startswith(_GZIP_SIGNATURE):
        try:
            content = gzip.GzipFile(fileobj=io.BytesIO(content)).read(MAX_EXPORT_BYTES + 1)
        except (EOFError, OSError, zlib.error):
            raise InvalidInput("The export is compressed, and damaged or cut short.") from None
    return _within_limit(content)


def _within_limit(content: bytes) -> bytes:
    if len(content) > MAX_EXPORT_BYTES:
        raise LimitExceeded(
            f"An export may have {MAX_EXPORT_BYTES >> 20} MiB at most. Move a larger experiment "
            "with `nextpoint backup` and `nextpoint restore`."
        )
    return content
