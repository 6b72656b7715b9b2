"""Process-wide settings for numerical work, and compiling ahead of need."""

import os
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import jax
import platformdirs
import threadpoolctl

from nextpoint.criteria.pairs import overlap_program
from nextpoint.model.model import Model

_CACHE_BYTES = 2**30


@cache
def configure() -> None:
    """Called once by each program that computes."""
    # Matrices here are tiny, and BLAS threads that spin between calls starve everything else.
    threadpoolctl.threadpool_limits(1, user_api="blas")
    folder = Path(os.environ.get("NEXTPOINT_CACHE") or platformdirs.user_cache_path("nextpoint"))
    try:
        # Whoever can write compiled code here can run it in this process.
        (private := folder / "compiled").mkdir(parents=True, exist_ok=True, mode=0o700)
        if os.name == "posix" and private.stat().st_uid != os.getuid():
            return
        private.chmod(0o700)
    except OSError:
        # A read-only home costs only the time to compile.
        return
    jax.config.update("jax_compilation_cache_dir", str(private))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
    jax.config.update("jax_persistent_cache_min_entry_size_bytes", -1)
    # JAX locks the folder against other processes only when it has a size to keep to.
    jax.config.update("jax_compilation_cache_max_size", _CACHE_BYTES)


def compile_ahead(model: Model, targets: Sequence[str] = ()) -> None:
    """Compiles all that the loop can need but NUTS, so that no later reply waits for it."""
    model.kernels.compile()
    for name in model.kernels.exposure_slopes.keys() & targets:
        model.kernels.exposure_slopes[name].compile()
    overlap_program(len(model.structure.responses)).compile()
