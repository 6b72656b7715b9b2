"""From a spec to a checked model: expressions, distributions, and their kernels."""
