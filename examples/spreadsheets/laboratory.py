"""Stands in for a clinic and its laboratory: from a schedule to a workbook of simulated results.

The workbook is as a person would make it, with a title, late samples and a lost one.
"""

import math
import random
import sys

from python_calamine import load_workbook
from xlsxwriter import Workbook


def concentration(subject: str, hours: float) -> float:
    own = random.Random(subject)
    clearance, volume, ka = (
        typical * own.lognormvariate(0, sd) for typical, sd in ((2.2, 0.25), (36, 0.2), (1.3, 0.5))
    )
    ke = clearance / volume
    return 320 * ka / (volume * (ka - ke)) * (math.exp(-ke * hours) - math.exp(-ka * hours))


def assay(schedule: str, results: str) -> None:
    rng = random.Random(results)
    names, *rows = load_workbook(schedule).get_sheet_by_index(0).to_python()
    with Workbook(results) as book:
        sheet = book.add_worksheet("Plasma")
        sheet.write_row(0, 0, ["Plasma concentrations (mg/L)"])
        sheet.write_row(2, 0, ["Point", "Subject", "Time", "DV", "Remark"])
        for number, cells in enumerate(rows):
            row = dict(zip(names, map(str, cells), strict=True))
            hours = round(float(row["TIME"]) + rng.uniform(0, 0.1), 2)
            value = round(rng.gauss(concentration(row["subject"], hours), 0.4), 2)
            outcome = ["NA", "tube broken"] if number == 7 else [value]
            sheet.write_row(3 + number, 0, [float(row["point"]), row["subject"], hours, *outcome])


if __name__ == "__main__":
    assay(*sys.argv[1:])
