"""Whole experiments against a real server, judged by the oracles.

Each has a quick form, and where it has a full form that one carries the marker `study`.
"""
