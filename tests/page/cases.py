"""Experiments that the tests of the page share."""

import math


def concentration(t, ke=0.13, ka=1.2, volume=18):
    return 400 * ka / (volume * (ka - ke)) * (math.exp(-ke * t) - math.exp(-ka * t))


def cohort(name="", unit=""):
    """Each subject has a level of its own, so that the posterior is normal."""
    return {
        "name": name,
        "inputs": {"x": {"min": 1, "max": 2, "unit": unit}},
        "parameters": {"mu": "normal(0, 2)"},
        "individual": {"level": "normal(mu, 1)"},
        "responses": {"y": "normal(level * x, 0.5)"},
    }
