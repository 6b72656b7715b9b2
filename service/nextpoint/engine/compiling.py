"""Process-wide settings for numerical work, and compiling ahead of need."""

from collections.abc import Sequence
from functools import cache

import numpy as np
import threadpoolctl

from nextpoint.model.model import Model


@cache
def configure() -> None:
    """Called once by each program that computes."""
    # Matrices here are tiny, and BLAS threads that spin between calls starve everything else.
    threadpoolctl.threadpool_limits(1, user_api="blas")
    # Once it has freed a block this large, glibc keeps smaller ones for the next array, instead of
    # returning them to the kernel and faulting their pages in again. See mallopt(3).
    np.empty(4_000_000)


def compile_ahead(model: Model, targets: Sequence[str] = ()) -> None:
    """Compiles all that the loop can need but NUTS, so that no later reply waits for it."""
    model.kernels.compile()
    for name in model.kernels.exposure_slopes.keys() & targets:
        model.kernels.exposure_slopes[name].compile()
