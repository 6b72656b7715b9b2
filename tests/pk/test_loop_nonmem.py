"""NONMEM data sets, in and out."""

import csv

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nextpoint.history import amendments
from nextpoint.history.nonmem.writer import data_set
from nextpoint.model.dynamics.regimen import Change, Dose
from nextpoint_client import Conflict, InvalidInput
from nextpoint_client.exports import write_data_set
from tests.loop import decay
from tests.pk.loop_cases import LONDON, Chart, cohort, oral_pkpd, patient

EVERY_COLUMN = """# A study
C,ID,TIME,AMT,RATE,EVID,MDV,CMT,II,ADDL,SS,DV,DVID,CENS,LLOQ,WT,SEX
.,7,0,100,.,1,1,1,12,1,1,.,.,.,.,60,f
.,7,1,.,.,0,0,2,.,.,.,4.5,1,0,0.5,60,f
.,7,1,.,.,0,0,2,.,.,.,8,2,0,.,60,f
C,7,2,.,.,0,0,2,.,.,.,450,1,0,0.5,60,f
.,7,3,.,.,0,1,2,.,.,.,99,1,0,0.5,.,f
.,7,20,.,.,2,1,.,.,.,.,.,.,.,.,65,f
.,7,24,50,25,1,1,2,.,.,.,.,.,.,.,65,f
.,7,70,.,.,0,0,2,.,.,.,.,1,1,0.5,65,f
.,7,80,10,.,4,1,1,.,.,.,.,.,.,.,65,f
"""


def test_every_column_is_read():
    chart = Chart(oral_pkpd())
    receipt = chart.tell(EVERY_COLUMN)
    assert chart.regimen().doses == (
        Dose(0, 100, 0, steady_interval=12),
        Dose(12, 100, 0),
        Dose(24, 50, 1, duration=2, fixed_rate=True),
        Dose(80, 10, 0),
    )
    assert chart.regimen()[1:] == ((Change(20, "WT", 65),), (80,))
    assert [(r["inputs"]["TIME"], r["responses"], r["relations"]) for r in chart.readings] == [
        (1, {"conc": 4.5, "effect": 8}, {}),
        (70, {"conc": 0.5}, {"conc": "<"}),
    ]
    assert (receipt.skipped_rows, receipt.ignored_columns) == ([7], ["SEX"])


@pytest.mark.parametrize(
    ("last", "kept"),
    [("1,20,.,5", [24, 36]), ("1,24,.,5", [24, 36]), ("1,24,70,.", [36]), ("1,25,.,5", [36])],
)
def test_the_doses_replace_the_plan_up_to_the_last_record(last, kept):
    chart = Chart(patient())
    chart.tell(f"ID,TIME,AMT,DV\n1,1,70,.\n{last}")
    assert [time for time, amount in chart.doses() if amount == 100] == kept


def test_a_file_that_has_grown_counts_each_record_once():
    chart, first = Chart(patient()), "ID,TIME,AMT,DV\n1,0,70,.\n1,2,.,5\n1,2,.,5\n"
    chart.tell(first)
    receipt = chart.tell(f"{first}1,13,80,.\n1,14,.,9\n")
    assert chart.doses() == [(0, 70), (13, 80), (24, 100), (36, 100)]
    assert [reading["responses"]["DV"] for reading in chart.readings] == [5, 5, 9]
    assert "2 of the readings had been told before" in receipt.notes[0]


@pytest.mark.parametrize("edited", ["1,2,.,6,70", "1,2,.,5,80"])
def test_a_reading_that_was_edited_does_not_count_twice(edited):
    chart, dosed = Chart(patient()), "ID,TIME,AMT,DV,WT\n1,0,70,.,70\n"
    chart.tell(f"{dosed}1,2,.,5,70")
    with pytest.raises(Conflict, match="line 3: observation 1 has other values"):
        chart.tell(dosed + edited)
    assert chart.tell(f"{dosed}{edited}\n1,2,.,5,70").observations == [2]


def test_voiding_a_history_brings_the_plan_back():
    chart = Chart(patient())
    first, *_ = chart.tell("ID,TIME,AMT\n1,1,70\n1,30,70").records
    chart.record(amendments.strike(chart.history, first, "another patient's"))
    assert chart.regimen() == Chart(patient()).regimen()


def test_a_subject_with_no_dose_among_others_had_none():
    chart = Chart(cohort())
    chart.tell("ID,TIME,AMT,DV\n1,0,70,.\n1,40,.,5\n007,40,.,0\n")
    assert (chart.doses("1"), chart.doses("007")) == ([(0, 70)], [])
    chart.tell("ID,TIME,DV\n7,40,5\n")
    assert len(chart.doses("7")) == 4


def test_the_later_of_two_covariates_at_one_time_holds():
    chart = Chart(patient())
    chart.tell("ID,TIME,AMT,DV,WT\n1,0,1,.,60\n1,5,.,1,60\n1,5,1,.,80\n1,9,1,.,81\n1,9,.,1,90")
    assert chart.regimen().changes == (Change(5, "WT", 80), Change(9, "WT", 90))


@pytest.mark.parametrize(
    ("columns", "cells", "told"),
    [
        ("DV,CENS", "0.3,1", (0.3, "<")),
        ("DV,CENS", "90,-1", (90, ">")),
        ("DV,BLQ,LLOQ", "0,1,0.5", (0.5, "<")),
        ("DV,BLQ", "0.05,1", (0.1, "<")),
        ("DV,LLOQ", "0.2,0.5", (0.5, "<")),
        ("DV,ULOQ", "95,90", (90, ">")),
        ("DV,LLOQ", "BLQ,0.5", (0.5, "<")),
        ("DV,BLQ,LLOQ", "0.6,0,0.5", (0.6, None)),
    ],
)
def test_censoring(columns, cells, told):
    chart = Chart(patient(lloq={"DV": 0.1}))
    chart.tell(f"ID,TIME,{columns}\n1,2,{cells}")
    (reading,) = chart.readings
    assert (reading["responses"]["DV"], reading["relations"].get("DV")) == told


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("AMT,RATE\n1,0,1,-1", "line 2: RATE -1"),
        ("AMT,RATE\n1,0,1,-2", "RATE -2 needs"),
        ("AMT,SS,II\n1,0,1,2,12", "SS 2"),
        ("AMT,SS,II\n1,0,1,1,0", "SS needs an II"),
        ("AMT,ADDL\n1,0,1,3", "ADDL needs an II"),
        ("AMT,DV\n1,0,1,5", "both an AMT and a DV"),
        ("AMT,EVID\n1,0,1,5", "EVID is 5"),
        ("AMT,EVID\n1,0,1,0", "EVID 0 is not a dose"),
        ("AMT,EVID\n1,0,.,1", "needs an AMT"),
        ("AMT,CMT\n1,0,1,3", "CMT is 3, and the odes are 1 gut and 2 central"),
        ("AMT,CMT\n1,0,1,-2", "CMT is -2"),
        ("DV,CMT\n1,1,1,1", "CMT 1 is gut, which no response measures"),
        ("DV,DVID\n1,1,1,3", "DVID is 3"),
        ("DV\n1,1,1", "needs a DVID"),
        ("DV,DVID,BLQ\n1,1,0,1,1", "needs its limit"),
        ("AMT\n1,5,1\n1,0,1", "line 3: TIME goes back"),
        ("AMT\n1,0,1\n2,0,1", "several subjects need `individual`"),
        ("AMT\n1,08:30,1", "TIME is '08:30'"),
        ("AMT,DATE\n1,0,1,3/4/2027", "'DATE'"),
        ("AMT,DAT2\n1,0,1,3/4/2027", "'DAT2'"),
        ("AMT,ADM\n1,0,1,2", "'ADM'"),
        ("AMT,ALAG1\n1,0,1,2", "'ALAG1'"),
        ("AMT,DV,DVID\n1,0,1,.,.\n1,0,.,1,1\n1,0,1,.,.", "between two doses"),
    ],
)
def test_what_would_be_misread_is_refused(text, cause):
    with pytest.raises(InvalidInput, match=cause):
        Chart(oral_pkpd()).tell(f"ID,TIME,{text}")


@pytest.mark.parametrize("name", ["C1", "Total"])
def test_a_remark_is_not_taken_for_a_subject(name):
    with pytest.raises(InvalidInput, match=r"line 4: .* could be a subject or a remark"):
        Chart(cohort()).tell(f"ID,TIME,AMT\n,h,mg\n1,0,1\n{name},1,1\n2,0,1")


def test_a_rate_that_is_filled_down_makes_no_dose():
    chart = Chart(patient())
    chart.tell("ID,TIME,AMT,RATE,DV\n1,0,70,35,0\n1,40,0,35,4")
    assert (chart.doses(), len(chart.readings)) == ([(0, 70)], 1)


def test_a_response_may_have_a_column_of_its_own():
    chart = Chart(oral_pkpd())
    chart.tell("ID,TIME,DV,effect\n1,2,4,8")
    assert chart.readings[0]["responses"] == {"conc": 4, "effect": 8}


def test_a_date_goes_with_its_time_of_day():
    chart = Chart(patient(LONDON))
    chart.tell("ID,DATE,TIME,AMT,DV\n1,2027-03-26,8:30,70,.\n1,2027-03-28,09:00,.,2")
    assert (chart.doses(), chart.readings[0]["inputs"]) == ([(0.5, 70)], {"TIME": 48})


def test_a_closed_form_takes_its_dose_from_a_covariate_or_not_at_all():
    text = "ID,TIME,AMT,DV,EVID\n1,0,320,0,1\n1,2,0,6,0"
    with pytest.raises(InvalidInput, match="no `odes`"):
        Chart(decay()).tell(text)
    chart = Chart(decay() | {"covariates": {"AMT": 1}})
    chart.tell(text)
    assert chart.history.readings().settings.tolist() == [[2, 320]]


@pytest.mark.parametrize("name", ["theoph", "warfarin_pk", "warfarin_pkpd"])
def test_public_files_are_read_as_they_stand(shared_data, name):
    path = shared_data(f"pk/{name}_nonmem.csv")
    spec = oral_pkpd() | {key: cohort()[key] for key in ("parameters", "individual")}
    chart = Chart(spec if name.endswith("pkpd") else spec | {"responses": patient()["responses"]})
    chart.tell(path.read_text())
    rows = list(csv.DictReader(path.read_text().splitlines()))
    values = chart.history.readings().values
    for dvid, column in enumerate(values.T, 1):
        told = [float(r["DV"]) for r in rows if r["MDV"] == "0" and int(r.get("DVID", 1)) == dvid]
        assert column[~np.isnan(column)].tolist() == told
    for row in (row for row in rows if row["EVID"] == "1"):
        assert chart.doses(row["ID"]) == [(0, float(row["AMT"]))]
        assert chart.history.course(row["ID"]).baseline == {"WT": float(row["WT"])}


_TIME = st.integers(0, 8).map(lambda step: 6.0 * step)
_WHO = st.sampled_from(["Ann", "2"])
_ROW = st.fixed_dictionaries(
    {"subject": _WHO, "TIME": _TIME, "DV": st.sampled_from([1.5, 7, "<0.5", ">90"])}
)
_CHANGE = st.fixed_dictionaries({"subject": _WHO, "TIME": _TIME, "WT": st.integers(50, 90)})
_DOSE = st.fixed_dictionaries(
    {"subject": _WHO, "time": _TIME, "amount": st.just(40), "duration": st.sampled_from([0, 0.5])}
)


@settings(max_examples=25, derandomize=True, deadline=None, database=None)
@given(st.lists(_ROW | _CHANGE, min_size=1, max_size=8), st.lists(_DOSE, max_size=3))
def test_what_is_written_reads_back_the_same(tmp_path_factory, rows, doses):
    first, second = Chart(cohort()), Chart(cohort())
    first.tell([*rows, {"subject": "2", "TIME": 12, "DV": 13, "after_dose": 1}], doses)
    written, path = data_set(first.history), tmp_path_factory.mktemp("out") / "data.csv"
    write_data_set(path, written.columns, written.rows)
    second.tell(path.read_text())
    pages = [data_set(first.history, slice(n, n + 3)) for n in range(0, len(written.rows), 3)]
    assert [row for page in pages for row in page.rows] == written.rows[:]
    assert [name for page in pages for name in page.columns] == written.columns[:]

    def facts(chart, name):
        course = chart.history.course(name)
        regimen = course.subject.regimen
        readings = [
            (
                r["inputs"]["TIME"],
                r["responses"]["DV"],
                [*r["relations"].values()],
                "after_dose" in r,
            )
            for r in course.readings
        ]
        given = sorted(dose[:4] for dose in regimen.doses)
        return given, regimen.changes, course.subject.covariates.tolist(), sorted(readings)

    for name in first.history.courses:
        assert facts(second, name) == facts(first, name)
