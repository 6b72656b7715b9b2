import math

from nextpoint_client.tables import read_rows
from tests.client.test_tables import plain
from tests.manual.reader import follow, number_after


def test_an_instrument(tmp_path):
    output = follow("docs/tutorials/instrument.md", tmp_path)
    assert abs(number_after("mean=", output) - 2.6) < 0.04
    assert 3 not in [row["observation"] for row in plain(read_rows(tmp_path / "readings.csv"))]
    assert "the shutter was closed" in (tmp_path / "dip.html").read_text(encoding="utf-8")


def test_a_pk_study(tmp_path):
    output = follow("docs/tutorials/pk.md", tmp_path)
    samples = plain(read_rows(tmp_path / "samples.xlsx"))
    assert len(samples) == 2
    for row in samples:
        assert row["earliest"] <= row["date"] <= row["latest"] <= "2027-03-16 20:00+00:00"
    assert "2 observations, 0 pending" in output


def test_placing_sensors(tmp_path):
    assert "12 observations" in follow("docs/tutorials/sensors.md", tmp_path)
    cells = plain(read_rows(tmp_path / "moisture.xlsx"))
    errors = [c["mean"] - 25 - 6 * math.sin(c["x"] / 90 + c["y"] / 140) for c in cells]
    # The field itself has an sd of about 4.
    assert math.sqrt(sum(error**2 for error in errors) / len(errors)) < 1.5
