import csv
import io
import math
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nextpoint_client import InvalidInput
from nextpoint_client.numerals import parse_numeral, shapes_of
from nextpoint_client.tables import parse_rows, read_rows, to_rows

READINGS = [{"t": 0.5, "conc": "<0.5"}, {"t": 2, "conc": 1250.5}]


def plain(rows):
    return [
        {
            name: getattr(cell, kind) if (kind := cell.WhichOneof("content")) else None
            for name, cell in row.cells.items()
        }
        for row in rows
    ]


def parse(text):
    return plain(parse_rows(text, "data.csv"))


@pytest.mark.parametrize(
    "text",
    [
        "t,conc\n0.5,<0.5\n2,1250.5",
        "t,conc\r0.5,<0.5\r2,1250.5\r",
        "t;conc\r\n0,5;<0,5\r\n2;1250,5\r\n",
        "t;conc\n0,5;< 0,5\n2;1.250,5\n",
        "t;conc\n0,5;<0,5\n2;1\u00a0250,5\n",
        "t;conc\n0.5;<0.5\n2;1'250.5\n",
        't,conc\n"0,5","<0,5"\n2,"1250,5"\n',
        't,conc\n0.5,<0.5\n2,"1,250.5"\n',
        "t\tconc\n0,5\t<0,5\n2\t1,2505E+03\n",
        "t,conc\n[weeks on drug],mg/L\n0.5,<0.5\n2,1250.5\n",
        "t,conc\n,mg/L\n0.5,<0.5\n2,1250.5\n",
        "t,conc\n0.5,<0.5\n2,1250.5\n\nTotal,1250.5\n",
        "t|conc\n0.5|<0.5\n2|1250.5\n",
        "  t    conc\n0.5    <0.5\n  2  1250.5\n",
        "t conc\n0,5 <0,5\n2 1250,5\n",
        "sep=;\nt;conc\n0.5;<0.5\n2;1250.5\n",
        ' t , "conc" \n 0.5 , <0.5 \n\n,\n 2 , 1250.5 \n',
        "t,conc,,\n0.5,<0.5,,\n2,1250.5,,\n",
        ",t,conc\n0,0.5,<0.5\n1,2,1250.5\n",
        "Study 12\nPlasma levels, first visit\nRun:,3\n\nt,conc\n0.5,<0.5\n2,1250.5\n",
        "Levels, first visit;\nt;conc\n0,5;<0,5\n2;1250,5\n",
        "# from,lab\nt,conc\n0.5,<0.5\n# 1,99\n2,1250.5\n",
        "# t conc\n5e-1 <0.5\n2 1.2505e3\n",
        "t,conc\n0.5,<0.5\nt,conc\n2,1250.5\n",
        "```csv\nt,conc\n０．５,<0.5\n2,1250.5\n```\n",
    ],
)
def test_the_ways_people_save_one_table(text):
    assert parse(text) == READINGS


@pytest.mark.parametrize(
    ("name", "encoding"),
    [
        ("µg", "cp1252"),
        ("Genève", "cp1252"),
        ("k_π", "utf-8"),
        ("臂怠尺呼", "utf-8"),
        ("k_π", "utf-8-sig"),
        ("k_π", "utf-16"),
    ],
)
def test_encodings(tmp_path, name, encoding):
    path = tmp_path / "data.csv"
    path.write_bytes(f"{name},y\r\n1,2\r\n".encode(encoding))
    assert plain(read_rows(path)) == [{name: 1, "y": 2}]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("t\n0,5\n12\n1,250\n", [{"t": 0.5}, {"t": 12}, {"t": 1.25}]),
        ("Planned times\nt\n1\n2\n", [{"t": 1}, {"t": 2}]),
        ("t,y\n1.250,−3\n", [{"t": 1.25, "y": -3}]),
        ("t;y\n0,5;1,250\n", [{"t": 0.5, "y": 1.25}]),
        ('t,y\n"1,250","12,500.5"\n', [{"t": 1250, "y": 12500.5}]),
        (
            "t,y\n1,≥90\n2\n3,NA\n",
            [{"t": 1, "y": ">=90"}, {"t": 2, "y": None}, {"t": 3, "y": "NA"}],
        ),
        ("id,y\nA,BLQ\nB,2\n", [{"id": "A", "y": "BLQ"}, {"id": "B", "y": 2}]),
        ("t,y\nh,BLQ\n1,2\n", [{"t": "h", "y": "BLQ"}, {"t": 1, "y": 2}]),
        (
            "tube,y\nA,2\nMean,2\nB,3\nTotal,7\n",
            [{"tube": n, "y": y} for n, y in [("A", 2), ("Mean", 2), ("B", 3)]],
        ),
        ("id,y\n#1,2\n#N/A,3\n", [{"id": "#1", "y": 2}, {"id": "#N/A", "y": 3}]),
        ("#,y\n1,2\n", [{"#": 1, "y": 2}]),
        ("t,T\n1,2\n", [{"t": 1, "T": 2}]),
        ("t,y\n1,10²\n", [{"t": 1, "y": "10²"}]),
        ("t,y\n", []),
    ],
)
def test_every_row_and_value_is_kept(text, expected):
    assert parse(text) == expected


def test_rows_know_their_lines():
    rows = parse_rows('Title\n\nt,note\n1,"two\nlines"\n\n2,x\n', "data.csv")
    assert [row.line for row in rows] == [4, 7]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("\n \n", "empty"),
        ("1,2\n3,4\n", "line 1.*before any column names"),
        ("0.5\n1\n", "line 1.*before any column names"),
        ("0.5,<0.5\nt,y\n3,4\n", "line 1.*before any column names"),
        ("0.5,\nt,y\n3,4\n5,6\n", "line 1.*before any column names"),
        ("t,y,t\n1,2,3\n", "line 1.*`t` appears 2 times"),
        ("t,y\n1,2\n3,<0,5\n", "line 3.*`5` has no column name.*decimals with a point"),
        ("t,y\n0,5,1,5\n", "line 2.*has no column name"),
        ("t,y,\n1,0,5\n", "line 2.*`5` has no column name"),
        ("t;y\n1;1,250\n", "line 2: `1,250`.*1.250 or 1250"),
        ("t;y\n1;50.000\n", "line 2: `50.000`"),
        ("t\ty\n0,5\t1.250\n", "line 2: `1.250`"),
        ('t,y\n0.5,"<1,250"\n', "line 2: `<1,250`"),
        ("t dose y\n1 2 3\n4 5\n", "line 3: 2 values for 3 columns"),
        ('t,y,note\n1,2,"open\n3,4,\n5,6,\n', "line 2: a quote is left open"),
        ('t,y,note\n1,2,"open\n3,4\n5,6\n', "line 2: a quote is left open"),
    ],
)
def test_what_could_be_misread_is_refused(text, message):
    with pytest.raises(InvalidInput, match=f"data.csv: .*{message}"):
        parse(text)


def test_files_that_are_not_tables(tmp_path):
    (tmp_path / "book.xlsx").write_bytes(b"PK\x03\x04\x14\x00\x00\x00\x08\x00")
    with pytest.raises(InvalidInput, match="cannot be read as a workbook"):
        read_rows(tmp_path / "book.xlsx")
    with pytest.raises(InvalidInput, match=r"Cannot read .*absent\.csv"):
        read_rows(tmp_path / "absent.csv")


@settings(deadline=None, derandomize=True, max_examples=300)
@given(
    table=st.integers(1, 3).flatmap(
        lambda width: st.lists(
            st.lists(st.integers(-(10**7), 10**7), min_size=width, max_size=width), min_size=1
        )
    ),
    decimals=st.integers(0, 4),
    separator=st.sampled_from(",;\t| "),
    mark=st.sampled_from(".,"),
)
def test_numbers_are_read_exactly_or_called_ambiguous(table, decimals, separator, mark):
    names = "abc"[: len(table[0])]
    values = [[cell / 10**decimals for cell in row] for row in table]
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows(
        [names, *([f"{value:.{decimals}f}".replace(".", mark) for value in row] for row in values)]
    )
    try:
        outcome = parse(text.getvalue())
    except InvalidInput as refusal:
        outcome = str(refusal)
    is_ambiguous = decimals == 3 and "could be" in outcome
    assert is_ambiguous or outcome == [dict(zip(names, row, strict=True)) for row in values]


def test_mappings_take_any_kind_of_number():
    numbers = [np.float32(0.5), np.int64(3), np.array(2.0), Decimal("0.25"), Fraction(1, 8)]
    others = [np.True_, False, None, "1.5"]
    rows = to_rows({"y": value} for value in numbers + others)
    assert [row["y"] for row in plain(rows)] == [0.5, 3, 2, 0.25, 0.125, 1, 0, None, "1.5"]
    assert math.isnan(to_rows([{"y": math.nan}])[0].cells["y"].number)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (7, "rows: expected a list of mappings"),
        ([{"y": 1}, (1, 2)], "Row 2: expected a mapping"),
        ([{"y": np.ones(2)}], "Row 1, y: expected a number, got a list"),
        ([{"y": 1j}], "Row 1, y: expected a number"),
        ([{"y": 10**400}], "Row 1, y: .*does not fit"),
        ([{3: 1}], "Row 1, a column's name"),
        ([{"y": "\ud800"}], "not valid Unicode"),
    ],
)
def test_wrong_mappings_are_refused(rows, message):
    with pytest.raises(InvalidInput, match=message):
        to_rows(rows)


@given(st.lists(st.text("0019.,-e< '２", max_size=9), max_size=5))
def test_a_cell_is_the_same_kind_of_numeral_as_its_shape(cells):
    def kind(text):
        numeral = parse_numeral(text)
        return numeral and (numeral.bound, numeral.marks, numeral.is_ambiguous)

    assert [*map(kind, shapes_of(cells))] == [*map(kind, cells)]


def test_a_leading_zero_still_counts_among_cells_that_look_alike():
    assert parse("a;b\n0,125;1\n1,125;2\n") == [{"a": 0.125, "b": 1}, {"a": 1.125, "b": 2}]
    with pytest.raises(InvalidInput, match="line 3: `7,000`"):
        parse("a;b\n0.5;1\n7,000;2\n2,125;3\n")
