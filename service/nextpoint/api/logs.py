"""The server's log: one JSON object a line, with no tokens and no readings.

An exception's text or a library's message may quote either, so only where it arose is written.
"""

import json
import logging
import sys
import threading
import traceback
import warnings
from datetime import UTC, datetime
from typing import Any

from nextpoint.api.quotas import LOGGED_A_SECOND, Rate

_log = logging.getLogger(__name__)


class JsonLines(logging.Formatter):
    """Adds the keys of `extra={"fields": {...}}`."""

    def format(self, record: logging.LogRecord) -> str:
        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        line: dict[str, Any] = {"time": time, "level": record.levelname.lower()}
        if _is_ours(record):
            line |= {"message": record.getMessage(), **getattr(record, "fields", {})}
        else:
            line |= {"message": f"from {record.name}", "at": f"{record.pathname}:{record.lineno}"}
        if record.exc_info and record.exc_info[1]:
            line["exceptions"] = _causes(record.exc_info[1])
        return json.dumps(line)


def _is_ours(record: logging.LogRecord) -> bool:
    return record.name.partition(".")[0] == "nextpoint"


def _causes(error: BaseException | None) -> list[dict[str, Any]]:
    chain: list[BaseException] = []
    while error is not None and error not in chain:
        chain.append(error)
        error = error.__cause__ or error.__context__
    return [
        {
            "type": f"{type(cause).__module__}.{type(cause).__qualname__}",
            "frames": [
                f"{frame.f_code.co_filename}:{number} in {frame.f_code.co_name}"
                for frame, number in traceback.walk_tb(cause.__traceback__)
            ],
        }
        for cause in chain
    ]


def start_logging(level: str) -> None:
    """Sends all that Python would print on standard error through the one format."""
    handler = logging.StreamHandler()
    handler.setFormatter(JsonLines())
    from_libraries = Rate(LOGGED_A_SECOND)
    handler.addFilter(lambda record: _is_ours(record) or from_libraries.allows())
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.getLogger("nextpoint").setLevel(level.upper())
    warnings.showwarning = _log_warning
    threading.excepthook = sys.unraisablehook = _log_uncaught


def _log_warning(
    message: object, category: type, filename: str, lineno: int, file: Any = None, line: Any = None
) -> None:
    _log.warning(category.__name__, extra={"fields": {"at": f"{filename}:{lineno}"}})


def _log_uncaught(details: Any) -> None:
    _log.error("An exception was not caught", exc_info=details.exc_value)
