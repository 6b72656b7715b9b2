import pytest

from nextpoint_client.tables import read_rows
from tests.client.test_tables import plain
from tests.manual.reader import ROOT, environment, number_after, run_script


@pytest.fixture
def shell(tmp_path, server_address):
    variables = environment(tmp_path) | {
        "NEXTPOINT_SERVER": server_address,
        "EXAMPLES": str(ROOT / "examples"),
    }
    return lambda script: run_script(script, tmp_path, variables)


def test_a_bluesky_plan(shell):
    output = shell('python "$EXAMPLES/bluesky/scan.py"')
    assert number_after("± ", output) <= 0.005
    assert abs(number_after("centre ", output) - 1.3) < 0.02


def test_a_visa_instrument(shell):
    # The simulator's noise is unseeded, but bounded.
    assert abs(number_after("cutoff ", shell('python "$EXAMPLES/visa/sweep.py"')) - 1600) < 100


def test_a_study_from_spreadsheets(shell, tmp_path):
    shell('"$EXAMPLES/spreadsheets/study.sh"')
    estimates = {row["name"]: row for row in plain(read_rows(tmp_path / "estimates.xlsx"))}
    for name, truth in {"tvCL": 2.2, "tvV": 36, "sigma": 0.4}.items():
        assert abs(estimates[name]["mean"] - truth) < 4 * estimates[name]["sd"] < truth / 2


def test_a_sensor_controller(shell):
    shell("nextpoint init rover")
    output = shell('python "$EXAMPLES/sensors/controller.py" $(nextpoint create rover.yaml)')
    assert number_after("sd ", output) < 3
