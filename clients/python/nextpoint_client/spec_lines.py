"""Adds the file and the line to a refusal that names a key of an experiment file."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from nextpoint_client.errors import Error, Infeasible, InvalidInput, LimitExceeded

_KEY = re.compile(r"(\w+(?:\.[^\s.:\[]+|\[\d+\])*): ")
_STEP = re.compile(r"\[(\d+)\]|([^.\[]+)")


@contextmanager
def pointing_at(source: object) -> Iterator[None]:
    """Leaves a refusal as it is unless `source` is the path of a file that has the key."""
    try:
        yield
    except (InvalidInput, Infeasible, LimitExceeded) as refusal:
        if isinstance(source, str | os.PathLike):
            from nextpoint_client.documents import MAX_TEXT_BYTES
            from nextpoint_client.text_files import read_text

            with suppress(Error):
                line = line_of(read_text(source, MAX_TEXT_BYTES), str(refusal))
                if line:
                    refusal.args = (f"{source}, line {line}: {refusal}",)
        raise


def line_of(text: str, refusal: str) -> int | None:
    """The line of as much of the refusal's key as the text has."""
    from ruamel.yaml import YAML
    from ruamel.yaml.error import YAMLError

    if not (key := _KEY.match(refusal)):
        return None
    try:
        node = YAML(typ="base", pure=True).compose(text.expandtabs(1).replace("\xa0", " "))
    except (YAMLError, RecursionError):
        return None
    line = None
    for index, name in _STEP.findall(key[1]):
        if not (entry := _entry(node, index, name)):
            break
        line, node = entry[0].start_mark.line + 1, entry[1]
    return line


def _entry(node: Any, index: str, name: str) -> tuple[Any, Any] | None:
    """Where an entry starts, and its value. Of a key that is given twice, the later."""
    kind = getattr(node, "id", None)
    if kind == "mapping":
        return next((pair for pair in reversed(node.value) if pair[0].value == name), None)
    if kind == "sequence":
        for position, item in enumerate(node.value):
            # A dose goes by its name, or by its number from 1.
            label = _entry(item, "", "name")
            if index == str(position) or name == (label[1].value if label else str(position + 1)):
                return item, item
    return None
