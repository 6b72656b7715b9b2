"""`serve`, `init`, `demo`, and what holds for the command as a whole."""

import re
import signal
import subprocess
import sys
from importlib.metadata import version

import pytest

from nextpoint.examples import EXAMPLES
from nextpoint_client import connect
from tests.loop import problem_of


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGINT])
def test_serve_says_where_it_listens_and_stops_cleanly(cli, stop):
    command = [sys.executable, "-m", "nextpoint", "serve", "--port", "0", "--db", "sqlite:///a.db"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, cwd=cli.folder, **pipes) as server:
        try:
            (address,) = re.findall(r"^Listening on (127\.0\.0\.1:\d+)$", server.stdout.readline())
            with connect(address) as client:
                client.create(cli.folder / "line.yaml")
            server.send_signal(stop)
            _, errors = server.communicate(timeout=120)
        finally:
            server.kill()
    assert server.returncode == 0, errors
    assert "Traceback" not in errors


def test_serve_refuses_a_taken_port_and_a_bad_database(cli, server_address):
    port = server_address.rpartition(":")[2]
    assert port in cli.refusal("serve", "--port", port, "--db", "sqlite:///a.db")
    assert "database" in cli.refusal("serve", "--port", "0", "--db", "sqlite:///line.yaml").lower()


@pytest.mark.parametrize("example", EXAMPLES)
def test_every_example_is_a_valid_experiment(cli, example):
    path = cli.folder / cli.json("init", example)["path"]
    # A server would go on to compile each of them, behind the tests that follow.
    assert problem_of(path).spec.name == example


def test_init_never_overwrites(cli):
    before = (cli.folder / "line.yaml").read_text()
    assert "exists already" in cli.refusal("init", "death", "line.yaml")
    assert (cli.folder / "line.yaml").read_text() == before
    assert "pk-staged" in cli.refusal("init", "pk")


def test_the_demo_learns_its_patient(cli):
    demo = cli.json("demo")
    times = [reading["t"] for stage in demo["stages"] for reading in stage["readings"]]
    assert (len(demo["stages"]), len(times), times) == (5, 15, sorted(times))
    for name, truth in demo["truth"].items():
        learned = demo["parameters"][name]
        assert learned["sd"] < 0.7 * demo["prior"][name]["sd"]
        assert abs(learned["mean"] - truth) < 3.5 * learned["sd"]


def test_version(cli):
    assert cli.text("--version") == f"nextpoint {version('nextpoint')}\n"
