"""The survey still runs, and notices a call that fails or never ends."""

import pytest

from tests.benchmarks.survey import __main__ as survey
from tests.benchmarks.survey.actions import Action
from tests.benchmarks.survey.features import FEATURES
from tests.conftest import give_up
from tests.page.browser import chromium

PATIENT = ["--size", "small", "--limit", "300"]


@pytest.mark.parametrize(
    "features", [["tell", "export"], pytest.param([*FEATURES], marks=pytest.mark.study)]
)
def test_each_interface_has_a_time(features):
    if not chromium():
        give_up("Chromium is not on PATH")
    results = survey.survey(survey.parse([*features, *PATIENT, "--minutes", "60"]))
    assert {interface for _, interface, _ in results} == {*survey.INTERFACES}
    assert all(isinstance(seconds, float) for seconds in results.values()), results
    assert "| `export` |" in "".join(survey.tables(results))


def test_a_wrong_answer_fails_and_an_endless_call_is_ended():
    def endless(client, scene, out):
        while True:
            client.list()

    with survey.laboratory() as lab:
        scene = FEATURES["ask"].scene(lab, 1)
        ready = FEATURES["ask"]._replace(scene=lambda *_: scene, action=Action(endless))
        assert survey.outcome(lab, ready, "small", "grpc", 0.2) == "too slow"
        wrong = ready._replace(action=Action(lambda client, *_: len(client.list()) + 1))
        assert survey.outcome(lab, wrong, "small", "grpc", 300) == "FAILED"
        # The server that took over has the same experiments.
        assert lab.grpc.get(scene.id).id == scene.id
