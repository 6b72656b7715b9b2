"""Each kind of file that is read, as its bytes."""

import csv
import io
import json
from datetime import datetime, timedelta

import xlsxwriter


def plain_csv(rows):
    text = io.StringIO()
    csv.writer(text).writerows([rows[0], *map(dict.values, rows)])
    return text.getvalue().encode()


def european_csv(rows):
    """With a title, semicolons, decimal commas, a label and a date, in Windows' encoding."""
    lines = ["Résultats", ";".join(["sample", "taken", *rows[0]])]
    for number, row in enumerate(rows):
        taken = datetime(2026, 3, 20) + timedelta(minutes=7 * number)
        cells = (str(value).replace(".", ",") for value in row.values())
        lines.append(";".join([f"S{number:06}", f"{taken:%d/%m/%Y %H:%M}", *cells]))
    return "\r\n".join(lines).encode("cp1252")


def workbook(rows):
    content = io.BytesIO()
    with xlsxwriter.Workbook(content, {"in_memory": True}) as book:
        sheet = book.add_worksheet()
        for number, line in enumerate([rows[0], *map(dict.values, rows)]):
            sheet.write_row(number, 0, line)
    return content.getvalue()


def geojson(rows):
    """The first two cells of each row are its place."""
    features = [
        {
            "type": "Feature",
            "geometry": {"type": "Point", "coordinates": [*row.values()][:2]},
            "properties": {"name": f"site {number}"},
        }
        for number, row in enumerate(rows)
    ]
    return json.dumps({"type": "FeatureCollection", "features": features}).encode()


ENDINGS = {plain_csv: ".csv", european_csv: ".csv", workbook: ".xlsx", geojson: ".geojson"}
