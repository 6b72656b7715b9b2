"""Doses and covariates as they are told, against the closed form of one compartment."""

import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nextpoint.history import amendments
from nextpoint_client import Conflict, InvalidInput, LimitExceeded, NotFound, connect
from tests.pk.loop_cases import Chart, level, patient
from tests.servers import ServerProcess

PLAN = [(0, 100), (12, 100), (24, 100), (36, 100)]


def predicted(experiment, time, **others):
    return experiment.predict({"TIME": time}, **others)[0].mean


def test_a_sample_at_a_dose_is_the_trough_unless_it_is_marked(client):
    experiment = client.create(patient())
    trough, peak = experiment.predict([{"TIME": 12}, {"TIME": 12, "after_dose": True}])
    assert (trough.mean, peak.mean) == pytest.approx((3.0119, 13.0119), abs=1e-4)


@pytest.mark.parametrize(("order", "reading"), [((0, 1), 3.0119), ((1, 0), 13.0119)])
def test_the_order_of_a_data_set_decides_a_tie(client, tmp_path, order, reading):
    tied = [f"1,12,.,{reading}", "1,12,100,."]
    lines = ["ID,TIME,AMT,DV", "1,0,100,.", *(tied[index] for index in order)]
    (path := tmp_path / "data.csv").write_text("\n".join(lines))
    experiment = client.create(patient())
    experiment.tell(path)
    # The other side of the dose is 20 standard deviations away.
    exact = -math.log(0.5 * math.sqrt(2 * math.pi))
    assert experiment.posterior().diagnostics.log_evidence == pytest.approx(exact, abs=1e-3)


def test_doses_count_as_told_until_they_are_voided(client):
    experiment = client.create(patient())
    told = [
        {"name": "iv:2", "time": 13.5},
        {"name": "iv:3", "missed": True},
        {"name": "iv:4", "amount": 50},
        {"time": 18, "amount": 30},
    ]
    receipt = experiment.tell(doses=told)
    real = [(0, 100), (13.5, 100), (18, 30), (36, 50)]
    assert [(dose.time, dose.amount) for dose in experiment.doses()] == real
    assert predicted(experiment, 40) == pytest.approx(level(40, real), rel=1e-6)
    for record in receipt.records:
        experiment.void_record(record, "wrong chart")
    assert predicted(experiment, 40) == pytest.approx(level(40, PLAN), rel=1e-6)
    assert [r.voided for r in experiment.records(include_voided=True)] == [True] * 4
    with pytest.raises(Conflict):
        experiment.void_record(receipt.records[0], "again")


def test_a_proposal_changes_one_prediction_only(client):
    experiment = client.create(patient())
    proposal = {"time": 24, "amount": 150, "every": 8, "count": 3}
    proposed = [*PLAN[:2], (24, 150), (32, 150), (40, 150)]
    assert predicted(experiment, 44, doses=proposal, replace_from=24) == pytest.approx(
        level(44, proposed), rel=1e-6
    )
    (area,) = experiment.predict(response="exposure", doses=proposal, replace_from=24)
    # What has not been cleared is still there, and the clearance is 1.
    assert area.mean == pytest.approx(650 - 10 * level(48, proposed), rel=1e-6)
    assert predicted(experiment, 44) == pytest.approx(level(44, PLAN), rel=1e-6)
    assert experiment.status().revision == 0


def test_the_probability_of_a_range(client):
    experiment = client.create(patient(spread=0.3))
    (volume,) = experiment.predict(response="V", between=(None, 10 * math.exp(0.3)))
    assert volume.probability == pytest.approx(0.8413, abs=4 * 0.37 / 4096**0.5)


def test_a_covariate_holds_from_its_record_on(client):
    experiment = client.create(patient())
    experiment.tell([{"WT": 70}, {"TIME": 4, "WT": 140}])
    assert predicted(experiment, 10) == pytest.approx(10 * math.exp(-0.4 - 1.2), rel=1e-6)


@pytest.mark.study
def test_doses_survive_a_crash(tmp_path):
    with ServerProcess(tmp_path / "a.db") as server, connect(server.address) as client:
        experiment = client.create(patient(spread=0.3))
        experiment.tell({"TIME": 14, "DV": 9, "WT": 80}, doses={"name": "iv:2", "time": 13})
        before = experiment.doses(), experiment.posterior(), experiment.history()
        server.kill()
    with ServerProcess(tmp_path / "a.db") as server, connect(server.address) as client:
        experiment = client.get(experiment.id)
        assert (experiment.doses(), experiment.posterior(), experiment.history()) == before


def test_a_change_may_hold_for_the_rest_of_a_series():
    chart = Chart(patient())
    chart.tell(doses={"name": "iv:3", "missed": True})
    chart.tell(doses={"name": "iv:2", "time": 14, "every": 8, "amount": 60, "onward": True})
    assert chart.doses() == [(0, 100), (14, 60), (30, 60)]
    chart.tell(doses={"name": "iv:3", "time": 23})
    assert chart.doses() == [(0, 100), (14, 60), (23, 60), (30, 60)]


def test_an_extra_dose_beside_a_planned_one_is_queried():
    chart = Chart(patient())
    (note,) = chart.tell(doses={"time": 12.5, "amount": 100}).notes
    assert "iv:2" in note
    assert not chart.tell(doses={"time": 18, "amount": 100}).notes


_AMENDMENT = st.fixed_dictionaries(
    {"name": st.sampled_from(["iv:1", "iv:2", "iv:4"]), "onward": st.booleans()},
    optional={"time": st.integers(0, 50), "amount": st.integers(0, 200)},
)


@settings(max_examples=30, derandomize=True, deadline=None, database=None)
@given(st.lists(_AMENDMENT, min_size=1, max_size=5), st.integers(0, 4))
def test_a_voided_dose_is_as_if_it_had_never_come(told, choice):
    voided, never = Chart(patient()), Chart(patient())
    wrong = voided.tell(doses=told).records[choice := choice % len(told)]
    voided.record(amendments.strike(voided.history, wrong, "typo"))
    never.tell(doses=told[:choice] + told[choice + 1 :])
    assert voided.regimen() == never.regimen()


@pytest.mark.parametrize(
    ("dose", "refusal", "cause"),
    [
        ({"name": "iv", "amount": 1}, InvalidInput, "series; name one of iv:1"),
        ({"name": "iv:9"}, NotFound, "no dose 'iv:9'"),
        ({"name": "iv:1", "missed": True, "time": 1}, InvalidInput, "missed dose has no time"),
        ({"name": "iv:1", "every": 6}, InvalidInput, "needs `onward`"),
        ({"name": "iv:1", "into": "central"}, InvalidInput, "into cannot be changed"),
        ({"time": 1}, InvalidInput, "needs its amount"),
        ({"time": -1, "amount": 1}, InvalidInput, "starts at 0"),
        ({"time": 1, "amount": math.nan}, InvalidInput, "amount is nan"),
        ({"time": 1, "amount": 1, "into": "centrl"}, InvalidInput, "did you mean 'central'"),
        ({"time": 1, "amount": 1, "count": 2}, InvalidInput, "count needs `every`"),
        ({"time": 1, "amount": 1, "every": 1, "count": 999}, LimitExceeded, "1,000 doses"),
        ({"time": "2027-01-01 08:00", "amount": 1}, InvalidInput, "`start` and a `time_zone`"),
        ({"time": 1, "amt": 1}, InvalidInput, "Did you mean `amount`"),
    ],
)
def test_a_bad_dose_is_refused(dose, refusal, cause):
    with pytest.raises(refusal, match=cause):
        Chart(patient()).tell(doses=dose)


def test_an_extra_dose_among_infusions_must_say_how_long_it_took():
    chart = Chart(patient(doses=[{"time": 0, "amount": 1, "into": "central", "duration": 2}]))
    with pytest.raises(InvalidInput, match="give a duration"):
        chart.tell(doses={"time": 5, "amount": 1})


def test_one_patient_does_not_take_the_rows_of_another():
    chart = Chart(patient())
    chart.tell([{"subject": "Ann", "TIME": 1, "DV": 9}])
    with pytest.raises(InvalidInput, match="subject 'Bo', and others are of 'Ann'"):
        chart.tell([{"subject": "Bo", "TIME": 2, "DV": 8}])


def test_a_misspelt_response_is_not_taken_for_a_change_of_covariates():
    with pytest.raises(InvalidInput, match="no column for the response DV; it has 'conc'"):
        Chart(patient()).tell([{"TIME": 1, "WT": 80, "conc": 9}])


def test_values_beyond_the_limits_are_censored():
    limited, plain = Chart(patient(lloq={"DV": 2}, uloq={"DV": 9})), Chart(patient())
    limited.tell([{"TIME": 1, "DV": value} for value in (0.4, "BLQ", 2, 11)])
    plain.tell([{"TIME": 1, "DV": value} for value in ("<2", "<2", 2, ">9")])
    ours, expected = limited.history.readings(), plain.history.readings()
    assert (ours.values == expected.values).all()
    assert (ours.kinds == expected.kinds).all()
    assert limited.readings[0]["responses"] == {"DV": 0.4}


def test_steady_states_rates_and_resets_of_a_data_set(client, tmp_path):
    (path := tmp_path / "data.csv").write_text(
        "ID,TIME,EVID,AMT,RATE,II,ADDL,SS\n1,0,1,100,0,12,1,1\n1,40,4,60,20,0,0,0"
    )
    experiment = client.create(patient())
    experiment.tell(path)
    for_ever = [(12 * number, 100) for number in range(-30, 2)]
    assert predicted(experiment, 17) == pytest.approx(level(17, for_ever), rel=1e-6)
    infused = 20 * (1 - math.exp(-0.3)) * math.exp(-0.2)
    assert predicted(experiment, 45) == pytest.approx(infused, rel=1e-6)
    with pytest.raises(InvalidInput, match="AMT cannot give doses"):
        experiment.predict(path)


def test_a_dose_that_passes_the_next_gets_a_note(client):
    experiment = client.create(patient())
    assert not experiment.tell(doses={"name": "iv:2", "time": 13}).notes
    (note,) = experiment.tell(doses={"name": "iv:2", "time": 24.25}).notes
    assert "iv:2 at 24.25 is now no earlier than iv:3 at 24" in note
