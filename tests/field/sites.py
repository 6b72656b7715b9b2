"""Specs and shapes that the tests of sites share."""

import itertools

import numpy as np
import pyproj

WGS84 = pyproj.Geod(ellps="WGS84")


def field(inputs=None, length=0.3, **keys):
    """`keys` are those of the design, or at the top level where that has such a key."""
    top = {k: keys.pop(k) for k in ("candidates", "region", "forbidden", "existing") if k in keys}
    model = {"response": "z", "kernel": "matern32", "length": length, "sd": 1, "noise_sd": 0.1}
    return {"inputs": inputs or square(), "field": model, "design": keys, **top}


def square(**keys):
    return {name: {"min": 0, "max": 1, **keys} for name in "xy"}


def globe(**keys):
    return {"lon": {"longitude": True, **keys}, "lat": {"latitude": True}}


def ring(west, south, east, north):
    return [[west, south], [east, south], [east, north], [west, north], [west, south]]


def polygon(*rings):
    return {"type": "Polygon", "coordinates": list(rings)}


def rows(points, names="xy"):
    return [dict(zip(names, point, strict=True)) for point in points]


def metres(one, other):
    return WGS84.inv(*one, *other)[2]


def least(points, distance):
    return min(itertools.starmap(distance, itertools.combinations(points, 2)), default=np.inf)


def covariance(points, others, length=0.3):
    """That of `field`, written out."""
    scaled = 3**0.5 * np.linalg.norm(np.array(points)[:, None] - others, axis=2) / length
    return (1 + scaled) * np.exp(-scaled)


def kriged(places, sites, values):
    across = covariance(places, sites)
    weights = np.linalg.solve(covariance(sites, sites) + 0.01 * np.eye(len(sites)), across.T).T
    return weights @ values, np.sqrt(1 - (weights * across).sum(axis=1))
