"""Load, compute, commit."""
