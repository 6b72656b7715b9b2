"""Models in Python: NumPyro functions from installed packages, traced once into formulas."""
