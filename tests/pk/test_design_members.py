"""The information of many subjects at once, against that of each in turn."""

from dataclasses import replace

import numpy as np
import pytest

from nextpoint.criteria.cohort.members import members_of
from nextpoint.criteria.cohort.study import Sample
from tests.loop import Loop
from tests.pk.design_cases import warfarin


@pytest.mark.parametrize("information", ["block", "full"])
def test_subjects_taken_together_have_the_sum_of_their_information(information):
    spec = warfarin(information=information, at=None) | {"covariates": {"WT": 70}}
    spec["individual"]["V"] = "lognormal(log(tvV * WT / 70), sqrt(varV))"
    loop, rng = Loop(spec), np.random.default_rng(0)
    rows = [
        {"subject": f"s{i}", "WT": 60 + 3 * i, "TIME": time, "DV": "<5" if i == 4 else 5}
        for i in range(7)
        for time in rng.uniform(2, 30, 2 + i % 2)
    ]
    loop.tell(*rows, doses=[{"subject": "s2", "time": 1, "amount": 20, "into": "central"}])
    knowledge, planner = loop.draft.situation(), loop.draft.history.problem.planner
    roster = knowledge.roster._replace(focus=(0,))
    knowledge = replace(knowledge, readings=knowledge.readings._replace(roster=roster))
    sample = Sample(planner.study(knowledge), np.array([0, 5, 9]), 1, rng)
    members = members_of(knowledge, range(7))
    alone = sum(sample.information(member, knowledge.pending[:0]) for member in members)
    assert sample.in_hand(members) == pytest.approx(alone, rel=1e-6, abs=1e-6)
