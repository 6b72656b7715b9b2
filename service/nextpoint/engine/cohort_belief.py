"""A cohort's posterior, kept for as long as the data that it rests on stay as they are."""

import io
from dataclasses import fields, replace
from typing import Any, NamedTuple

import numpy as np

from nextpoint.arrays import quietly
from nextpoint.model.cohort.cohort import Cohort
from nextpoint.model.cohort.panel import Panel, data_by_subject, fingerprint
from nextpoint.model.data import Readings
from nextpoint.posterior.cohort.draws import Draws
from nextpoint.posterior.cohort.fit import fit, prior_draws
from nextpoint.posterior.cohort.surprise import surprising_readings
from nextpoint.posterior.particles import Particles


class Belief(NamedTuple):
    fingerprint: bytes
    draws: Draws


@quietly
def believe(cohort: Cohort, readings: Readings, seed: int, earlier: Belief | None) -> Belief:
    """Raises `Unexplained` if the model calls the data impossible."""
    subjects, positions = data_by_subject(cohort, readings)
    mark = fingerprint(subjects, positions)
    if earlier and earlier.fingerprint == mark:
        return earlier
    prior = prior_draws(cohort, seed)
    if not subjects:
        return Belief(mark, prior)
    panel = Panel(cohort, subjects, positions)
    draws = fit(cohort, panel, prior.population, seed)
    surprises = surprising_readings(cohort, panel, prior.population, draws)
    return Belief(mark, replace(draws, population=replace(draws.population, surprises=surprises)))


def to_snapshot(belief: Belief) -> bytes:
    parts = belief.draws, belief.draws.population
    arrays = {field.name: getattr(part, field.name) for part in parts for field in fields(part)}
    del arrays["population"]
    buffer = io.BytesIO()
    np.savez(buffer, fingerprint=np.frombuffer(belief.fingerprint, np.uint8), **arrays)
    return buffer.getvalue()


def from_snapshot(snapshot: bytes, cohort: Cohort, readings: Readings) -> Belief | None:
    """None unless the snapshot rests on these very data."""
    with np.load(io.BytesIO(snapshot), allow_pickle=False) as saved:
        values: dict[str, Any] = {n: a if a.ndim else a.item() for n, a in saved.items()}
    for name in ("surprises", "mode_shares"):
        values[name] = tuple(values[name].tolist())
    if (mark := values["fingerprint"].tobytes()) != fingerprint(*data_by_subject(cohort, readings)):
        return None
    values["population"] = Particles(**{f.name: values[f.name] for f in fields(Particles)})
    return Belief(mark, Draws(**{f.name: values[f.name] for f in fields(Draws)}))
