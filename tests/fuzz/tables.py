"""Table files, from their bytes through cells and NONMEM records to a history and its views.

The first byte picks the experiment that is told the table.
"""

import copy

from nextpoint.history import views
from nextpoint.history.nonmem.writer import data_set
from nextpoint.history.rows import read_batch
from nextpoint_client.tables import parse_table
from tests.loop import decay
from tests.pk.loop_cases import LONDON, Chart, cohort, oral_pkpd, patient

_SPECS = decay(), patient(LONDON), cohort(), oral_pkpd()
_CHARTS = [Chart(spec) for spec in _SPECS]
SEEDS = [
    b'0# run 4\nt,y,note\n1,<0.5,"a, b"\n2,1.5e3,\n3,NA,\n',
    b"0t;y\n1,5;1.234,5\n2;>90\n",
    b"0" + "t\ty\n1\t−2\n".encode("utf-16"),
    b"1TIME,DV,WT\n2027-03-28 02:30,5,80\n27/03/2027 09:00,<1,.\n",
    b"1ID,DATE,TIME,AMT,DV\n1,3/26/2027,08:00,100,.\n1,3/26/2027,10:30,.,4\n",
    b"2subject,TIME,DV\n007,1,5\n7,2,6\n",
    b"2ID TIME AMT DV WT\n1 0 70 . 60\n1 2 . 5 61\n2 0 70 . 80\n2 3 . 4 80\n",
    b"3C,ID,TIME,AMT,RATE,EVID,MDV,CMT,II,ADDL,SS,DV,DVID,CENS,LLOQ,WT\n"
    b".,1,0,100,50,1,1,1,12,2,1,.,.,.,.,70\n.,1,3,.,.,0,0,2,.,.,.,1,1,1,1,70\n"
    b"C,1,4,.,.,0,0,.,.,.,.,9,2,0,.,70\n.,1,50,9,.,4,1,2,.,.,.,.,.,.,.,72\n",
]
_COLUMNS = "ID,TIME,AMT,RATE,DUR,EVID,MDV,CMT,II,ADDL,SS,DV,DVID,CENS,LLOQ,LIMIT,BLQ,DATE"
WORDS = [
    *_COLUMNS.split(","),
    *("point", "subject", "start", "1e308", "-1", "1e-320", "inf", "NaN", "9" * 20, "<=", "BQL"),
    *("9999-12-31", "0001-01-01", "T23:59", "+14:00", " pm", "March", "sep=;\n", "\r\n"),
]


def attempt(data):
    chart = copy.copy(_CHARTS[sum(data[:1]) % len(_CHARTS)])
    chart.record(read_batch(chart.history, parse_table(data[1:], "data.csv")).event)
    history = chart.history
    history.readings()
    views.observations(history, True, "")
    if history.problem.follows_subjects:
        views.doses(history, "")
        data_set(history)
