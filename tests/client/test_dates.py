from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nextpoint.space.calendar import moment_in
from nextpoint_client import InvalidInput
from nextpoint_client.dates import respelled
from tests.client.test_tables import parse

ZONE = ZoneInfo("UTC")


@pytest.mark.parametrize(
    "text",
    [
        "2027-03-26T14:30",
        "2027-03-26T15:30:00+01:00",
        "2027-03-26 14:30:00.000 UTC",
        "2027/3/26 14:30",
        "2027.03.26 14:30",
        "26/03/2027 14:30",
        "26-03-2027 14:30",
        "26.03.27 14:30",
        "26. 3. 2027, 14:30",
        "3/26/27 2:30 PM",
        "3/26/2027 2:30:00\u202fp.m.",
        "26-Mar-27 14:30",
        "26MAR2027:14:30:00",
        "26th March 2027 at 2:30pm",
        "Friday, March 26, 2027 2:30 PM",
        "Fri, 26 Mar 2027 14:30:00 +0000",
    ],
)
def test_spellings_of_one_moment(text):
    assert moment_in(text, ZONE) == datetime(2027, 3, 26, 14, 30, tzinfo=UTC)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("01/04/2027 08:00", "could be 2027-01-04 08:00 or 2027-04-01 08:00"),
        ("26/03/27 08:00", "could be 2026-03-27 08:00 or 2027-03-26 08:00"),
        ("31/02/2027 08:00", "not a date"),
        ("26/03/2027 13:00 PM", "not a date"),
        ("26/03/2027 25:00", "not a date"),
        ("26/03/2027", "not a date and time"),
        ("14:30", "not a date"),
    ],
)
def test_what_has_two_readings_or_none(text, message):
    with pytest.raises(InvalidInput, match=message):
        moment_in(text, ZONE)


def test_a_column_settles_its_own_order():
    assert respelled(["01/04/2027", "26/03/2027"]) == ["2027-04-01", "2027-03-26"]
    assert respelled(["01/04/2027", "03/26/2027"]) == ["2027-01-04", "2027-03-26"]
    assert respelled(["01/04/2027", "2027-03-26"])[0] == "01/04/2027"
    assert respelled(["01/04/2027", "26/03/2027", "03/26/2027"])[0] == "01/04/2027"
    assert respelled(["12:05 AM", "12:05 PM", "1:30"]) == ["00:05", "12:05", "1:30"]


def test_a_subject_is_never_a_date():
    assert parse("subject,date,y\n1-3-27,26/3/2027,2") == [
        {"subject": "1-3-27", "date": "2027-03-26", "y": 2}
    ]


@settings(deadline=None, derandomize=True, max_examples=300)
@given(
    moments=st.lists(st.datetimes(datetime(1970, 1, 1), datetime(2060, 1, 1)), max_size=4),
    form=st.sampled_from(
        ["%d/%m/%Y", "%m/%d/%Y", "%d/%m/%y", "%m-%d-%y", "%y/%m/%d", "%d.%m.%y", "%b %d, %Y"]
    ),
    clock=st.sampled_from(["%H:%M", "%I:%M %p"]),
)
def test_a_date_is_read_rightly_or_left_alone(moments, form, clock):
    written = [moment.strftime(f"{form} {clock}") for moment in moments]
    for moment, text, read in zip(moments, written, respelled(written), strict=True):
        assert read in (text, f"{moment:%Y-%m-%d %H:%M}")
