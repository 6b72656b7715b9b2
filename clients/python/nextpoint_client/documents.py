"""Parses YAML 1.2 or JSON into dicts, lists and scalars, within limits.

Numbers stay as the text that was written, and every key is text. The schema then decides what
each one is, so that `name: 007` and a parameter called `null` mean what they say.
"""

import json
from collections.abc import Iterator
from typing import Any

from ruamel.yaml import YAML, events
from ruamel.yaml.error import MarkedYAMLError, YAMLError

from nextpoint_client.errors import InvalidInput, LimitExceeded

MAX_TEXT_BYTES = 1 << 20
MAX_DEPTH = 20
# The YAML parser reads about this many in a second.
MAX_YAML_VALUES = 50_000

# Stands for the value of a key that was given twice; the reader that knows its path refuses it.
DUPLICATE = object()

_WORDS = {
    **dict.fromkeys(["", "~", "null", "Null", "NULL"]),
    **dict.fromkeys(["true", "True", "TRUE"], True),
    **dict.fromkeys(["false", "False", "FALSE"], False),
}
_CORE_TAGS = {f"tag:yaml.org,2002:{kind}" for kind in ("str", "int", "float", "map", "seq")}
_TOO_DEEP = f"The experiment is nested more than {MAX_DEPTH} levels deep."


def parse_document(text: str) -> object:
    """The one document in the text."""
    if len(text) > MAX_TEXT_BYTES:
        raise LimitExceeded(f"The experiment's text is over {MAX_TEXT_BYTES >> 20} MiB.")
    # Text that was copied from a web page has no-break spaces where YAML needs plain ones.
    text = text.removeprefix("\ufeff").replace("\xa0", " ")
    try:
        # The YAML parser is a hundred times slower, and refuses JSON that is indented with tabs.
        return json.loads(text, object_pairs_hook=_mapping, parse_int=str, parse_float=str)
    except RecursionError:
        raise LimitExceeded(_TOO_DEEP) from None
    except json.JSONDecodeError:
        return _parse_yaml(text)


def _mapping(pairs: list[tuple[str, object]]) -> dict[str, object]:
    mapping: dict[str, object] = {}
    for key, value in pairs:
        mapping[key] = DUPLICATE if key in mapping else value
    return mapping


def _parse_yaml(text: str) -> object:
    try:
        documents = _YamlReader(YAML(typ="base", pure=True).parse(text)).documents()
    except MarkedYAMLError as error:
        raise InvalidInput(_describe(error, text)) from None
    except (YAMLError, AssertionError, ValueError, OverflowError) as error:
        # The parser asserts on an unknown %YAML version, and lets a bad \U escape through.
        raise InvalidInput(f"Not valid YAML: {str(error).splitlines()[0]}.") from None
    if len(documents) > 1:
        raise InvalidInput("The text holds several YAML documents; an experiment is one.")
    return documents[0] if documents else None


def _describe(error: MarkedYAMLError, text: str) -> str:
    mark = error.problem_mark or error.context_mark
    message = f"Not valid YAML at line {mark.line + 1}, column {mark.column + 1}: {error.problem}"
    if error.context_mark and error.context_mark.line != mark.line:
        message += f" ({error.context} from line {error.context_mark.line + 1})"
    if text[mark.index : mark.index + 1] == "\t":
        return f"{message}. Use spaces, not tabs."
    return f"{message}."


class _YamlReader:
    """Builds values from parser events, so that a limit stops the parser where it is passed."""

    def __init__(self, stream: Iterator[Any]) -> None:
        self._stream = stream
        self._anchors: dict[str, tuple[object, int]] = {}
        self._size = 0

    def documents(self) -> list[object]:
        values = [self._value(e, 0) for e in self._stream if isinstance(e, events.NodeEvent)]
        return [value for value in values if value is not None]

    def _value(self, event: Any, depth: int) -> object:
        if depth > MAX_DEPTH:
            raise LimitExceeded(_TOO_DEEP)
        if isinstance(event, events.AliasEvent):
            return self._alias(event)
        if event.tag is not None and event.tag not in _CORE_TAGS:
            raise _refusal(event, f"the tag {event.tag} is not allowed")
        size_before = self._size
        value: object
        if isinstance(event, events.ScalarEvent):
            is_plain = event.style is None and event.tag is None
            value = _WORDS.get(event.value, event.value) if is_plain else event.value
            # Long text weighs more, or aliases of one scalar could fill the memory.
            self._size += len(event.value) // 16
        elif isinstance(event, events.SequenceStartEvent):
            value = [self._value(item, depth + 1) for item in self._children()]
        else:
            value = self._entries(depth + 1)
        self._grow(1)
        if event.anchor:
            self._anchors[event.anchor] = (value, self._size - size_before)
        return value

    def _children(self) -> Iterator[Any]:
        while not isinstance(event := next(self._stream), events.CollectionEndEvent):
            yield event

    def _entries(self, depth: int) -> dict[str, object]:
        merged: dict[str, object] = {}
        pairs = []
        for key in self._children():
            if not isinstance(key, events.ScalarEvent):
                raise _refusal(key, "a key must be a name")
            value = self._value(next(self._stream), depth)
            sources = value if isinstance(value, list) else [value]
            if key.value == "<<" and all(isinstance(source, dict) for source in sources):
                for source in reversed(sources):
                    merged.update(source)
            else:
                pairs.append((key.value, value))
        return merged | _mapping(pairs)

    def _alias(self, event: Any) -> object:
        if event.anchor not in self._anchors:
            raise _refusal(event, f"the alias *{event.anchor} has no complete anchor before it")
        value, size = self._anchors[event.anchor]
        self._grow(size)
        return value

    def _grow(self, size: int) -> None:
        self._size += size
        if self._size > MAX_YAML_VALUES:
            raise LimitExceeded(
                f"The YAML holds over {MAX_YAML_VALUES:,} values once its aliases are expanded. "
                "Put a long table in a file of its own, or write the experiment as JSON."
            )


def _refusal(event: Any, cause: str) -> InvalidInput:
    return InvalidInput(f"Line {event.start_mark.line + 1}: {cause}.")
