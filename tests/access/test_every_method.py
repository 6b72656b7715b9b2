"""Walks every method of every service that the stubs define, by each way to the server."""

import importlib
import pkgutil
import time

import pytest
from google.protobuf.message_factory import GetMessageClass

from nextpoint_client import connect, v1
from nextpoint_client.v1 import access_pb2, service_pb2
from tests.access.wire import outcome
from tests.loop import decay

# Found afresh, so that a service that the server's own list leaves out fails here.
DESCRIPTORS = [
    method
    for module in pkgutil.iter_modules(v1.__path__)
    for service in importlib.import_module(
        f"{v1.__name__}.{module.name}"
    ).DESCRIPTOR.services_by_name.values()
    for method in service.methods
    if method.name != "Converse"
]
WAYS = [
    pytest.param(method, protocol, id=f"{method.name}-{protocol}")
    for method in DESCRIPTORS
    for protocol in ["grpc", "http"] + ["session"] * (not method.server_streaming)
]
ROLES = ["read", "measure", "manage"]
# With these, most requests that change something would succeed if they were let through.
DETAILS = {
    "observation": 1,
    "operation_id": "first-ask",
    "reason": "a test",
    "state": "POINT_STATE_WITHDRAWN",
}
# No other method may admit a reader.
READING = ("Get", "List", "Watch", "Predict", "Export", "Verify")
# These name no experiment, and so act within the caller's own project or on nothing stored.
UNNAMED = {
    "CreateExperiment",
    "GetCaller",
    "ImportExperiment",
    "ListExamples",
    "ListExperiments",
    "ReadSpec",
    "ReadTable",
}


@pytest.fixture(scope="module")
def strangers(shared):
    revoked = shared.grant("manage")
    shared.tokens.revoke(revoked)
    valid = shared.holders["manage"]
    return {
        "missing": None,
        "malformed": "letmein",
        "only the id": valid[3:11],
        "one digit off": valid[:-1] + ("1" if valid[-1] == "0" else "0"),
        "expired": shared.grant("manage", expires=time.time() - 1),
        "revoked": revoked,
    }


@pytest.fixture(scope="module")
def foreigner(shared):
    return shared.grant("manage", project="another")


@pytest.mark.parametrize(("descriptor", "protocol"), WAYS)
def test_each_method_refuses_whom_it_should(shared, strangers, foreigner, descriptor, protocol):
    details = {key: DETAILS[key] for key in DETAILS.keys() & descriptor.input_type.fields_by_name}
    request = GetMessageClass(descriptor.input_type)(**details)
    if descriptor.name not in UNNAMED:
        request.experiment_id = shared.experiment.id
    before = shared.experiment.status()
    least = descriptor.GetOptions().Extensions[access_pb2.role] - 1
    assert descriptor.name.startswith(READING) or least > 0

    def status(token):
        return outcome(getattr(shared.wire, protocol)(request, token))

    if least == 0:
        # First, so that the others meet whatever the server has cached for the project's own.
        assert status(shared.holders["read"]) in ("OK", "INVALID_ARGUMENT")
    assert {who: status(token) for who, token in strangers.items()} == dict.fromkeys(
        strangers, "UNAUTHENTICATED"
    )
    for role in ROLES[:least]:
        assert status(shared.holders[role]) == "PERMISSION_DENIED"
    if descriptor.name not in UNNAMED:
        assert status(foreigner) == "NOT_FOUND"
        request.experiment_id = "0" * 12
    assert shared.experiment.status() == before
    # The least role passes the gate, and so meets whatever the handler makes of an empty request.
    expected = {"OK", "INVALID_ARGUMENT"} if descriptor.name in UNNAMED else {"NOT_FOUND"}
    assert status(shared.holders[ROLES[least]]) in expected


def test_projects_share_neither_lists_nor_request_ids(shared, foreigner, certificates):
    with connect(shared.server.address, token=foreigner, ca=certificates.ca) as other:
        assert list(other.list()) == []
        own = other.create(decay(budget=6), request_id="first")
        assert own.id != shared.experiment.id
        assert [experiment.id for experiment in other.list()] == [own.id]
    reply, _ = shared.wire.http(service_pb2.ListExperimentsRequest(), shared.holders["read"])
    assert [experiment.id for experiment in reply.experiments] == [shared.experiment.id]


def test_importing_another_projects_export_gives_no_hold_on_the_original(
    shared, certificates, tmp_path
):
    before = shared.experiment.status()
    shared.experiment.export(tmp_path / "study.jsonl")
    token = shared.grant("manage", project="a third")
    with connect(shared.server.address, token=token, ca=certificates.ca) as other:
        copy = other.import_(tmp_path / "study.jsonl")
        assert copy.id != shared.experiment.id
        copy.purge(reason="a test")
    assert shared.experiment.status() == before
    assert len(shared.experiment.observations()) == 1
