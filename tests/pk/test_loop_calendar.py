"""Dates, daylight saving, clinic hours and deadlines. London's clocks go forward on 2027-03-28."""

from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from nextpoint.history.standing import standing_of
from nextpoint_client import Conflict, Infeasible, InvalidInput
from tests.loop import decay, problem_of
from tests.pk.loop_cases import LONDON, Chart, cohort, patient


@pytest.mark.parametrize(
    ("cells", "hours"),
    [
        ({"TIME": "2027-03-27 08:00"}, 24),
        ({"TIME": "2027-03-28 08:00"}, 47),
        ({"date": "2027-03-28T07:30Z"}, 47.5),
        ({"date": "2027/3/28", "TIME": "8:15"}, 47.25),
        ({"TIME": datetime(2027, 3, 28, 9, tzinfo=ZoneInfo("Europe/Paris"))}, 47),
        ({"TIME": "2027-10-31 01:30+00:00"}, 219 * 24 - 6.5),
    ],
)
def test_a_date_is_the_time_that_has_elapsed(cells, hours):
    chart = Chart(patient(LONDON))
    chart.tell([cells | {"DV": 1}])
    assert chart.readings[0]["inputs"] == {"TIME": hours}


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        ({"TIME": "2027-03-28 01:30"}, "does not exist"),
        ({"TIME": "2027-10-31 01:30"}, r"came twice.*01:30\+01:00 or"),
        ({"TIME": "03/04/2027 08:00"}, "could be 2027-03-04 08:00 or 2027-04-03 08:00"),
        ({"TIME": "2027-03-28"}, "not a date and time"),
        ({"TIME": 3, "date": "2027-03-26 09:00"}, "the date makes it 1"),
    ],
)
def test_a_doubtful_date_is_refused(cells, cause):
    with pytest.raises(InvalidInput, match=cause):
        Chart(patient(LONDON)).tell([cells | {"DV": 1}])


def test_each_subject_has_its_own_start():
    chart = Chart(cohort(LONDON))
    chart.tell(
        "subject,start,date,DV\nA,,2027-04-02 10:00,1\nB,2027-04-02 09:00,2027-04-02 10:00,1"
    )
    assert [reading["inputs"]["TIME"] for reading in chart.readings] == [169, 1]
    with pytest.raises(Conflict, match="started at 2027-04-02 09:00"):
        chart.tell([{"subject": "B", "start": "2027-04-02 08:00"}])


def test_hours_follow_the_wall_clock_of_every_subject():
    chart = Chart(cohort(LONDON | {"hours": ["Mon-Fri 08:00-17:00", "Sat 22:00-06:00"]}))
    chart.tell([{"subject": "B", "start": "2027-03-26 13:00"}])
    hours = standing_of(chart.history, None, {}, ["A", "B"]).hours

    def is_open(moment):
        local = moment.astimezone(ZoneInfo("Europe/London"))
        day, hour = local.weekday(), local.hour
        return (day < 5 and 8 <= hour < 17) or (day == 5 and hour >= 22) or (day == 6 and hour < 6)

    starts = [datetime(2027, 3, 26, hour, tzinfo=UTC) for hour in (8, 13)]
    for time in np.arange(0.25, 96, 0.5):
        expected = all(is_open(start + timedelta(hours=time)) for start in starts)
        assert ((hours[:, 0] <= time) & (time <= hours[:, 1])).any() == expected


def test_points_keep_to_the_hours_and_the_deadline(client):
    clock = LONDON | {"hours": "09:00-11:00", "min_gap": 0.5}
    experiment = client.create(patient(clock, spread=0.3))
    stage = experiment.ask(3, now="2027-03-27 10:45", deadline="2027-03-28 10:00", window=0.9)
    assert len(stage.points) == 3
    for point, window in zip(stage.points, stage.windows, strict=True):
        assert window.earliest <= point["TIME"] <= window.latest
        for date in (point["date"], window.earliest_date, window.latest_date):
            assert "2027-03-27 10:45" <= date[:16] <= "2027-03-28 10:00"
            assert "09:00" <= date[11:16] <= "11:00"
    assert experiment.points()[0].window == stage.windows[0]
    first, second, third = stage.points
    rows = [
        first | {"date": "2027-03-28 12:00"},
        second | {"TIME": 52},
        {"date": third["date"][:16]},
    ]
    assert experiment.tell([row | {"DV": 4} for row in rows]).settled == [1, 2, 3]
    assert [reading["TIME"] for reading in experiment.observations()[:2]] == [51, 52]


def test_a_deadline_that_has_passed_ends_the_study(client):
    experiment = client.create(patient(spread=0.3, design={"budget": 3, "deadline": 11}))
    stage = experiment.ask(now=12)
    assert (stage.done, "deadline of 11" in stage.reason) == (True, True)
    early, late = experiment.outlook([5, 48], now=12)
    assert (early.points, len(late.points), experiment.pending()) == ([], 3, [])


@pytest.mark.parametrize(
    ("spec", "refusal", "cause"),
    [
        (decay({"start": "2027-01-01 08:00"}), InvalidInput, "start: it needs a `time_zone`"),
        (decay(LONDON | {"unit": "ticks"}), InvalidInput, "needs a `unit`"),
        (decay(LONDON | {"clock": False}), InvalidInput, "needs `clock: true`"),
        (decay(LONDON | {"time_zone": "Europe/Lodnon"}), InvalidInput, "mean 'Europe/London'"),
        (decay(LONDON | {"time_zone": "../../etc"}), InvalidInput, "is unknown"),
        (decay(LONDON | {"hours": "9-5"}), InvalidInput, "hours: write '9-5' like"),
        (decay(LONDON | {"hours": "Mo 09:00-17:00"}), InvalidInput, "'Mo' is not a day"),
        (decay(LONDON | {"hours": "Tue 09:00-17:00"}), Infeasible, "hours: no allowed time"),
        (decay({"unit": "h", "time_zone": "UTC"}), InvalidInput, "needs a `start`"),
        (decay(deadline=-1), Infeasible, "design.deadline"),
        (decay(window=90), InvalidInput, "design.window"),
        (decay(subjects=3), InvalidInput, "design.subjects: it needs `individual`"),
        (decay() | {"lloq": {"Y": 1}}, InvalidInput, "lloq.Y: it is not a response"),
        (decay() | {"doses": patient()["doses"]}, InvalidInput, "doses: they need `odes`"),
        (patient(doses=patient()["doses"] * 2), InvalidInput, "name of an earlier dose"),
        (cohort(groups=[2, 2], subjects=4), InvalidInput, "design.groups"),
    ],
)
def test_a_key_that_cannot_work_is_refused(spec, refusal, cause):
    with pytest.raises(refusal, match=cause):
        problem_of(spec)
