"""Finds a cohort's readings that the model did not expect."""

import numpy as np

from nextpoint.model.cohort.cohort import Cohort
from nextpoint.model.cohort.panel import Panel
from nextpoint.posterior.cohort.draws import Draws, fresh_effects, joined
from nextpoint.posterior.particles import Particles
from nextpoint.posterior.surprise import surprising_rows

# Among fewer readings than this, one wild value can inflate the noise enough to hide in it.
_FEW_READINGS = 50


def surprising_readings(
    cohort: Cohort, panel: Panel, prior: Particles, draws: Draws
) -> tuple[int, ...]:
    """Each is compared with its own subject's fit, and with what a new subject would give, since a
    subject with few readings can bend to any of them."""
    rng, fresh = np.random.default_rng(0), fresh_effects(cohort)
    populations = [draws.population] + [prior] * (len(panel.readings) < _FEW_READINGS)
    found, start = set(), 0
    for data, own in zip(panel.subjects, draws.effects, strict=True):
        for population, effects in ((draws.population, own), *((p, fresh) for p in populations)):
            particles = joined(cohort, population, data.covariates, effects)
            rows = surprising_rows(particles, data, 0, len(data.rows), rng)
            found.update(panel.readings[start + rows].tolist())
        start += len(data.rows)
    return tuple(sorted(found))
