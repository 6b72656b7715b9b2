"""The commands that talk to a server."""

import pytest


@pytest.fixture
def experiment(cli, server_address):
    cli.environment["NEXTPOINT_SERVER"] = server_address
    return cli.text("create", "line.yaml").strip()


def test_the_loop_as_json(cli, experiment):
    stage = cli.json("ask", experiment, "--count", "2", "--request-id", "first")
    assert stage["points"] == [{"x": 1.23456789, "point": point} for point in (1, 2)]
    assert cli.json("ask", experiment, "--count", "2", "--request-id", "first") == stage
    assert cli.json("tell", experiment, "point=1", "x=1", "y=5")["settled"] == [1]

    shown = cli.json("show", experiment)
    assert shown["pending"] == cli.json("pending", experiment)["points"] == stage["points"][1:]
    assert (shown["observation_count"], shown["budget_spent"], shown["budget"]) == (1, 2, 4)
    assert shown["parameters"]["theta"]["mean"] == pytest.approx(1, abs=0.1)
    (prediction,) = cli.json("predict", experiment, "x=2")["predictions"]
    assert prediction["mean"] == pytest.approx(2, abs=0.2)
    assert experiment in [entry["id"] for entry in cli.json("list")["experiments"]]


def test_the_loop_as_tables(cli, experiment):
    asked = cli.text("ask", experiment, "--count", "4", "--covariate", "noise=3")
    assert asked.split()[:5] == ["point", "x", "(m)", "1", "1.23456789"]
    assert cli.text("ask", experiment).startswith("Waiting: ")

    (cli.folder / "run=1.csv").write_text("point;x;y;tube\n1;0,5;<0,5;a\n2;1;;b\n")
    told = cli.text("tell", experiment, "run=1.csv")
    for part in ("Stored 1 observation", "settling point 1", "line 3", "tube"):
        assert part in told
    assert "<0.5" in cli.text("observations", experiment)
    assert "reading 97.5%" in cli.text("predict", experiment, "x=1")
    shown = cli.text("show", experiment)
    assert "1 observation, 3 pending, 4 of the budget of 4 spent" in shown
    for output in (shown, cli.text("list")):
        assert r"[bold]line\x1b[31m" in output


def test_amendments(cli, experiment):
    cli.text("ask", experiment, "--count", "3")
    for command, point in (("withdraw", "1"), ("fail", "2"), ("unreachable", "3")):
        cli.text(command, experiment, point)
    (cli.folder / "data.csv").write_text("x,y\n1,0.4\n1,3\n")
    cli.text("tell", experiment, "data.csv")
    cli.text("void", experiment, "1", "--reason", "wrong tube")
    cli.text("correct", experiment, "2", "y=0.3", "--reason", "typo")
    cli.text("narrow", experiment, "x", "--max", "0.5")

    (kept,) = cli.json("observations", experiment)["observations"]
    assert (kept["row"]["y"], kept["corrects"]) == (0.3, 2)
    assert "void: wrong tube" in cli.text("observations", experiment, "--all")
    assert cli.json("ask", experiment)["points"] == [{"x": 0.5, "point": 4}]
    events = cli.json("history", experiment)["events"]
    released = [event["description"] for event in events if event["kind"] == "released"]
    for description, state in zip(released, ("withdrawn", "failed", "unreachable"), strict=True):
        assert state in description.lower()
    assert "wrong tube" in cli.text("history", experiment)


def test_refusals(cli, experiment):
    assert "absent" in cli.refusal("show", "absent", "--json")
    assert "Cannot read absent.csv" in cli.refusal("tell", experiment, "absent.csv")
    assert "NAME=VALUE" in cli.refusal("tell", experiment, "x=1", "2")
    assert "given twice" in cli.refusal("tell", experiment, "x=1", "y=1", "y=2")
    assert "0,5" in cli.refusal("tell", experiment, "x=1", "y=0,5")
    assert "not a number" in cli.refusal("ask", experiment, "--covariate", "noise=high")
    assert "HOST:PORT" in cli.refusal("list", "--server", "50051")
    assert cli.json("observations", experiment) == {"observations": []}
