"""Areas, matrices and long tables in; sites out."""

import json

import numpy as np
import pytest
import shapely

from nextpoint_client import InvalidInput, write_sites
from nextpoint_client.columns import LONG, parse_matrix
from nextpoint_client.spec_file import load_spec, parse_spec
from tests.field.sites import field, globe, polygon, ring, rows
from tests.loop import Loop, problem_of

HOLED = polygon(ring(0, 0, 1, 1), ring(0.25, 0.25, 0.5, 0.5))
MATRIX = [[2.5, -0.5, 0], [-0.5, 1, 0.125], [0, 0.125, 1200.5]]


def feature(geometry, **properties):
    return {"type": "Feature", "geometry": geometry, "properties": properties}


def point(*coordinates):
    return {"type": "Point", "coordinates": coordinates}


def test_a_region_is_the_same_from_a_file_from_text_and_from_shapely(tmp_path):
    high = polygon(*([[x, y, 99] for x, y in each] for each in HOLED["coordinates"]))
    collection = {"type": "FeatureCollection", "features": [feature(high, name="Järvi")]}
    (tmp_path / "lake.geojson").write_text(json.dumps(collection), encoding="utf-8-sig")
    (tmp_path / "spec.json").write_text(json.dumps(field(region="lake.geojson")))
    expected = load_spec(field(region=HOLED))
    assert expected.region[0].rings[1].values[:4] == [0.25, 0.25, 0.5, 0.25]
    assert load_spec(tmp_path / "spec.json") == expected
    assert parse_spec(json.dumps(field(region=HOLED))) == expected
    assert load_spec(field(region=shapely.geometry.shape(HOLED))) == expected


@pytest.mark.parametrize("key", ["region", "forbidden", "existing", "candidates"])
def test_the_server_opens_no_file(key):
    with pytest.raises(InvalidInput, match=f"{key}: the server opens no files"):
        parse_spec(json.dumps(field(**{key: "sites.csv"})))


def test_geojson_points_are_longitude_first_whatever_the_order_of_the_inputs():
    members = [feature(point(24, 61), fee=3, tags=["a"]), feature(HOLED)]
    spec = field(forbidden={"type": "FeatureCollection", "features": members})
    del spec["inputs"]
    forbidden = load_spec(spec | {"inputs": dict(reversed(globe().items()))}).forbidden
    cells = {name: cell.number for name, cell in forbidden.sites[0].cells.items()}
    assert (cells, len(forbidden.areas)) == ({"lon": 24, "lat": 61, "fee": 3}, 1)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"region": point(0, 0)}, "region: expected polygons, got a point"),
        ({"region": {"type": "FeatureCollection", "features": []}}, "region: .* got none"),
        ({"region": {"type": "LineString", "coordinates": []}}, "region: .*'LineString'"),
        ({"region": {"type": "Polygon", "coordinates": ring(0, 0, 1, 1)}}, "region: .*nested"),
        ({"region": polygon([[0, 0], [1, float("nan")], [1, 1]])}, "region: .*finite corners"),
        ({"region": ring(0, 0, 1, 1)}, "region: expected GeoJSON"),
        ({"existing": HOLED}, "existing: expected GeoJSON points"),
        ({"over": []}, "design.over: the table has no rows"),
        ({"candidates": {"x": [0, 1], "y": [0]}}, "candidates: .*same number of values"),
        ({"length": {"x": 1}}, "field.length: .* one for each: x, y"),
    ],
)
def test_refusals(keys, message):
    with pytest.raises(InvalidInput, match=message):
        problem_of(field(**keys))


def test_lengths_by_name_follow_the_inputs():
    assert load_spec(field(length={"y": 2, "x": "log(3)"})).field.length == ["log(3)", "2"]


@pytest.mark.parametrize(
    "text",
    [
        "2.5,-0.5,0\n-0.5,1,0.125\n0,0.125,1200.5\n",
        "Covariances\n\n2,5;-0,5;0\r\n-0,5;1;0,125\r\n0;0,125;1200,5",
        "# by NumPy\n2.5e0 -5e-1  0\n-.5 1 .125\n0 .125 1200.5\n",
        ",0,1,2\n0,2.5,-0.5,0\n1,-0.5,1,0.125\n2,0,0.125,1200.5\n",
        "0,1,2\n2.5,-0.5,0\n-0.5,1,0.125\n0,0.125,1200.5\n",
        '"","V1","V2","V3"\n"1",2.5,-0.5,0\n"2",-0.5,1,0.125\n"3",0,0.125,1200.5\n',
        "a\tb\tc\na\t2.5\t-0.5\t0\nb\t-0.5\t1\t0.125\nc\t0\t0.125\t1200.5\n",
        "site,17,4,9\n17,2.5,-0.5,0\n4,-0.5,1,0.125\n9,0,0.125,1200.5\n",
        ",17,4,9\n17,2.5,-0.5,0\n4,-0.5,1,0.125\n9,0,0.125,1200.5\n",
    ],
)
def test_matrices_as_programs_write_them(text):
    assert parse_matrix(text) == MATRIX


@pytest.mark.parametrize("text", ["1,0,0\n0,1,0\n", "1,0\n0,NA\n", "1,0,0\n0,1,\n0,0,1\n", "a,b\n"])
def test_a_matrix_with_something_missing_is_refused(text):
    with pytest.raises(InvalidInput, match=r"line \d|no numbers"):
        parse_matrix(text)


@pytest.mark.parametrize(("separator", "mark"), [(",", "."), (";", ",")])
def test_a_long_table_travels_by_the_column_and_loses_nothing(tmp_path, separator, mark):
    table = np.random.default_rng(0).random((LONG + 1, 3))
    lines = [f"{x!r}|{y!r}|well {n}|{fee!r}" for n, (x, y, fee) in enumerate(table.tolist())]

    def spec(lines):
        text = "\n".join(["x|Y|name|fee", *lines, "|||"]).replace(".", mark)
        (tmp_path / "wells.csv").write_text(text.replace("|", separator))
        return load_spec(field(candidates=tmp_path / "wells.csv", cost="fee"))

    whole = spec(lines)
    assert not whole.candidates
    np.testing.assert_array_equal(problem_of(whole).space.table, table)
    with pytest.raises(InvalidInput, match="row 10002: fee is 'free', which is not a number"):
        problem_of(spec([*lines, "0|0|last|free"]))


def test_sites_go_out_as_a_sheet_to_fill_in_and_as_geojson(tmp_path):
    spec, sites = load_spec(field(globe())), rows([(180.25, 1 / 3, 7)], ["lon", "lat", "point"])
    write_sites(tmp_path / "sites.csv", sites, spec)
    assert (tmp_path / "sites.csv").read_text() == f"point,lon,lat,z\n7,180.25,{1 / 3},\n"
    write_sites(tmp_path / "sites.geojson", sites, spec)
    (written,) = json.loads((tmp_path / "sites.geojson").read_text())["features"]
    assert written["geometry"]["coordinates"] == [-179.75, 1 / 3]
    assert written["properties"] == {**sites[0], "z": None}
    with pytest.raises(InvalidInput, match="exists already"):
        write_sites(tmp_path / "sites.csv", sites, spec)


def test_a_regular_table_of_middling_length_travels_by_the_column(tmp_path):
    def loaded(last):
        lines = ["site,x,y", *(f"s{n},{n},{n % 7}" for n in range(2000)), last]
        (tmp_path / "sites.csv").write_text("\n".join(lines))
        spec = {"inputs": {"x": {}, "y": {}}, "candidates": tmp_path / "sites.csv"}
        return load_spec(spec | {"field": {"response": "z"}})

    site, x, _ = loaded("end,-1,0").candidate_columns
    assert (site.names[-1], x.values[-2:]) == ("end", [1999, -1])
    # Any other keeps its lines, for the refusal.
    with pytest.raises(InvalidInput, match="line 2002: x is 'nan'"):
        Loop(loaded("end,nan,0"))
