"""Whole studies on simulated truths."""
