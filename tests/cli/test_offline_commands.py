"""`design`, `fit` and `score` on a straight line, where every answer has a closed form."""

import math

import pytest

HIGHEST = 1.23456789


def gain(x, variance=1.0):
    return math.log(1 + variance * x**2 / 4) / 2


def test_score_reads_what_design_wrote(cli):
    (cli.folder / "plan.json").write_text(cli.text("design", "line.yaml", "--json"))
    scored = cli.json("score", "line.yaml", "plan.json")
    assert scored["utility"] == pytest.approx(gain(HIGHEST), abs=0.015)
    assert scored["efficiency"] == pytest.approx(1, abs=0.1)
    assert "rse" not in scored


def test_design_and_score_take_data(cli):
    (cli.folder / "data.csv").write_text("x,y\n2,0\n")
    (cli.folder / "points.csv").write_text("x\n1\n")
    designed = cli.json("design", "line.yaml", "--data", "data.csv")
    assert designed["points"] == [{"x": HIGHEST}]
    assert designed["utility"] == pytest.approx(gain(HIGHEST, 0.5), abs=0.015)
    scored = cli.json("score", "line.yaml", "points.csv", "--data", "data.csv")
    assert scored["utility"] == pytest.approx(gain(1, 0.5), abs=0.015)


def test_a_spent_budget_leaves_nothing_to_design(cli):
    (cli.folder / "data.csv").write_text("x,y\n" + "1,0\n" * 4)
    designed = cli.json("design", "line.yaml", "--data", "data.csv")
    assert (designed["points"], designed["done"], designed["utility"]) == ([], True, None)


def test_fisher_scores_have_standard_errors(cli):
    spec = cli.folder / "line.yaml"
    spec.write_text(
        spec.read_text().replace("budget: 4", "criterion: fisher_log_det, at: {theta: 5}")
    )
    (cli.folder / "points.csv").write_text("x\n1\n")
    scored = cli.json("score", "line.yaml", "points.csv")
    assert scored["utility"] == pytest.approx(math.log(1 / 4), abs=1e-4)
    assert scored["rse"] == {"theta": pytest.approx(40, abs=0.01)}
    assert "40%" in cli.text("score", "line.yaml", "points.csv")
    assert "1.23456789" in cli.text("design", "line.yaml", "--count", "2")


def test_fit(cli):
    (cli.folder / "data.csv").write_text("x,y,tube\n1,5,a\n1,NA,b\n")
    theta = cli.json("fit", "line.yaml", "data.csv")["parameters"]["theta"]
    sd = math.sqrt(0.8)
    expected = {"mean": 1, "sd": sd, "q025": 1 - 1.96 * sd, "median": 1, "q975": 1 + 1.96 * sd}
    assert theta == pytest.approx(expected, abs=0.15)
    table = cli.text("fit", "line.yaml", "data.csv")
    for part in ("theta", "From 1 observation", "line 3", "tube"):
        assert part in table


def test_refusals(cli):
    (cli.folder / "data.csv").write_text("Monday\nx,y\n1,2\n1,high\n")
    (cli.folder / "plan.json").write_text('{"times": [1]}')
    assert "line 4" in cli.refusal("fit", "line.yaml", "data.csv", "--json").lower()
    assert "plan.json: expected JSON like" in cli.refusal("score", "line.yaml", "plan.json")
    assert "Cannot read absent.yaml" in cli.refusal("design", "absent.yaml")


def test_a_weak_search_does_not_flatter_a_score(cli):
    path = cli.folder / "line.yaml"
    weak = "search: muller, search_settings: {iterations: 1, restarts: 1, exchanges: 0}"
    path.write_text(path.read_text().replace("budget: 4", f"budget: 4, {weak}"))
    (cli.folder / "points.csv").write_text("x\n" + "0.5\n" * 4)
    best = cli.json("score", "line.yaml", "points.csv")["best"]["utility"]
    assert best == pytest.approx(math.log(1 + HIGHEST**2) / 2, abs=0.01)
