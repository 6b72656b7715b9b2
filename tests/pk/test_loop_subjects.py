"""Each subject has a clock, a budget and doses of its own."""

import pytest

from nextpoint.experiments import offline
from nextpoint_client import InvalidInput, NotFound, Stage
from nextpoint_client.spec_file import load_spec
from nextpoint_client.v1.service_pb2 import AskOptions
from tests.cli.conftest import CommandLine
from tests.loop import score
from tests.pk.loop_cases import cohort, patient


def times(points, subject):
    return [point["TIME"] for point in points if point["subject"] == subject]


def test_a_cohort_shares_a_schedule_and_the_next_is_asked_for(client):
    experiment = client.create(cohort({"min_gap": 1}, subjects=3, criterion="fisher_log_det"))
    stage = experiment.ask()
    assert times(stage.points, "1") == times(stage.points, "2") == times(stage.points, "3")
    assert (len(stage.points), [*stage.rse]) == (6, ["typical"])
    assert experiment.ask().waiting
    # With no id, a row settles the point of its own subject.
    rows = [{"subject": p["subject"], "TIME": p["TIME"], "DV": 6} for p in stage.points[::-1]]
    assert experiment.tell(rows).settled == [6, 5, 4, 3, 2, 1]
    assert experiment.ask().done
    assert {point["subject"] for point in experiment.ask(new_cohort=True).points} == {"4", "5", "6"}
    assert [subject.pending_count for subject in experiment.subjects()] == [0, 0, 0, 2, 2, 2]


def test_the_clock_and_the_budget_are_each_subjects_own(client):
    experiment = client.create(cohort({"min_gap": 1}))
    late = experiment.ask(subject="Ann", now=90, covariates={"WT": 55}).points
    early = experiment.ask(subject="Bo", deadline=40).points
    assert min(times(late, "Ann")) >= 90
    assert max(times(early, "Bo")) <= 40
    assert experiment.ask(subject="Ann").waiting
    assert experiment.pending("Bo") == early
    assert [subject.covariates for subject in experiment.subjects()] == [{"WT": 55}, {}]
    experiment.withdraw(late)
    assert len(experiment.ask(subject="Ann", deadline=40).points) == 2
    with pytest.raises(InvalidInput, match="is for subject 'Bo', not 'Ann'"):
        experiment.tell(early[0] | {"subject": "Ann", "DV": 1})
    with pytest.raises(InvalidInput, match="names no `subject`"):
        experiment.tell({"TIME": 1, "DV": 1})
    with pytest.raises(NotFound, match="did you mean 'Ann'"):
        experiment.posterior("Anne")


def test_a_dose_is_one_subjects_alone(client):
    experiment = client.create(cohort())
    experiment.tell({"WT": 70}, subject="Ann")
    experiment.tell(doses={"name": "iv:1", "amount": 50}, subject="Bo")
    ann, bo, new = experiment.predict([{"TIME": 6, "subject": name} for name in ("Ann", "Bo", "")])
    assert (bo.mean, new.mean) == pytest.approx((ann.mean / 2, ann.mean))


def test_groups_get_their_own_schedules_and_covariates(client):
    groups = [2, {"subjects": 1, "covariates": {"WT": 280}}]
    experiment = client.create(cohort({"min_gap": 1}, groups=groups, criterion="fisher_log_det"))
    points = experiment.ask().points
    assert [point["group"] for point in points] == [1, 1, 1, 1, 2, 2]
    assert times(points, "1") == times(points, "2") != times(points, "3")
    assert [subject.covariates for subject in experiment.subjects()] == [{}, {}, {"WT": 280}]


def test_the_commands_at_the_bedside(tmp_path, client, server_address):
    cli = CommandLine(tmp_path)
    cli.environment["NEXTPOINT_SERVER"] = server_address
    name = client.create(patient()).id
    assert cli.json("dose", name, "name=iv:2", "missed", "onward")["records"] == [1]
    assert [dose["name"] for dose in cli.json("show", name)["doses"]] == ["iv:1"]
    proposal = "--dose", "time=0,amount=50", "--replace-from", "0"
    (found,) = cli.json("predict", name, "TIME=10", *proposal, "--min", "1.8")["predictions"]
    assert (found["mean"], found["probability"]) == pytest.approx((1.839397, 1))
    cli.text("nonmem", name, "out.csv")
    assert (tmp_path / "out.csv").read_text().splitlines()[1] == "1,0,1,1,100,1,.,70"
    cli.text("void", name, "1", "--record", "--reason", "wrong patient")
    assert "iv:4" in cli.text("doses", name)


def test_design_gives_one_schedule_for_each_group_and_score_reads_it():
    spec = cohort({"min_gap": 1}, groups=[2, 3], criterion="fisher_log_det", at={"typical": 1})
    designed = offline.design(load_spec(spec), [], AskOptions(), lambda *_: None)
    points = Stage.from_message(designed.stage).points
    assert [(*point, point["group"]) for point in points] == [
        ("TIME", "group", group) for group in (1, 1, 2, 2)
    ]
    assert score(spec, points).worth.utility == pytest.approx(designed.worth.utility)
    with pytest.raises(InvalidInput, match="no points for group 2"):
        score(spec, points[:2])
