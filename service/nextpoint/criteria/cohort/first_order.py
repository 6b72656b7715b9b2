"""The first-order Fisher information of one subject about the population.

Linearised in the subject's standard effects, and in units of each reading's own sd, the readings
are normal with mean slopes J and covariance V = I + AᵀA. Their information is

    J V⁻¹ Jᵀ + ½ tr(V⁻¹ Vᵢ V⁻¹ Vⱼ),   Vᵢ = AᵢᵀA + AᵀAᵢ + diag(2 dᵢ),

where Aᵢ is the slope of A along parameter i and dᵢ that of the log sd. The second term covers only
the `varied` parameters. No matrix of readings by readings is formed, so the work is linear in them.
"""

import math
from typing import NamedTuple

import numpy as np

from nextpoint.arrays import Floats, Indices


class Layout(NamedTuple):
    """A *table* is [draws, points, readings of a point, J + A + each Aᵢ + each dᵢ]."""

    parameters: int
    effects: int
    varied: Indices

    @property
    def noise_start(self) -> int:
        return self.parameters + self.effects * (1 + len(self.varied))

    def split(self, table: Floats) -> tuple[Floats, Floats, Floats, Floats]:
        first, second, third = self.parameters, self.parameters + self.effects, self.noise_start
        moved = table[..., second:third].reshape(*table.shape[:-1], len(self.varied), self.effects)
        return table[..., :first], table[..., first:second], moved, table[..., third:]


class Sampled:
    """A subject with some readings."""

    def __init__(self, layout: Layout, table: Floats) -> None:
        self._layout = layout
        draws, points, width, rows = table.shape
        mean, effect, moved, noise = layout.split(table.reshape(draws, points * width, rows))
        sizes, axes = np.linalg.eigh(effect.mT @ effect)
        root = np.sqrt(1 + np.maximum(sizes, 0))[:, None]
        # C = (I + AAᵀ)⁻¹, the covariance of the effects given the readings.
        self.covariance = (axes / root**2) @ axes.mT
        self._gain = effect @ self.covariance
        # V^(−½) = I − Aᵀ halfway.
        self._halfway = ((axes / (root * (1 + root))) @ axes.mT @ effect.mT)[:, None]
        self._mean, self._effect, self._noise = mean, effect, 2 * noise.mT
        self._moved = moved.swapaxes(1, 2)
        self._crossed = self._gain.mT[:, None] @ self._moved
        self._noise_gain = self._noise[..., None] * self._gain[:, None]
        self._white_effect = self._whitened(effect[:, None])

    def _whitened(self, columns: Floats) -> Floats:
        return columns - self._effect[:, None] @ (self._halfway @ columns)

    def information(self) -> Floats:
        """[draws, parameters, parameters]"""
        mean = self._whitened(self._mean[:, None])[:, 0]
        moved, noise = self._whitened(self._moved), self._noise
        explained = self._white_effect.mT @ self._white_effect
        mixed = _paired(self._moved - self._effect[:, None] @ self._crossed, self._noise_gain)
        leverages = np.vecdot(self._gain, self._effect)[:, None]
        spent = self._noise_gain.mT @ self._effect[:, None]
        variance = (
            _paired(moved @ explained, moved)
            + _paired(self._crossed, self._crossed.mT)
            + mixed
            + mixed.mT
            + ((noise * (1 - 2 * leverages)) @ noise.mT + _paired(spent, spent.mT)) / 2
        )
        total, varied = mean.mT @ mean, self._layout.varied
        total[:, varied[:, None], varied] += variance
        return total

    def increments(self, table: Floats, basis: Floats) -> Floats:
        """[draws, points, q, q]: what each point of the table would add, in the coordinates of
        `basis`. It is the information in that point's readings given the others."""
        layout, covariance = self._layout, self.covariance
        draws, points, width, _ = table.shape
        varied, effects = len(layout.varied), layout.effects
        effect, noise = layout.split(table)[1::2]
        # Each point's readings are made independent, with unit variance, given the others.
        spread = np.eye(width) + _times(effect, covariance) @ effect.mT
        if width == 1:
            whitener = spread**-0.5
            white, noise = table * whitener, (2 * noise / spread).mT[..., None]
        else:
            whitener = np.linalg.inv(np.linalg.cholesky(spread))
            white = whitener @ table
            noise = np.einsum("dnar,dnri,dnbr->dniab", whitener, 2 * noise, whitener)
        mean, effect, moved, _ = layout.split(white)
        mean = _times(mean - _times(effect, self._gain.mT @ self._mean), basis.mT)
        if not varied:
            return mean.mT @ mean

        # How the conditional mean moves with each parameter, as whitened weights on the others.
        weights = self._moved @ covariance[:, None] - self._effect[:, None] @ self._crossed.mT
        weights = self._whitened(weights - self._noise_gain).transpose(0, 2, 1, 3)
        weights = weights.reshape(draws, -1, varied * effects)
        weights = np.concatenate([weights, self._white_effect[:, 0]], axis=2)
        if weights.shape[1] > weights.shape[2]:
            weights = np.linalg.qr(weights, mode="r")
        others = weights.shape[1]
        by_effect = weights[..., :-effects].reshape(draws, others * varied, effects).mT
        shifts = _times(effect, by_effect).reshape(draws, points, width, others, varied)
        shifts += _times(moved, weights[..., -effects:].mT).mT

        # How the conditional covariance moves.
        half = self._noise_gain.mT @ self._gain[:, None] / 2 - self._crossed @ covariance[:, None]
        half = half.transpose(0, 2, 1, 3).reshape(draws, effects, varied * effects)
        pulled = _times(effect, half).reshape(moved.shape) + _times(moved, covariance)
        stretch = np.einsum("dnaik,dnbk->dniab", pulled, effect)
        stretch = (stretch + stretch.mT + noise).reshape(draws, points, varied, width * width)

        shifts = shifts.reshape(draws, points, width * others, varied)
        second = np.concatenate([shifts, stretch.mT / math.sqrt(2)], axis=2)
        factors = np.concatenate([mean, _times(second, basis.mT[:, layout.varied])], axis=2)
        return np.ascontiguousarray(factors.mT) @ factors


def _paired(first: Floats, second: Floats) -> Floats:
    """[draws, i, j]: the sum of the elementwise products of matrix i and matrix j."""
    shape = *first.shape[:2], first.shape[2] * first.shape[3]
    return first.reshape(shape) @ second.reshape(shape).mT


def _times(rows: Floats, matrix: Floats) -> Floats:
    """[draws, ..., k] by [draws, k, m], as one large product for each draw."""
    product = rows.reshape(len(rows), math.prod(rows.shape[1:-1]), rows.shape[-1]) @ matrix
    return product.reshape(*rows.shape[:-1], matrix.shape[-1])
