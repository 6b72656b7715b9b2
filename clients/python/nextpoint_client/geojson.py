"""Reads areas and points from GeoJSON, and writes points as it."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from nextpoint_client.errors import InvalidInput
from nextpoint_client.tables import to_row
from nextpoint_client.v1.spec_pb2 import Numbers, Polygon, Row, Spec
from nextpoint_client.values import as_number, describe, unwrap, wrong_type

# The inputs of a field that names a region and none of its own.
DEFAULT_PLANE = ("longitude", "latitude")
_COLLECTIONS = {"FeatureCollection": "features", "GeometryCollection": "geometries"}
# The test for a dict is far quicker than that for any mapping.
_MAPPING, _PLAIN = dict | Mapping, str | int | float


class Shapes(NamedTuple):
    polygons: list[Polygon]
    # Each has its feature's properties, and its coordinates under the names of two inputs.
    points: list[Row]


def plane_of(spec: Spec) -> Sequence[str]:
    """The inputs that a first and a second coordinate stand for; fewer if there are not two."""
    if not spec.inputs:
        return ("site",) if spec.field.covariance else DEFAULT_PLANE
    marked = [e.name for key in DEFAULT_PLANE for e in spec.inputs if getattr(e, key)]
    return (marked or [entry.name for entry in spec.inputs if not entry.clock])[:2]


def is_json(text: str) -> bool:
    return text.lstrip("\ufeff \t\r\n").startswith(("{", "[")) or '"coordinates":' in text[:2000]


def parse_json(text: str) -> object:
    try:
        return json.loads(text.lstrip("\ufeff").replace("\xa0", " "))
    except (ValueError, RecursionError) as error:
        raise InvalidInput(f"it is not valid GeoJSON ({error}).") from None


def shapes_in(document: object, plane: Sequence[str]) -> Shapes:
    """`document` may also be an object with a `__geo_interface__`, such as a shapely one."""
    shapes = Shapes([], [])
    for kind, coordinates, properties in _geometries(document, {}, 0):
        parts = _list(coordinates) if kind.startswith("Multi") else [coordinates]
        for part in parts:
            if kind.endswith("Polygon"):
                rings = ([n for at in _list(ring) for n in _position(at)] for ring in _list(part))
                shapes.polygons.append(Polygon(rings=[Numbers(values=ring) for ring in rings]))
            elif len(plane) < 2:
                raise InvalidInput("a GeoJSON point needs two inputs, such as x and y.")
            else:
                cells = {**properties, **dict(zip(plane, _position(part), strict=True))}
                shapes.points.append(to_row(cells, f"Point {len(shapes.points) + 1}"))
    return shapes


def points_in(document: object, plane: Sequence[str]) -> list[Row]:
    polygons, points = shapes_in(document, plane)
    if polygons:
        raise InvalidInput("expected GeoJSON points, got a polygon.")
    return points


def feature_collection(rows: Iterable[Mapping[str, object]], spec: Spec) -> dict[str, object]:
    """A point for each row, with the whole row as its properties."""
    first, second = plane_of(spec)
    on_globe = not spec.inputs or any(entry.longitude for entry in spec.inputs)
    features = []
    for row in rows:
        x, y = as_number(row[first], first), row[second]
        x = (x + 180) % 360 - 180 if on_globe and abs(x) > 180 else x
        geometry = {"type": "Point", "coordinates": [x, y]}
        features.append({"type": "Feature", "geometry": geometry, "properties": dict(row)})
    return {"type": "FeatureCollection", "features": features}


def _geometries(
    node: Any, properties: Mapping[str, object], depth: int
) -> Iterator[tuple[str, object, Mapping[str, object]]]:
    node = getattr(node, "__geo_interface__", node)
    if depth > 10 or not isinstance(node, _MAPPING) or not isinstance(node.get("type"), str):
        raise InvalidInput(f"expected GeoJSON, which has a `type`, got {describe(node)}.")
    if (kind := node["type"]) in _COLLECTIONS:
        for member in _list(node.get(_COLLECTIONS[kind])):
            yield from _geometries(member, properties, depth + 1)
    elif kind == "Feature":
        given = node.get("properties")
        cells = given.items() if isinstance(given, _MAPPING) else ()
        plain = {key: cell for key, cell in cells if isinstance(cell, _PLAIN)}
        yield from _geometries(node.get("geometry"), plain, depth + 1)
    elif kind.removeprefix("Multi") in ("Polygon", "Point"):
        yield kind, node.get("coordinates"), properties
    else:
        raise InvalidInput(f"expected polygons or points, got a {describe(kind)}.")


def _list(value: object) -> Sequence[object]:
    if not isinstance(value, list) and not isinstance(value := unwrap(value), list | tuple):
        raise wrong_type("the GeoJSON is not nested as its type needs", "a list", value)
    return value


def _position(value: object) -> list[float]:
    """A height, if there is one, is dropped."""
    if not 2 <= len(position := _list(value)) <= 4:
        raise InvalidInput(f"a position needs two coordinates, and one has {len(position)}.")
    try:
        # In an experiment file, numbers arrive as the text that was written.
        return [
            float(n) if isinstance(n, (float, str)) else as_number(n, "a position")
            for n in position[:2]
        ]
    except ValueError:
        raise InvalidInput(f"the position {position[:2]} is not two numbers.") from None
