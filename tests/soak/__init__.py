"""Many experiments and clients on one server: `python -m tests.soak`."""
