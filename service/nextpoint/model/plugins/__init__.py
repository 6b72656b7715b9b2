"""Models in Python: NumPyro functions from installed packages, traced once into formulas."""

# A function has to be traced in double precision, which this switches on.
import nextpoint.model.jax_backend  # noqa: F401
