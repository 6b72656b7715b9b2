"""Slow, obvious evaluators that judge the product. They import nothing from it."""
