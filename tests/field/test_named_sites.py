"""Candidates with names: they are shown, and stand for their inputs."""

import pytest

from nextpoint.report.overview import overview
from nextpoint_client import InvalidInput, write_sites
from nextpoint_client.columns import LONG
from nextpoint_client.results import to_point
from nextpoint_client.site_names import SiteNames
from nextpoint_client.spec_file import load_spec
from tests.loop import Loop

STATIONS = [
    {"Station": name, "canton": "VD", "Longitude": x, "Latitude": y}
    for name, x, y in [("Aigle", 6.924, 46.327), ("Bex", 7.001, 46.25), ("Nyon", 6.228, 46.401)]
]
SPEC = {
    "candidates": STATIONS,
    "field": {"response": "rain", "length": 30000, "sd": 1, "noise_sd": 0.1},
}


def test_a_name_settles_the_point_at_that_site():
    loop = Loop(SPEC)
    places = loop.points(count=3).tolist()
    names = [{(s["Longitude"], s["Latitude"]): s["Station"] for s in STATIONS}[*p] for p in places]
    assert overview(loop.draft.history, 1).pending_sites == names
    receipt = loop.tell(
        {"station": "BEX", "rain": 1}, {"Station": "Nyon", "latitude": None, "rain": 2}
    )
    assert receipt.settled == [names.index("Bex") + 1, names.index("Nyon") + 1]
    with pytest.raises(InvalidInput, match="row 1: no candidate has the Station 'Sion'"):
        loop.tell({"Station": "Sion", "rain": 1})


def test_a_point_has_its_name_and_can_be_told_back_with_it():
    loop = Loop(SPEC)
    (point,) = map(to_point, loop.ask().points)
    (site,) = (each for each in STATIONS if each["Longitude"] == point["longitude"])
    assert point["Station"] == site["Station"]
    assert loop.tell({**point, "rain": 1}).settled == [point["point"]]


def test_coordinates_count_where_a_row_has_both():
    loop = Loop(SPEC)
    loop.tell({"Station": "Bex", "longitude": 7.1, "latitude": 46.3, "rain": 1})
    assert loop.draft.history.observations[1]["inputs"] == {"longitude": 7.1, "latitude": 46.3}


def test_written_sites_have_their_names(tmp_path):
    points = [{"point": 1, "longitude": 7.001, "latitude": 46.25}]
    write_sites(tmp_path / "sites.csv", points, load_spec(SPEC))
    lines = (tmp_path / "sites.csv").read_text().splitlines()
    assert lines == ["point,Station,longitude,latitude,rain", "1,Bex,7.001,46.25,"]


def test_numbers_are_names_only_under_a_heading_that_says_so():
    rows = [{"ID": 6601 + n, "height": 400 + n, "longitude": n, "latitude": 0} for n in range(3)]
    names = SiteNames(load_spec(SPEC | {"candidates": rows}))
    assert names.at({"longitude": 1, "latitude": 0}) == {"ID": "6602"}
    assert names.at({"longitude": 9, "latitude": 0}) == {"ID": ""}


@pytest.mark.parametrize("separator", ",;")
def test_a_long_table_keeps_its_names(tmp_path, separator):
    lines = [f"S{n},{n + 7:05},VD,{n % 100 / 50},{n // 100 / 50}" for n in range(LONG + 1)]
    text = "\n".join(["station,ID,canton,longitude,latitude", *lines])
    (tmp_path / "sites.csv").write_text(text.replace(",", separator))
    spec = load_spec(SPEC | {"candidates": tmp_path / "sites.csv"})
    assert not spec.candidates
    place = {"longitude": 0.1, "latitude": 0.04}
    assert SiteNames(spec).at(place) == {"ID": "00212", "station": "S205"}
    loop = Loop(spec)
    loop.tell({"station": "s205", "rain": 1})
    assert loop.draft.history.observations[1]["inputs"] == place


def test_names_that_do_not_match_their_table_are_left_out():
    spec = load_spec(SPEC | {"candidates": {"longitude": [1, 2], "latitude": [3, 4]}})
    spec.candidate_columns.add(name="station", fault="text", names=["Bex"])
    assert SiteNames(spec).at({"longitude": 2, "latitude": 4}) == {}


def test_other_coordinates_must_be_declared():
    spec = SPEC | {"candidates": [{"x": 0, "y": 0}, {"x": 1, "y": 2}]}
    with pytest.raises(InvalidInput, match="which of x and y are the coordinates"):
        Loop(spec)
    assert Loop(spec | {"inputs": {"x": {}, "y": {}}}).points().shape == (1, 2)
