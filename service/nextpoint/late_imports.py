"""Makes it safe for any thread to be the first that needs a library.

Python locks each module by itself. Two threads that enter SciPy or JAX by different submodules can
therefore meet in a cycle, and one of them gets an ImportError. No public hook runs before a
module's lock is taken, so this wraps the one function that every first import goes through.
"""

import threading
from functools import cache
from importlib import _bootstrap
from typing import Any

from nextpoint.stopwatch import paused


@cache
def import_one_at_a_time() -> None:
    """For a process that is ours alone. The time that an import takes is not counted as work."""
    lock, load = threading.RLock(), vars(_bootstrap)["_find_and_load"]

    def load_alone(*arguments: Any) -> Any:
        with paused(), lock:
            return load(*arguments)

    vars(_bootstrap)["_find_and_load"] = load_alone
