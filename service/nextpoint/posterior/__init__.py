"""The posterior as weighted particles: tempered SMC, with NUTS where particles would fail."""
