"""Covariance functions. Each maps settings to its own *places*, then compares places."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from nextpoint.arrays import Floats
from nextpoint_client.errors import InvalidInput

# Correlations stop falling at exp(-60): denormal numbers would slow BLAS a hundredfold.
_FAR = 60.0
_EQUATORIAL_RADIUS, _SQUARED_ECCENTRICITY = 6_378_137.0, 6.69437999014e-3


class Shape(NamedTuple):
    """A correlation as a function of s = (stretch · distance / length)², which it overwrites."""

    stretch: float
    correlation: Callable[[Floats], Floats]
    # Twice the derivative with respect to s.
    slope: Callable[[Floats], Floats]


def _decay(exponent: Floats) -> Floats:
    return np.exp(np.negative(exponent, out=exponent), out=exponent)


def _gaussian(squares: Floats) -> Floats:
    return _decay(np.minimum(squares, _FAR, out=squares))


def _near(squares: Floats) -> Floats:
    return np.minimum(squares, _FAR**2, out=squares)


def _matern12(squares: Floats) -> Floats:
    return _decay(np.sqrt(_near(squares), out=squares))


def _matern32(squares: Floats) -> Floats:
    distance = np.sqrt(_near(squares), out=squares)
    polynomial = distance + 1
    polynomial *= _decay(distance)
    return polynomial


def _matern52(squares: Floats) -> Floats:
    distance = np.sqrt(_near(squares))
    squares *= 1 / 3
    squares += distance
    squares += 1
    squares *= _decay(distance)
    return squares


def _cusp_slope(squares: Floats) -> Floats:
    distance = np.sqrt(_near(squares))
    return -1 / np.where(distance > 0, distance, np.inf) * _decay(distance)


SHAPES = {
    "squared_exponential": Shape(math.sqrt(0.5), _gaussian, lambda s: -2 * _gaussian(s)),
    "matern12": Shape(1.0, _matern12, _cusp_slope),
    "matern32": Shape(math.sqrt(3), _matern32, lambda s: -_matern12(s)),
    "matern52": Shape(math.sqrt(5), _matern52, lambda s: _matern32(s) / -3),
}


def on_earth(longitude: Floats, latitude: Floats) -> Floats:
    """[points, 3], in metres from the centre of the WGS 84 ellipsoid.

    Every kernel is positive definite in the chords between these, which is not so for geodesics.
    """
    east, north = np.radians(longitude), np.radians(latitude)
    radius = _EQUATORIAL_RADIUS / np.sqrt(1 - _SQUARED_ECCENTRICITY * np.sin(north) ** 2)
    around, up = radius * np.cos(north), radius * (1 - _SQUARED_ECCENTRICITY) * np.sin(north)
    return np.column_stack([around * np.cos(east), around * np.sin(east), up])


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
        pair = list(self.globe)
        chords = on_earth(*settings[:, pair].T) - on_earth(*self.centre[pair])
        offsets[:, pair] = chords[:, :2]
        return np.column_stack([offsets, chords[:, 2]])

    @property
    def length_of_coordinate(self) -> list[int]:
        return [*self.length_of_input, *(self.length_of_input[i] for i in (self.globe or ())[:1])]


@dataclass(frozen=True, eq=False)
class Stationary:
    shape: Shape
    geometry: Geometry
    lengths: Floats
    variance: float

    def places(self, settings: Floats) -> Floats:
        stretch = self.shape.stretch / self.lengths[self.geometry.length_of_coordinate]
        return self.geometry.coordinates(settings) * stretch

    def variances(self, places: Floats) -> Floats:
        return np.full(len(places), self.variance)

    def between(self, places: Floats, others: Floats) -> Floats:
        covariance = self.shape.correlation(_squared_distances(places, others))
        covariance *= self.variance
        return covariance

    def steepness(self, places: Floats, others: Floats) -> Floats:
        """Times (place − other), this is the covariance's gradient with respect to the place."""
        return self.variance * self.shape.slope(_squared_distances(places, others))


def _squared_distances(places: Floats, others: Floats) -> Floats:
    if len(others) == 1:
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

    def between(self, places: Floats, others: Floats) -> Floats:
        return self.variance * self.matrix[places.astype(int), others[:, 0].astype(int)]

    def steepness(self, places: Floats, others: Floats) -> Floats:
        return np.zeros((len(places), len(others)))


Kernel = Stationary | Tabulated
