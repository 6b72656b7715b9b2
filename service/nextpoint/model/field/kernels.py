"""Covariance functions. Each maps settings to its own *places*, then compares places."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from nextpoint.arrays import Floats
from nextpoint_client.errors import InvalidInput

# Correlations stop falling at exp(-60): denormal numbers would slow BLAS a hundredfold.
_FAR = 60.0
_EQUATORIAL_RADIUS, _SQUARED_ECCENTRICITY = 6_378_137.0, 6.69437999014e-3


# From weights on a covariance matrix to the slopes of their weighted sum: [rows, coordinates].
Push = Callable[[Floats], Floats]


class Shape(NamedTuple):
    """A correlation as a function of s = (stretch · distance / length)²."""

    stretch: float
    # Overwrites s. Gives the correlation, and a part of its working that the slope needs.
    parts: Callable[[Floats], tuple[Floats, Floats]]
    # From those two: twice the derivative with respect to s.
    slope: Callable[[Floats, Floats], Floats]


def _decay(exponent: Floats) -> Floats:
    decay = np.negative(exponent)
    return np.exp(decay, out=decay)


def _near(squares: Floats, far: float = _FAR**2) -> Floats:
    return squares.clip(0.0, far, out=squares)


def _gaussian(squares: Floats) -> tuple[Floats, Floats]:
    return _decay(_near(squares, _FAR)), squares


def _matern12(squares: Floats) -> tuple[Floats, Floats]:
    distance = np.sqrt(_near(squares), out=squares)
    return _decay(distance), distance


def _matern32(squares: Floats) -> tuple[Floats, Floats]:
    decay, polynomial = _matern12(squares)
    polynomial += 1
    polynomial *= decay
    return polynomial, decay


def _matern52(squares: Floats) -> tuple[Floats, Floats]:
    linear = np.sqrt(_near(squares))
    decay = _decay(linear)
    linear += 1
    linear *= decay
    squares *= 1 / 3
    squares *= decay
    squares += linear
    return squares, linear


def _cusp_slope(correlation: Floats, distance: Floats) -> Floats:
    distance[distance == 0] = np.inf
    return np.negative(np.divide(correlation, distance, out=distance), out=distance)


def _times(factor: float, part: Floats) -> Floats:
    return np.multiply(part, factor, out=part)


SHAPES = {
    "squared_exponential": Shape(math.sqrt(0.5), _gaussian, lambda whole, _: -2 * whole),
    "matern12": Shape(1.0, _matern12, _cusp_slope),
    "matern32": Shape(math.sqrt(3), _matern32, lambda _, decay: _times(-1, decay)),
    "matern52": Shape(math.sqrt(5), _matern52, lambda _, rougher: _times(-1 / 3, rougher)),
}


def on_earth(longitude: Floats, latitude: Floats) -> Floats:
    """[points, 3], in metres from the centre of the WGS 84 ellipsoid.

    Every kernel is positive definite in the chords between these, which is not so for geodesics.
    """
    east, north = np.radians(longitude), np.radians(latitude)
    radius = _EQUATORIAL_RADIUS / np.sqrt(1 - _SQUARED_ECCENTRICITY * np.sin(north) ** 2)
    around, up = radius * np.cos(north), radius * (1 - _SQUARED_ECCENTRICITY) * np.sin(north)
    return np.array([around * np.cos(east), around * np.sin(east), up]).T


def _tangents_on_earth(longitude: Floats, latitude: Floats) -> Floats:
    """[2, 3, points]: how `on_earth` changes with each degree."""
    east, north = np.radians(longitude), np.radians(latitude)
    cos, sin, up, flat = np.cos(east), np.sin(east), np.sin(north), np.cos(north)
    squeeze = 1 - _SQUARED_ECCENTRICITY * up**2
    radius = math.radians(_EQUATORIAL_RADIUS) / np.sqrt(squeeze)
    eastward = np.array([-sin, cos, 0 * sin]) * (radius * flat)
    northward = np.array([-up * cos, -up * sin, flat]) * (radius / squeeze)
    return np.array([eastward, northward * (1 - _SQUARED_ECCENTRICITY)])


@dataclass(frozen=True, eq=False)
class Geometry:
    """Cartesian coordinates for the inputs."""

    # The inputs of the middle of the domain. Coordinates count from it, to keep their digits.
    centre: Floats
    # Which inputs are longitude and latitude.
    globe: tuple[int, int] | None
    # Which of the lengths belongs to each input.
    length_of_input: tuple[int, ...]

    def coordinates(self, settings: Floats) -> Floats:
        """Under longitude and latitude there is one more coordinate than inputs."""
        offsets = settings[:, : len(self.centre)] - self.centre
        if self.globe is None:
            return offsets
        east, north = self.globe
        chords = on_earth(settings[:, east], settings[:, north]) - self._middle
        offsets[:, east], offsets[:, north] = chords[:, 0], chords[:, 1]
        return np.concatenate([offsets, chords[:, 2:]], axis=1)

    def pulled_back(self, settings: Floats, slopes: Floats) -> Floats:
        """Turns slopes along the coordinates, which it overwrites, into those along the inputs."""
        if self.globe is None:
            return slopes
        east, north = self.globe
        tangents = _tangents_on_earth(settings[:, east], settings[:, north])
        slopes[:, [east, north]] = np.einsum("acn,nc->na", tangents, slopes[:, [east, north, -1]])
        return slopes[:, :-1]

    @cached_property
    def _middle(self) -> Floats:
        return on_earth(*self.centre[list(self.globe or ())])

    @property
    def length_of_coordinate(self) -> list[int]:
        return [*self.length_of_input, *(self.length_of_input[i] for i in (self.globe or ())[:1])]


@dataclass(frozen=True, eq=False)
class Stationary:
    shape: Shape
    geometry: Geometry
    lengths: Floats
    variance: float

    @cached_property
    def stretches(self) -> Floats:
        """From coordinates to places."""
        return self.shape.stretch / self.lengths[self.geometry.length_of_coordinate]

    def places(self, settings: Floats) -> Floats:
        return self.geometry.coordinates(settings) * self.stretches

    def variances(self, places: Floats) -> Floats:
        return np.full(len(places), self.variance)

    def between(self, places: Floats, others: Floats, times: Floats | float = 1.0) -> Floats:
        """`times` multiplies the covariance, or each of its columns."""
        covariance, _ = self.shape.parts(_squared_distances(places, others))
        covariance *= self.variance * times
        return covariance

    def sloped(
        self, places: Floats, others: Floats, times: Floats | float = 1.0
    ) -> tuple[Floats, Push]:
        """The same, with its slopes along `places`."""
        covariance, part = self.shape.parts(_squared_distances(places, others))
        steepness, factor = self.shape.slope(covariance, part), self.variance * times
        covariance *= factor

        def push(weights: Floats) -> Floats:
            ends = np.empty((1 + others.shape[1], len(others)))
            ends[0], ends[1:] = factor, others.T * factor
            sums = (steepness * weights).dot(ends.T)
            return places * sums[:, :1] - sums[:, 1:]

        return covariance, push


def _squared_distances(places: Floats, others: Floats) -> Floats:
    if len(others) < min(len(places), 4):
        # SciPy's inner loop runs over its second argument.
        return cdist(others, places, "sqeuclidean").T
    return cdist(places, others, "sqeuclidean")


@dataclass(frozen=True, eq=False)
class Tabulated:
    """A given matrix. Its places are its row numbers."""

    matrix: Floats
    # Multiplies the matrix.
    variance: float

    def places(self, settings: Floats) -> Floats:
        sites = settings[:, 0]
        if (unknown := (sites % 1 != 0) | (sites < 0) | (sites >= len(self.matrix))).any():
            raise InvalidInput(
                f"site is {sites[unknown][0]:g}, and must be a row of field.covariance: "
                f"a whole number from 0 to {len(self.matrix) - 1}"
            )
        return settings[:, :1]

    def variances(self, places: Floats) -> Floats:
        return self.variance * self.matrix.diagonal()[places[:, 0].astype(int)]

    def between(self, places: Floats, others: Floats, times: Floats | float = 1.0) -> Floats:
        rows, columns = places[:, 0].astype(int), others[:, 0].astype(int)
        if len(rows) > len(columns):
            return self.matrix[columns].take(rows, axis=1).T * (self.variance * times)
        return self.matrix[rows].take(columns, axis=1) * (self.variance * times)


Kernel = Stationary | Tabulated
