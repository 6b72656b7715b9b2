"""Experiment files, from their text to a checked problem. A file that one names follows a NUL."""

import json

from nextpoint.engine.build import build_problem
from nextpoint.examples import EXAMPLES
from nextpoint_client.spec_file import parse_spec_files
from nextpoint_client.v1 import spec_pb2
from tests.loop import line

_FIELD = "inputs: {x: {min: 0, max: 9}, y: {min: 0, max: 9}}\nfield: {response: z}\n"
_SQUARE = {"type": "Polygon", "coordinates": [[[0, 0], [9, 0], [9, 9], [0, 9], [0, 0]]]}
_SITE = {"type": "Feature", "geometry": {"type": "Point", "coordinates": [1, 2]}, "properties": {}}
SEEDS = [
    *(path.read_bytes() for path in EXAMPLES.values()),
    json.dumps(line(budget=4)).encode(),
    b"inputs: {x: &a {min: 0, max: 1}, y: {<<: *a, grid: 3}}\nfield: {response: z}",
    f"{_FIELD}candidates: a.csv\0x,y,w\n1,2,3\n4,5,6\n".encode(),
    f"{_FIELD}region: a.geojson\0{json.dumps(_SQUARE)}".encode(),
    f"{_FIELD}existing: a.geojson\0{json.dumps(_SITE)}".encode(),
    b"inputs: {site: {}}\nfield: {response: z, covariance: a.csv}\x001,0.5\n0.5,1\n",
]
WORDS = [
    *{
        f"{field.name}: "
        for message in spec_pb2.DESCRIPTOR.message_types_by_name.values()
        for field in message.fields
    },
    *("1e308", "-1", "1e-320", ".inf", "nan", "4294967295", "true", "[]", "{}", "\n  "),
]


def attempt(data):
    text, _, named = data.partition(b"\0")
    build_problem(parse_spec_files("e.yaml", {"e.yaml": text, "a.csv": named, "a.geojson": named}))
