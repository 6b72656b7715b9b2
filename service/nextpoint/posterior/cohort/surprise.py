"""Finds a cohort's readings that the model did not expect."""

from dataclasses import replace

import numpy as np

from nextpoint.arrays import Floats
from nextpoint.model.cohort.cohort import Cohort
from nextpoint.model.cohort.panel import CHAINS, Panel
from nextpoint.model.densities import Kind
from nextpoint.posterior.cohort.draws import Draws, fresh_effects, joined
from nextpoint.posterior.particles import Particles
from nextpoint.posterior.surprise import surprising_rows

# Among fewer readings than this, one wild value can inflate the noise enough to hide in it.
_FEW_READINGS = 50
_RARE = 0.003


def surprising_readings(
    cohort: Cohort, panel: Panel, prior: Particles, draws: Draws
) -> tuple[int, ...]:
    """Each is compared with its own subject's fit, and with what a new subject would give, since a
    subject with few readings can bend to any of them."""
    rng, fresh = np.random.default_rng(0), fresh_effects(cohort)
    below, ends = _as_bounds(cohort, panel), np.cumsum([len(data.rows) for data in panel.subjects])
    views = [(draws.population, draws.effects), (draws.population, fresh[None])]
    views += [(prior, fresh[None])] * (len(panel.readings) < _FEW_READINGS)
    found = set()
    for population, effects in views:
        for subject in _suspects(cohort, below, panel, population, effects, rng):
            data, own = panel.subjects[subject], effects[subject % len(effects)]
            particles = joined(cohort, population, data.covariates, own)
            rows = surprising_rows(particles, data, 0, len(data.rows), rng)
            found.update(panel.readings[ends[subject] - len(data.rows) + rows].tolist())
    return tuple(sorted(found))


def _as_bounds(cohort: Cohort, panel: Panel) -> Panel:
    """One whose likelihoods are the probabilities of at most each value."""
    count, subjects = panel.kinds.shape[1], []
    for data in panel.subjects:
        kinds = np.where(data.rows[:, -count:] == Kind.MISSING, Kind.MISSING, Kind.AT_MOST)
        subjects.append(replace(data, rows=np.hstack([data.rows[:, :-count], kinds])))
    return Panel(cohort, subjects, panel.readings)


def _suspects(
    cohort: Cohort,
    below: Panel,
    panel: Panel,
    population: Particles,
    effects: Floats,
    rng: np.random.Generator,
) -> list[int]:
    """The subjects that deserve a closer look, by one pass over everyone's readings."""
    chosen = population.pick(CHAINS, rng)
    theta, own = population.theta[:, chosen], effects[..., chosen].swapaxes(0, 1).astype(float)
    values = cohort.hierarchy.individual_values(cohort.flat.constants, panel.covariates, theta, own)
    values = np.broadcast_to(values, (len(values), len(panel.subjects), CHAINS))
    # A draw that fails makes its subject a suspect.
    chances = np.exp(below.shapes(theta, list(values))[2]).mean(axis=-1)
    low, high = ~(chances > _RARE), ~(chances < 1 - _RARE)
    odd = np.choose(panel.kinds.astype(int), [False, low | high, low, high])
    return sorted(set(panel.owners[odd.any(axis=1)].tolist()))
