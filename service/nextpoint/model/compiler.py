"""From a function to machine code, by way of the disk cache.

Code is stored under a digest of the program that JAX traced, and of all else that bears on
compiling it. A second entry leads there from the function's recipe, and so skips the tracing.
"""

import dataclasses
import hashlib
import logging
import os
import pickle
import platform
import re
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from types import FunctionType
from typing import Any

import jax
import jaxlib
import numpy as np
import scipy
from jax.experimental import serialize_executable

import nextpoint.model.jax_backend
from nextpoint.model import disk_cache
from nextpoint.model.backends import Dosed
from nextpoint.model.devices import Devices, devices

_SOURCE = Path(nextpoint.__file__).parent
_log = logging.getLogger(__name__)


def executable(
    function: Callable[..., Any], shapes: tuple[Any, ...], dtype: str, options: dict[str, Any]
) -> Callable[..., Any]:
    available = devices()
    setting = _setting(available), options
    recipe = _recipe_key(setting, function, shapes, dtype)
    link = recipe and disk_cache.load(recipe)
    if link and (compiled := _loaded(link.decode(), available)):
        return compiled

    array = partial(jax.ShapeDtypeStruct, dtype=dtype)
    arguments = [Dosed(*map(array, s)) if isinstance(s, Dosed) else array(s) for s in shapes]
    lowered = _lowered(function, arguments, available.host)
    if (device := available.choice_for(lowered)) is not available.host:
        lowered, options = _lowered(function, arguments, device), {}
    text = lowered.as_text()
    # JAX may pass arrays that a function closes over as further arguments, which the text omits.
    signature = text.partition("@main")[2].partition("\n")[0]
    is_whole = signature.count("%arg") == len(jax.tree.leaves(arguments))
    # Nor does it say which Python function a callback runs, and JAX cannot store that either.
    if not (is_whole or recipe) or re.search(r"python_\w+_callback", text):
        return lowered.compile(options)
    trees = str(lowered.in_tree), str(lowered.out_tree)
    key = _digest(setting, device.id, text, trees, is_whole or recipe)
    if not (compiled := _loaded(key, available)):
        compiled = lowered.compile(options)
        # JAX cannot serialise every program.
        with suppress(NotImplementedError, ValueError):
            code = serialize_executable.serialize(compiled)
            disk_cache.store(key, pickle.dumps((device is available.host, code)))
    # Lowering is what makes a library's routines, such as LAPACK's, known to the runtime.
    if recipe and "custom_call" not in text and _source_edition():
        disk_cache.store(recipe, key.encode())
    return compiled


def _lowered(function: Callable[..., Any], arguments: list[Any], device: Any) -> jax.stages.Lowered:
    with jax.default_device(device):
        # JAX keeps what it compiles for as long as the function lives, so it gets a copy.
        return jax.jit(partial(function), keep_unused=True).lower(*arguments)


def _loaded(key: str, available: Devices) -> Any:
    if (stored := disk_cache.load(key)) is None:
        return None
    try:
        on_host, (code, takes, gives) = pickle.loads(stored)
        device = available.host if on_host else available.accelerator
        return serialize_executable.deserialize_and_load(
            code, takes, gives, device.client, [device]
        )
    except Exception:
        _log.warning("a cached program did not load, and is compiled again", exc_info=True)
        return None


def _setting(available: Devices) -> object:
    """All that bears on compiling but the program."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    flags = sorted(
        item for item in os.environ.items() if item[0].startswith(("XLA", "JAX", "PJRT"))
    )
    kinds = [d and (d.device_kind, d.client.platform_version) for d in available[:2]]
    versions = [library.__version__ for library in (jax, jaxlib, np, scipy)]
    return _processor(), cores, flags, kinds, available.forced, versions, platform.python_version()


@cache
def _processor() -> list[str]:
    """Code is made for this very model of it, and a home folder may be shared by several."""
    with suppress(OSError):
        lines = Path("/proc/cpuinfo").read_text().partition("\n\n")[0].splitlines()
        return [line for line in lines if line.startswith(("model", "flags", "Features", "CPU"))]
    return [platform.node(), platform.processor()]


def _recipe_key(*recipe: object) -> str | None:
    with suppress(TypeError):
        if edition := _source_edition():
            return _digest(edition, _described(recipe))
    return None


def _source_edition() -> str | None:
    """None once a file has changed under this process, which may be running either text."""
    files = [(str(path), path.stat()) for path in sorted(_SOURCE.rglob("*.py"))]
    if any(status.st_ctime_ns >= nextpoint.IMPORTED_NS for _, status in files):
        return None
    return _digest([(name, s.st_size, s.st_mtime_ns, s.st_ctime_ns) for name, s in files])


def _described(value: Any) -> object:
    """The same in every process. Raises TypeError for what names and data do not pin down."""
    if value is None or isinstance(value, str | int | float):
        return repr(value)
    if isinstance(value, partial):
        return "partial", _described((value.func, value.args, value.keywords))
    if isinstance(value, tuple | list):
        return type(value).__qualname__, list(map(_described, value))
    if isinstance(value, frozenset):
        return "set", sorted(map(_described, value), key=repr)
    if isinstance(value, dict):
        return "dict", _described(list(value.items()))
    source: Any = value if isinstance(value, FunctionType) else type(value)
    name = f"{source.__module__}.{source.__qualname__}"
    if name.startswith("nextpoint.") and "<" not in name:
        fields = () if source is value else dataclasses.fields(value)
        return name, [_described(getattr(value, field.name)) for field in fields]
    raise TypeError(name)


def _digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()
