import pytest

from nextpoint.experiments.draft import Draft
from nextpoint_client.errors import InvalidInput
from nextpoint_client.v1.service_pb2 import PredictRequest
from tests.pk.loop_cases import Chart, patient


@pytest.mark.parametrize(
    ("name", "ending"), [("EXPOSURE", r"did you mean 'exposure'\?$"), ("c", "TIME to predict at$")]
)
def test_a_name_without_a_time(name, ending):
    with pytest.raises(InvalidInput, match=ending):
        Draft(Chart(patient()).history).predict(PredictRequest(response=name))
