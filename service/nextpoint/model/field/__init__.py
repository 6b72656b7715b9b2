"""Gaussian-process fields: kernels, trends and Karhunen–Loève expansions."""
