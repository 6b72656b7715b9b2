"""From a spec to a checked model: expressions, distributions, and their compiled kernels."""

import jax

# Likelihoods of precise readings and information matrices both need double precision.
jax.config.update("jax_enable_x64", True)
# Kernels take microseconds and are awaited at once, so a hand-over between threads is pure cost.
jax.config.update("jax_cpu_enable_async_dispatch", False)
