"""`nextpoint simulate` as a process."""

import json
from dataclasses import asdict

import pytest

from nextpoint.simulate.simulation import Request, simulate
from nextpoint_client.spec_file import load_spec
from tests.cli.conftest import CommandLine
from tests.simulate.clusters import scheduler_address
from tests.simulate.test_simulation import slope

ARGUMENTS = "simulate", "slope.json", "--runs", "5", "--truth", "theta=normal(1, 1)"


@pytest.fixture(scope="module")
def cli(tmp_path_factory):
    folder = tmp_path_factory.mktemp("simulate")
    spec = slope(budget=4, stop={"sd": {"theta": 0.54}}) | {"name": r"$\frac$ <b>"}
    (folder / "slope.json").write_text(json.dumps(spec))
    return CommandLine(folder)


@pytest.fixture(scope="module")
def alone(cli):
    spec = load_spec(cli.folder / "slope.json")
    result = simulate(Request(spec, 5, changes={"theta": "normal(1, 1)"}))
    assert result.plans["adaptive"].samples_by_run == [3] * 5
    return result


def test_two_processes_give_the_same_result_and_a_picture(cli, alone):
    assert cli.json(*ARGUMENTS, "--workers", "2", "--plot", "study.svg") == asdict(alone)
    assert r"$\frac$ &lt;b&gt;" in (cli.folder / "study.svg").read_text()
    assert "exists already" in cli.refusal(*ARGUMENTS, "--plot", "study.svg")


@pytest.mark.study
def test_a_dask_cluster_gives_the_same_result_in_tables(cli, alone):
    with scheduler_address(1) as address:
        lines = cli.text(*ARGUMENTS, "--scheduler", address).splitlines()
    error = alone.plans["adaptive"].quantities["theta"].rmse
    name, plan, value, _, spread, *_ = lines[3].split()
    assert (name, plan) == ("theta", "adaptive")
    shown = pytest.approx([error.value, error.error], abs=0.05 * error.error)
    assert [float(value), float(spread)] == shown
    assert lines[-3].split()[:3] == ["adaptive", "3", "100"]
