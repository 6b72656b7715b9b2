"""Differential equations and doses, for one subject."""
