"""The one place that chooses between the processor and an accelerator."""

import math
import os
from typing import Any, NamedTuple

import jax

from nextpoint_client.errors import InvalidInput

# A launch and two copies cost about as much as a processor's few million operations, and one
# byte across the bus as a few. These leave a wide margin for slow double precision.
LEAST_OPERATIONS = 1e9
LEAST_OPERATIONS_A_BYTE = 100.0


class Devices(NamedTuple):
    host: Any
    # None where there is none, or the user will not have it used.
    accelerator: Any
    forced: bool

    def choice_for(self, lowered: jax.stages.Lowered) -> Any:
        """It rests on the program alone, so that answers do not vary with the load."""
        if self.accelerator is None:
            return self.host
        return self.accelerator if self.forced or _is_heavy(lowered) else self.host


def devices() -> Devices:
    wish = os.environ.get("NEXTPOINT_DEVICE") or "auto"
    if wish not in ("auto", "cpu", "accelerator"):
        raise InvalidInput(f"NEXTPOINT_DEVICE is {wish!r}; it may be auto, cpu or accelerator")
    accelerator = None if wish == "cpu" else found_accelerator()
    if wish == "accelerator" and accelerator is None:
        raise InvalidInput("NEXTPOINT_DEVICE is accelerator, but JAX finds none")
    return Devices(jax.devices("cpu")[0], accelerator, wish == "accelerator")


def found_accelerator() -> Any:
    return next((device for device in jax.devices() if device.platform != "cpu"), None)


def _is_heavy(lowered: jax.stages.Lowered) -> bool:
    """XLA counts the body of a loop once, so a long chain of small steps is rightly light."""
    costs = lowered.cost_analysis() or {}
    operations = costs.get("flops", 0.0) + costs.get("transcendentals", 0.0)
    arrays = jax.tree.leaves((lowered.args_info, lowered.out_info))
    moved = sum(math.prod(array.shape) * array.dtype.itemsize for array in arrays)
    return bool(operations >= max(LEAST_OPERATIONS, LEAST_OPERATIONS_A_BYTE * moved))
