"""The file that `export` writes: a header, a line of JSON for each link, and a last line."""

import json
import re
from collections.abc import Iterator
from datetime import datetime
from typing import Any, NamedTuple, TypedDict

from nextpoint.history.chain import Link
from nextpoint.history.shapes import check_shape
from nextpoint.model.messages import about
from nextpoint_client.errors import InvalidInput
from nextpoint_client.export_files import unpacked

FORMAT, FORMAT_VERSION = "nextpoint-history", 1


class _Header(TypedDict):
    format: str
    format_version: int
    id: str


class _Line(TypedDict):
    revision: int
    time: str
    actor: str
    version: str
    events: list[dict[str, Any]]
    hash: str


class Transcript(NamedTuple):
    id: str
    links: list[Link]


def header_line(experiment_id: str) -> bytes:
    return _line(_Header(format=FORMAT, format_version=FORMAT_VERSION, id=experiment_id))


def link_line(link: Link) -> bytes:
    return _line({key: getattr(link, key) for key in _Line.__annotations__})


def last_line(head: str) -> bytes:
    """Shows that the file was not cut short."""
    return _line({"end": head})


def read_transcript(content: bytes) -> Transcript:
    """Checks the form of the lines, and neither their hashes nor their events."""
    lines = _lines(unpacked(content))
    experiment_id = _id_in(next(lines, ("", ""))[1])
    links: list[Link] = []
    for label, text in lines:
        with about(label):
            value = _parsed(text)
            if links and value == {"end": links[-1].hash}:
                break
            if isinstance(value, dict) and "end" in value:
                raise InvalidInput("it is not the end of the lines before it; some are missing")
            links.append(_link(value))
    else:
        raise InvalidInput("the export has no last line, so it was cut short")
    if extra := next(lines, None):
        raise InvalidInput(f"{extra[0]}: it comes after the export's last line")
    return Transcript(experiment_id, links)


def _line(value: object) -> bytes:
    return json.dumps(value, separators=(",", ":")).encode() + b"\n"


def _lines(content: bytes) -> Iterator[tuple[str, str]]:
    """Those that are not blank, each with its label."""
    try:
        # PowerShell's `>` writes UTF-16.
        text = content.decode(json.detect_encoding(content))
    except UnicodeDecodeError:
        raise InvalidInput("the export is not text in UTF-8 or UTF-16") from None
    number, start = 1, 0
    for line in re.finditer(r"\S[^\r\n]*", text):
        number, start = number + text.count("\n", start, line.start()), line.start()
        yield f"line {number}", line[0]


def _id_in(text: str) -> str:
    try:
        header = _parsed(text)
    except InvalidInput:
        header = None
    if not isinstance(header, dict) or header.get("format") != FORMAT:
        raise InvalidInput("this is not a file that `nextpoint export` wrote")
    if header.get("format_version") != FORMAT_VERSION:
        raise InvalidInput(f"this nextpoint reads only version {FORMAT_VERSION} of the format")
    with about("line 1"):
        check_shape(header, _Header)
        if not re.fullmatch(r"[0-9a-f]{1,32}", header["id"]):
            raise InvalidInput("id: it must be up to 32 hexadecimal digits")
    return str(header["id"])


def _parsed(text: str) -> Any:
    try:
        value = json.loads(text, object_pairs_hook=_object)
        json.dumps(value, ensure_ascii=False).encode()
        return value
    except UnicodeEncodeError:
        raise InvalidInput("it has text that is not valid Unicode") from None
    except (RecursionError, ValueError):
        raise InvalidInput("it is not a whole line of JSON") from None


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(found := dict(pairs)) < len(pairs):
        raise InvalidInput("it has a key twice in one object")
    return found


def _link(line: Any) -> Link:
    check_shape(line, _Line)
    try:
        created = datetime.fromisoformat(line["time"]).timestamp()
        link = Link(created=created, **{key: line[key] for key in line if key != "time"})
        if created > 0 and link.time == line["time"]:
            return link
    except (OverflowError, ValueError):
        pass
    raise InvalidInput("time: it must be written as 2027-01-04T09:30:00.000000+00:00")
