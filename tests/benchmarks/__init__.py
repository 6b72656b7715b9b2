"""Times the product beside its peers. Run `python -m tests.benchmarks --help`."""
