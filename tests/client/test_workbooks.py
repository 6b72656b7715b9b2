import csv
import datetime as dt

import pytest
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st

from nextpoint_client import InvalidInput, LimitExceeded
from nextpoint_client.exports import write_lines
from nextpoint_client.spec_file import load_spec
from nextpoint_client.tables import parse_table, read_rows
from nextpoint_client.v1.spec_pb2 import Spec
from tests.client.test_tables import READINGS, plain

TABLE = [["t", "conc"], [0.5, "<0.5"], [2, 1250.5]]


def save(path, hidden=(), corner=(0, 0), **sheets):
    with xlsxwriter.Workbook(path, {"default_date_format": "dd/mm/yy hh:mm"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(corner[0] + number, corner[1], row)
            if name in hidden:
                sheet.hide()
    return path


@pytest.mark.parametrize(
    "options",
    [
        {"Data": TABLE},
        {"Data": TABLE, "corner": (3, 2)},
        {"Data": [["Plasma levels, first visit"], [], TABLE[0], TABLE[1], [], TABLE[2]]},
        {"Data": [[" t ", "conc\n"], ["0,5", "< 0,5"], ["2", "1250,5"]]},
        {"Notes": [["Assayed twice"]], "Data": TABLE, "Empty": []},
        {"Data": TABLE, "Lookup": [["a"], [1]], "hidden": ["Lookup"]},
    ],
)
def test_a_workbook_reads_like_the_clean_table(tmp_path, options):
    path = save(tmp_path / "data.xlsx", **options)
    assert plain(read_rows(path)) == plain(parse_table(path.read_bytes(), "upload")) == READINGS


def test_numbers_are_exact_and_lines_are_rows(tmp_path):
    values = [1.234, 1234, -1.25e-9, 0.1, 1e22]
    rows = read_rows(save(tmp_path / "a.xlsx", corner=(4, 0), A=[["y"], *zip(values)]))
    assert [row["y"] for row in plain(rows)] == values
    assert rows[0].line == 6


def test_dates_and_times(tmp_path):
    rows = [
        ["date", "day", "t", "y"],
        [dt.datetime(2027, 4, 1, 14, 10), dt.date(2027, 4, 1), dt.time(8, 20), 1],
        [dt.datetime(2027, 4, 2), dt.date(2027, 4, 2), dt.time(23, 59), 2],
    ]
    assert plain(read_rows(save(tmp_path / "a.xlsx", A=rows))) == [
        {"date": "2027-04-01 14:10:00", "day": "2027-04-01", "t": "08:20:00", "y": 1},
        {"date": "2027-04-02 00:00", "day": "2027-04-02", "t": "23:59:00", "y": 2},
    ]


def test_a_formula_gives_its_value_or_its_error(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_column(0, 0, ["t", 1, 2])
        sheet.write(0, 1, "y")
        sheet.write_formula(1, 1, "=3/2", value=1.5)
        sheet.write_formula(2, 1, "=3/0", value="#DIV/0!")
    assert [row["y"] for row in plain(read_rows(tmp_path / "a.xlsx"))] == [1.5, "#DIV/0!"]


def test_two_sheets_of_numbers_need_a_name(tmp_path):
    path = save(tmp_path / "a.xlsx", Monday=[["t"], [9]], Tuesday=TABLE)
    with pytest.raises(InvalidInput, match=r"sheets Monday, Tuesday.*a\.xlsx#Monday"):
        read_rows(path)
    assert plain(read_rows(f"{path}#tuesday")) == READINGS
    with pytest.raises(InvalidInput, match="no sheet Friday, only Monday, Tuesday"):
        read_rows(f"{path}#Friday")


def test_text_that_is_called_a_workbook(tmp_path):
    (tmp_path / "a.xls").write_text("t\tconc\r\n0.5\t<0.5\r\n2\t1250.5\r\n", encoding="utf-16")
    assert plain(read_rows(tmp_path / "a.xls")) == READINGS


def test_a_format_far_away_or_a_value_on_another_sheet_is_no_matter(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
        book.add_worksheet("Stray").write_row("CL1000000", [1])
        sheet = book.add_worksheet("Data")
        sheet.write_column("A1", ["t", 2])
        sheet.write_blank("CL1000000", None, book.add_format({"bold": True}))
    assert plain(read_rows(f"{tmp_path}/a.xlsx#Data")) == [{"t": 2}]


def test_a_stray_cell_far_away_is_refused(tmp_path):
    with pytest.raises(LimitExceeded, match="spans more than"):
        read_rows(save(tmp_path / "a.xlsx", corner=(1_000_000, 16_000), A=[[1]]))


def test_candidates_and_matrices(tmp_path):
    save(tmp_path / "a.xlsx", Sites=[["x"], [1.125], [2]], C=[[2, 1.125], [1.125, 2]])
    book = tmp_path / "a.xlsx"
    spec = load_spec({"candidates": f"{book}#Sites", "field": {"covariance": f"{book}#C"}})
    assert plain(spec.candidates) == [{"x": 1.125}, {"x": 2}]
    assert [row.values[:] for row in spec.field.covariance] == [[2, 1.125], [1.125, 2]]


@settings(deadline=None, derandomize=True, max_examples=60)
@given(
    name=st.from_regex(r"'{0,2}[-=+@]?[A-Z][a-z(\",]{0,4}[a-z]", fullmatch=True),
    ending=st.sampled_from([".csv", ".xlsx"]),
)
def test_text_stays_text_and_comes_back(tmp_path_factory, name, ending):
    path = tmp_path_factory.getbasetemp() / f"text{ending}"
    rows = [{"subject": name, "t": -1.5}, {"subject": "007", "t": 2}]
    write_lines(path, ["subject", "t"], [[*row.values()] for row in rows], Spec(), replace=True)
    assert plain(read_rows(path)) == rows
    if ending == ".csv":
        assert [*csv.reader(path.read_text().splitlines())][1][0][0] not in "-=+@"
