"""Tells a live experiment where and when to measure next."""

import time

# A source file that changed after this may not be the one that is running.
IMPORTED_NS = time.time_ns()
