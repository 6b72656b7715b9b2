"""The posterior as a function of the data: a fold over batches, resumed where that is possible."""

import hashlib
import io
from dataclasses import fields, replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from nextpoint.arrays import begins_with, quietly
from nextpoint.criteria.situation import Situation
from nextpoint.model.data import Data, data_of
from nextpoint.posterior.particles import PARTICLES, Particles, from_prior
from nextpoint.posterior.update import polished, update

if TYPE_CHECKING:
    from nextpoint.engine.formula import FormulaProblem


class Belief(NamedTuple):
    data: Data
    particles: Particles


@quietly
def believe(problem: "FormulaProblem", data: Data, earlier: Belief | None) -> Belief:
    """The same particles whether or not `earlier` is given; it only saves work.

    Raises `Unexplained` if the model calls the data impossible.
    """
    if earlier and _extends(data, earlier.data):
        particles, done = earlier.particles, len(earlier.data.batch_ends)
    else:
        rng = np.random.default_rng(problem.spec.seed)
        particles, done = from_prior(data.model, data.covariates, PARTICLES, rng), 0
    start = data.batch_ends[done - 1] if done else 0
    for end in data.batch_ends[done:]:
        particles, start = update(particles, data, start, end, problem.spec.seed), end
    return Belief(data, particles)


def _extends(data: Data, earlier: Data) -> bool:
    return (
        begins_with(data.batch_ends, earlier.batch_ends)
        and data.covariates.tobytes() == earlier.covariates.tobytes()
        and begins_with(data.rows, earlier.rows)
        and _gap_bytes(data) == _gap_bytes(earlier)
        and data.model.structure.dynamics == earlier.model.structure.dynamics
        and (not (dosing := earlier.dosing) or data.first(len(earlier.batch_ends)).dosing == dosing)
    )


def _gap_bytes(data: Data) -> bytes:
    return b"".join(gap.settings.tobytes() for gap in data.gaps)


def _fingerprint(data: Data) -> bytes:
    parts = data.covariates, data.rows, np.array(data.batch_ends)
    whole = b"".join(part.tobytes() for part in parts) + _gap_bytes(data) + data.dosing
    return hashlib.sha256(whole).digest()


def to_snapshot(belief: Belief) -> bytes:
    """Plain arrays, with a fingerprint of the data that they rest on."""
    arrays = {field.name: getattr(belief.particles, field.name) for field in fields(Particles)}
    buffer = io.BytesIO()
    np.savez(
        buffer,
        batches=len(belief.data.batch_ends),
        fingerprint=np.frombuffer(_fingerprint(belief.data), np.uint8),
        **arrays,
    )
    return buffer.getvalue()


def from_snapshot(snapshot: bytes, data: Data) -> Belief | None:
    """None unless the snapshot rests on the first batches of `data`."""
    with np.load(io.BytesIO(snapshot), allow_pickle=False) as saved:
        prefix = data.first(saved["batches"])
        if not prefix.batch_ends or saved["fingerprint"].tobytes() != _fingerprint(prefix):
            return None
        arrays = {
            field.name: saved[field.name] for field in fields(Particles) if field.name in saved
        }
    values = {name: array if array.ndim else array.item() for name, array in arrays.items()}
    values["surprises"] = tuple(arrays["surprises"].tolist())
    return Belief(prefix, Particles(**values))


@quietly
def for_reporting(situation: Situation, seed: int) -> Situation:
    """With as many effective draws as a report deserves."""
    if not situation.particles.richness:
        return situation
    data = data_of(situation.model, situation.readings, situation.pending)
    return replace(situation, particles=polished(situation.particles, data, seed))
