"""Our readers beside pandas and a plain loop: python -m tests.benchmarks.survey.readers [ROWS]

The peers are told the file's form, which ours finds out, and ours ends with the rows as messages.
"""

import csv
import json
import statistics
import sys
import tempfile
import time
from pathlib import Path

import pandas

from nextpoint_client.spec_file import load_spec
from nextpoint_client.tables import read_rows
from tests.benchmarks.survey import files, models
from tests.benchmarks.survey.__main__ import markdown, shown

_REPEATS = 3


def _loop(path, mark=".", titles=0, **form):
    def value(text):
        try:
            return float(text.replace(mark, "."))
        except ValueError:
            return text

    with path.open(encoding="cp1252", newline="") as file:
        rows = csv.DictReader(file.readlines()[titles:], **form)
        return [{name: value(text) for name, text in row.items()} for row in rows]


def _european(path):
    form = {"sep": ";", "decimal": ",", "skiprows": 1, "encoding": "cp1252"}
    return pandas.read_csv(path, parse_dates=["taken"], dayfirst=True, **form)


def _candidates(path):
    return load_spec(models.meadow(str(path))).candidate_columns[0].values


def _features(path):
    return json.loads(path.read_text())["features"]


def kinds(count):
    """Each has its writer and rows; then our reader, that of pandas, and a loop."""
    rows, plain = models.meadow_rows(count), (pandas.read_csv, _loop)
    return {
        "CSV": (files.plain_csv, rows, read_rows, *plain),
        "CSV of candidates": (files.plain_csv, rows, _candidates, *plain),
        "NONMEM": (files.plain_csv, models.herd_records(count // 5), read_rows, *plain),
        "European CSV, with dates": (
            *(files.european_csv, rows, read_rows, _european),
            lambda path: _loop(path, ",", 1, delimiter=";"),
        ),
        "Workbook": (
            *(files.workbook, rows, read_rows),
            *(lambda path: pandas.read_excel(path, engine="calamine"), None),
        ),
        "GeoJSON candidates": (
            *(files.geojson, rows, _candidates),
            *(lambda path: pandas.json_normalize(_features(path)), _features),
        ),
    }


def _seconds(read, path, count):
    started = time.process_time()
    assert len(read(path)) == count
    return time.process_time() - started


def main(count=100_000):
    lines = []
    with tempfile.TemporaryDirectory() as folder:
        for name, (writer, rows, *readers) in kinds(count).items():
            (path := Path(folder, "table" + files.ENDINGS[writer])).write_bytes(writer(rows))
            medians = [
                statistics.median(_seconds(read, path, len(rows)) for _ in range(_REPEATS))
                if read
                else ""
                for read in readers
            ]
            lines.append([name, *map(shown, medians)])
    print(markdown([f"{count:,} rows, processor ms", "Ours", "pandas", "A plain loop"], lines))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
