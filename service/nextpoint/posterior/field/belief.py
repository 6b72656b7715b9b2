"""The posterior of a field as a function of its readings, resumed where that is possible."""

import dataclasses
import hashlib
import io
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from nextpoint.arrays import quietly
from nextpoint.cores import on_cores
from nextpoint.model.data import Readings
from nextpoint.model.field.field import Field
from nextpoint.posterior.field.defaults import Priors, scale_priors, trend_prior
from nextpoint.posterior.field.learning import Learned, learn
from nextpoint.posterior.field.observed import Observed, observe
from nextpoint.posterior.field.process import Process, TrendPrior
from nextpoint.posterior.field.representation import Fitted, check_count, refit
from nextpoint.posterior.field.surprise import surprising_rows
from nextpoint.posterior.field.thinning import EVEN, REPRESENTATIVES

# Beyond this many readings, the scales are learned again when the readings have grown by 5%.
_ALWAYS_LEARNED, _GROWTH = 200, 1.05
# (readings at most, draws): many readings leave the scales little doubt, and cost much each.
_DRAWS = ((512, REPRESENTATIVES), (2048, 8), (4096, 4))
# Fits of more readings than this are worth sharing between cores.
_SHARED = 256

Weighted = list[tuple[float, Process]]


@dataclass(frozen=True, eq=False)
class FieldBelief:
    field: Field
    observed: Observed
    priors: Priors
    learned: Learned
    # How many of the readings as told `learned` rests on, and a digest of them.
    learned_from: int
    fingerprint: bytes
    # For each representative draw that has been needed: its fit, perhaps of earlier readings.
    _fits: dict[int, Fitted] = dataclasses.field(default_factory=dict)

    @property
    def scale_known(self) -> bool:
        return self.priors.scale_known

    @cached_property
    def trend_prior(self) -> TrendPrior:
        return trend_prior(self.field, self.observed, self.priors)

    def processes(self, count: int = 4) -> Weighted:
        """The posterior under each of at most `count` draws of the scales, with its weight."""
        affordable = next((n for most, n in _DRAWS if len(self.observed.values) <= most), 1)
        count = min(count, affordable, len(self.learned.representatives))
        even = min(count, EVEN)
        weights = self.learned.shares.tolist() if count == REPRESENTATIVES else [1 / even] * even
        draws = [draw for draw, weight in enumerate(weights) if weight]
        if len(self.observed.values) > _SHARED:
            on_cores(self.fitted, draws)
        return [
            (weights[draw], Process.of(self.fitted(draw).fit, self.trend_prior, keeps=not draw))
            for draw in draws
        ]

    @quietly
    def fitted(self, draw: int) -> Fitted:
        fitted = self._fits.get(draw)
        if fitted is None or fitted.observed is not self.observed:
            scales = self.learned.representatives[draw]
            self._fits[draw] = fitted = refit(self.field, scales, self.observed, fitted)
        return fitted

    @cached_property
    @quietly
    def surprises(self) -> tuple[int, ...]:
        """Rows of the readings as told."""
        ((_, process),) = self.processes(1)
        return tuple(surprising_rows(process, self.observed).tolist())


@quietly
def believe(
    field: Field, readings: Readings, earlier: FieldBelief | None, seed: int
) -> FieldBelief:
    """The same belief whether or not `earlier` is given; it only saves work.

    Raises `Unexplained` if the model calls a reading impossible.
    """
    saved = (earlier.fingerprint, earlier.learned) if earlier else None
    belief = _unfitted(field, readings, saved, seed)
    if earlier and earlier.learned is belief.learned:
        if all(map(np.array_equal, belief.observed, earlier.observed)):
            return earlier
        belief._fits.update(earlier._fits)
    belief.fitted(0)
    return belief


def _unfitted(
    field: Field, readings: Readings, saved: tuple[bytes, Learned] | None, seed: int
) -> FieldBelief:
    settings, told = readings.settings, readings.values[:, 0]
    observed = observe(field, settings, told)
    check_count(field, observed)
    learns = not all(scale.known for scale in field.scales)
    count = _learning_point(readings.batch_ends) if learns else 0
    known = observed if count == len(told) else observe(field, settings[:count], told[:count])
    priors = scale_priors(field, known)
    fingerprint = hashlib.sha256(settings[:count].tobytes() + told[:count].tobytes()).digest()
    learned = saved[1] if saved and saved[0] == fingerprint else learn(field, known, priors, seed)
    return FieldBelief(field, observed, priors, learned, count, fingerprint)


def _learning_point(batch_ends: Sequence[int]) -> int:
    """The end of the first batch to pass the latest milestone."""
    count = batch_ends[-1] if batch_ends else 0
    if count <= _ALWAYS_LEARNED:
        return count
    milestone = _ALWAYS_LEARNED * _GROWTH ** int(math.log(count / _ALWAYS_LEARNED, _GROWTH))
    return next(end for end in batch_ends if end >= min(milestone, count))


def to_snapshot(belief: FieldBelief) -> bytes:
    """The learned scales as plain arrays. Factors are far larger, and quick to make again."""
    buffer = io.BytesIO()
    fingerprint = np.frombuffer(belief.fingerprint, np.uint8)
    np.savez(buffer, fingerprint=fingerprint, **belief.learned._asdict())
    return buffer.getvalue()


@quietly
def from_snapshot(snapshot: bytes, field: Field, readings: Readings, seed: int) -> FieldBelief:
    """The belief for these readings. A snapshot that rests on others is not used."""
    with np.load(io.BytesIO(snapshot), allow_pickle=False) as saved:
        arrays = [saved[name] for name in Learned._fields]
        learned = Learned(*(array if array.ndim else array.item() for array in arrays))
        return _unfitted(field, readings, (saved["fingerprint"].tobytes(), learned), seed)
