"""`nextpoint simulate` as a process."""

import json

import pytest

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


def test_the_result_does_not_depend_on_who_computes_it(cli):
    alone = cli.json(*ARGUMENTS, "--workers", "1")
    assert alone["plans"]["adaptive"]["samples"] == {"value": 3, "error": 0}
    assert cli.json(*ARGUMENTS, "--workers", "2") == alone
    with scheduler_address(1) as address:
        assert cli.json(*ARGUMENTS, "--scheduler", address) == alone


def test_it_prints_tables_and_draws_a_picture(cli):
    text = cli.text(*ARGUMENTS, "--workers", "1", "--plot", "study.svg")
    assert text.startswith("5 truths")
    assert "met the stop rule" in text
    assert r"$\frac$ &lt;b&gt;" in (cli.folder / "study.svg").read_text()
    assert "exists already" in cli.refusal(*ARGUMENTS, "--plot", "study.svg")
