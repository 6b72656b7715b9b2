"""Each kind of file, saved in each way that people save it, gives what the clean one gives."""

import io
import re
from datetime import datetime, timedelta

import pytest
from xlsxwriter import Workbook

from nextpoint.engine.build import build_problem
from nextpoint.history.rows import read_batch, read_points
from nextpoint.history.state import History
from nextpoint_client import InvalidInput
from nextpoint_client.spec_file import load_spec
from nextpoint_client.tables import parse_rows, read_rows

CLOCK = {"min": 0, "max": 96, "unit": "h", "clock": True}
PATIENT = {
    "inputs": {"TIME": CLOCK | {"start": "2027-03-26 09:00", "time_zone": "Europe/London"}},
    "covariates": {"WT": 70},
    "parameters": {"k": "lognormal(log(0.1), 0.3)"},
    "odes": {"central": {"rate": "-k * central"}},
    "doses": [{"time": 0, "amount": 400, "into": "central"}],
    "responses": {"DV": "normal(central / WT, 0.2)"},
    "lloq": {"DV": 0.5},
}
RAIN = {"response": "rain", "length": 30000, "sd": 1, "noise_sd": 0.1, "trend": [1, "height"]}
UNITS = {"TIME": "h", "DV": "mg/L", "WT": "kg", "AMT": "mg", "height": "m"}
UNITS |= {"longitude": "°E", "latitude": "°N"}

TABLES = {
    "observations": [
        ["date", "DV", "WT"],
        [datetime(2027, 3, 26, 10, 30), 15.4, 84.5],
        [datetime(2027, 3, 27, 8, 5), "<0.5", None],
        [datetime(2027, 3, 28, 11, 0), None, 83],
        [datetime(2027, 3, 29, 14, 20), 1.125, 82.25],
    ],
    "nonmem": [
        ["ID", "TIME", "AMT", "EVID", "DV", "WT"],
        [1, 0, 420.5, 1, None, 84.5],
        [1, 1.5, None, 0, 15.4, 84.5],
        [1, 23.25, None, 0, "<0.5", 83],
    ],
    "design": [["TIME", "WT"], [0.25, 84.5], [6, None], [23.125, 60]],
    "candidates": [
        ["station", "longitude", "latitude", "height"],
        ["Château-d'Oex", 7.132, 46.475, 958],
        ["La Dôle", 6.099, 46.425, 1670],
        ["Sion", 7.331, 46.219, 482],
    ],
    "matrix": [[2.5, 0.125, -0.25], [0.125, 1, 0.5], [-0.25, 0.5, 1250.5]],
}


def text(rows, separator=",", mark=".", empty="", dates="%Y-%m-%d %H:%M", end="\n"):
    def spelled(cell):
        if isinstance(cell, datetime):
            return cell.strftime(dates)
        return empty if cell is None else str(cell).replace(".", mark)

    return "".join(separator.join(map(spelled, row)) + end for row in rows)


def workbook(rows):
    content = io.BytesIO()
    with Workbook(content, {"in_memory": True, "default_date_format": "dd/mm/yy hh:mm"}) as book:
        sheet = book.add_worksheet()
        for number, row in enumerate(rows):
            sheet.write_row(number, 0, row)
    return content.getvalue()


def cells(rows, change):
    return [[change(cell) for cell in row] for row in rows]


def named(rows, change):
    """A matrix has no names."""
    return cells(rows[:1], lambda c: change(c) if isinstance(c, str) else c) + rows[1:]


def with_units(rows, none=None):
    units = [[UNITS.get(name, none) for name in rows[0]]] * isinstance(rows[0][0], str)
    return rows[:1] + units + rows[1:]


def with_total(rows):
    return [*rows, ["Total", *[99.5] * (len(rows[0]) - 1)]]


def serial(cell):
    if not isinstance(cell, datetime):
        return cell
    return round((cell - datetime(1899, 12, 30)) / timedelta(days=1), 5)


def quoted(cell):
    return cell if cell is None else f'"{cell}"'


WAYS = {
    "semicolons": lambda t: text(t, ";"),
    "tabs": lambda t: text(t, "\t"),
    "bars": lambda t: text(t, "|"),
    "aligned": lambda t: text(cells(t, quoted), "   ", empty="."),
    "decimal commas": lambda t: text(t, ";", ","),
    "quoted decimal commas": lambda t: text(cells(t, quoted), ",", ","),
    "declared separator": lambda t: "sep=;\n" + text(t, ";", ","),
    "byte-order mark": lambda t: text(t, end="\r\n").encode("utf-8-sig"),
    "Windows-1252": lambda t: text(t, ";", ",", end="\r\n").encode("cp1252"),
    "Unicode Text": lambda t: text(t, "\t", end="\r\n").encode("utf-16"),
    "workbook": workbook,
    "dressed workbook": lambda t: workbook([["Ward 4"], [], *with_total(with_units(t))]),
    "upper case": lambda t: text(named(t, str.upper)),
    "lower case": lambda t: text(named(t, str.lower)),
    "spaces": lambda t: text(t, " , ", end=" \n"),
    "title": lambda t: "Results of March\n\n" + text(t),
    "row of units": lambda t: text(with_units(t)),
    "row of units and dashes": lambda t: text(with_units(t, "-")),
    "units in names": lambda t: text(named(t, lambda n: f"{n} ({UNITS[n]})" if n in UNITS else n)),
    "totals": lambda t: text(with_total(t)),
    "empty rows": lambda t: text(t, end="\n\n,,\n"),
    "NA": lambda t: text(t, empty="NA"),
    "BLQ": lambda t: text(t).replace("<0.5", "BLQ"),
    "day first": lambda t: text(t, dates="%d/%m/%Y %H:%M"),
    "month first": lambda t: text(t, dates="%m/%d/%Y %I:%M %p"),
    "dotted dates": lambda t: text(t, ";", ",", dates="%d.%m.%y %H:%M:%S"),
    "named months": lambda t: text(t, dates="%d-%b-%y %H:%M"),
    "serial dates": lambda t: text(cells(t, serial), ";", ","),
    "serial dates in a workbook": lambda t: workbook(cells(t, serial)),
}


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    """What the server makes of a file, by the calls that the commands use."""
    patient, path = build_problem(load_spec(PATIENT)), tmp_path_factory.mktemp("files") / "file"

    def meaning(kind, content):
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        if kind == "matrix":
            matrix = load_spec({"field": {"response": "y", "covariance": path}}).field.covariance
            return [[*row.values] for row in matrix]
        if kind == "candidates":
            problem = build_problem(load_spec({"candidates": path, "field": RAIN}))
            path.write_text("Station\nsion\nla dôle\nChâteau-d'Oex\n", "utf-8")
            return read_points(History(problem), read_rows(path))
        if kind == "design":
            return read_points(History(patient), read_rows(path))
        return read_batch(History(patient), read_rows(path)).event

    return meaning


def test_the_clean_files_are_read_rightly(read):
    clean = {kind: read(kind, text(rows)) for kind, rows in TABLES.items()}
    assert clean["matrix"] == TABLES["matrix"]
    assert [point["inputs"]["TIME"] for point in clean["design"]] == [0.25, 6, 23.125]
    assert [[*(site["inputs"] | site["covariates"]).values()] for site in clean["candidates"]] == [
        row[1:] for row in TABLES["candidates"][:0:-1]
    ]
    readings = clean["observations"]["readings"]
    # The clocks went forward on the 28th.
    assert [r["inputs"]["TIME"] for r in readings] == pytest.approx([1.5, 23 + 1 / 12, 76 + 1 / 3])
    assert [r["relations"] for r in readings] == [{}, {"DV": "<"}, {}]
    assert [r["responses"]["DV"] for r in clean["nonmem"]["readings"]] == [15.4, 0.5]
    assert "420.5" in str(clean["nonmem"]["records"])


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("kind", TABLES)
def test_each_way_of_saving_gives_the_same(read, kind, way):
    assert read(kind, WAYS[way](TABLES[kind])) == read(kind, text(TABLES[kind]))


@pytest.mark.parametrize(
    ("kind", "content", "message"),
    [
        ("design", "TIME;WT\n1,250;70\n", "could be 1.250 or 1250. Write 1,2500 or 1250"),
        ("observations", "date,DV\n01/04/2027 09:00,3\n", "2027-01-04 09:00 or 2027-04-01 09:00"),
        ("observations", "date,DV\n46473,3\n", "'2027-03-27' is not a date and time"),
        ("observations", "TIME,DV (mg/L),DV (SD)\n1,3,1\n", "call the right one 'DV'"),
        ("observations", "TIME (min),DV\n90,3\n", "is in min, but the input TIME is in h"),
        ("design", "TIME,WT\n[min],[kg]\n90,70\n", "is in min, but the input TIME is in h"),
        ("nonmem", "ID,TIME,EVID,DV\n,days,,mg/L\n1,2,0,3\n", "is in days, but the input TIME"),
    ],
)
def test_a_file_with_two_readings_is_refused_with_both(read, kind, content, message):
    with pytest.raises(InvalidInput, match=re.escape(message)):
        read(kind, content)


@pytest.mark.parametrize(
    "content", ["TIME,DV,WT (lb),x (m)\n1,3,150,2", "TIME,DV,MDV,WT (lb),x (m)\n1,3,0,150,2"]
)
def test_a_unit_that_cannot_be_checked_is_pointed_out(content):
    history = History(build_problem(load_spec(PATIENT)))
    receipt = read_batch(history, parse_rows(content, "file")).receipt
    assert "Read with no conversion of units: WT (lb)." in receipt.notes
