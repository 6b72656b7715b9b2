"""The HTTP port of a server with no set-up: its JSON, and what it refuses to browsers."""

import gzip
import json
import os
import re
import subprocess
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nextpoint.api.browsers import is_our_host
from nextpoint.api.codecs import JSON
from nextpoint_client import InvalidInput, connect
from nextpoint_client.services import MAX_MESSAGE_BYTES
from nextpoint_client.v1 import service_pb2
from tests.access.conftest import Lab
from tests.access.wire import Wire, outcome
from tests.loop import decay

ROW = {"cells": {"t": {"number": 1}, "y": {"number": 8}}}
TELL = "/nextpoint.v1.ExperimentService/Tell"


@pytest.fixture(scope="module")
def wire(tmp_path_factory):
    with Lab(f"sqlite:///{tmp_path_factory.mktemp('open')}/lab.db") as lab:
        yield Wire(lab.serve())


@pytest.fixture
def experiment(wire):
    with connect(wire.address) as client:
        yield client.create(decay(budget=6))


def test_the_loop_in_the_manual_runs_as_printed(wire, tmp_path):
    manual = (Path(__file__).parents[2] / "docs" / "http.md").read_text(encoding="utf-8")
    (script,) = re.findall("```sh\n(.*?)```", manual, re.DOTALL)
    assert script.startswith("server=http://127.0.0.1:50080\n")
    printed = subprocess.check_output(
        ["bash", "-euo", "pipefail", "-c", script.replace("50080", str(wire.page.port))],
        cwd=tmp_path,
        env=os.environ | {"no_proxy": "127.0.0.1"},
        text=True,
        timeout=600,
    )
    found = {each["name"]: each for each in map(json.loads, re.findall("{.*?}", printed, re.S))}
    assert found["k"]["sd"] < 0.01
    for name, truth in {"c0": 9, "k": 0.25}.items():
        assert abs(found[name]["mean"] - truth) < found[name]["sd"]
    with connect(wire.address) as client:
        (done,) = [each for each in client.list() if len(each.observations()) == 6]
        assert done.ask().done
        assert done.posterior().parameters["k"].mean == found["k"]["mean"]


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "https://other.example"},
        {"Origin": "null"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "https://127.0.0.1:PORT"},
        {"Origin": "http://127.0.0.1:PORT.other.example"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site"},
        {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "iframe"},
        {"Host": "other.example:PORT"},
        {"Host": "other.example:PORT", "Origin": "http://other.example:PORT"},
        {"Host": "localhost.other.example"},
        {"Host": "127.0.0.1@other.example"},
        {"Host": "other.example", "X-Forwarded-Host": "localhost"},
        {"Host": ""},
    ],
    ids=str,
)
def test_a_foreign_origin_or_host_can_neither_read_nor_write(wire, experiment, headers):
    headers = {key: value.replace("PORT", str(wire.page.port)) for key, value in headers.items()}
    for name, body in {"Tell": {"rows": [ROW]}, "GetExperiment": {}}.items():
        status, reply = wire.post(name, {"experimentId": experiment.id, **body}, headers)
        assert (status, reply["code"]) == (403, "permission_denied")
    for path in ("/", "/metrics"):
        assert wire.fetch(path, headers=headers)[0] == 403
    assert wire.fetch(TELL, "OPTIONS", headers=headers)[0] == 403
    assert not experiment.observations()


def test_the_page_itself_and_a_link_to_it_are_let_in(wire, experiment):
    for host in ("127.0.0.1:1", "LOCALHOST:8", "[::1]:9"):
        own = {"Host": host, "Origin": f"http://{host}", "Sec-Fetch-Site": "same-origin"}
        assert wire.post("GetExperiment", {"experimentId": experiment.id}, own)[0] == 200
    link = {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}
    status, page = wire.fetch("/", headers=link)
    assert (status, page[:15].lower()) == (200, b"<!doctype html>")


def test_the_names_in_a_certificate_are_ours(shared):
    for host, status in {"lab.example.org:443": 200, "example.org": 403}.items():
        assert shared.wire.fetch("/", headers={"Host": host})[0] == status
    hosts = "a.example.org", "a.b.example.org", "example.org"
    assert [is_our_host(host, ["*.example.org"]) for host in hosts] == [True, False, False]


@pytest.mark.parametrize(
    "content_type",
    ["text/plain", "application/x-www-form-urlencoded", "multipart/form-data", "json", "", None],
)
def test_what_a_form_can_send_is_refused(wire, experiment, content_type):
    body = json.dumps({"experimentId": experiment.id, "rows": [ROW]})
    headers = {} if content_type is None else {"Content-Type": content_type}
    assert wire.fetch(TELL, "POST", body=body, headers=headers)[0] == 415
    assert wire.fetch(f"{TELL}?encoding=json&message=%7B%7D")[0] == 405
    assert not experiment.observations()


@pytest.mark.parametrize("path", ["/", "/metrics", "/readyz", "/absent", TELL])
def test_every_reply_has_the_security_headers(wire, path):
    verb, body = ("POST", "{}") if path == TELL else ("GET", None)
    with wire.response(verb, path, body, {"Content-Type": "application/json"}) as response:
        headers = {key.lower(): value for key, value in response.getheaders()}
    assert "frame-ancestors 'none'" in headers["content-security-policy"]
    assert "unsafe" not in headers["content-security-policy"]
    assert (headers["x-content-type-options"], headers["cache-control"]) == ("nosniff", "no-store")
    assert not [key for key in headers if key.startswith(("access-control", "set-cookie"))]


@pytest.mark.parametrize("path", ["/../__init__.py", "/%2e%2e/__init__.py", "//etc/passwd", "/%00"])
def test_only_the_pages_files_are_served(wire, path):
    assert wire.fetch(path)[0] == 404


@pytest.mark.parametrize(
    ("rest", "message"),
    [
        ('"row": []', "unknown key 'row'; did you mean 'rows'"),
        ('"rows": [{"cells": {"y": {"numbr": 8}}}]', r"rows\[0\].cells.y: unknown key 'numbr'"),
        ('"rows": [{"cells": {"y": 8}}]', r"cells.y: expected an object .*'number', 'text'"),
        ('"rows": [{"cells": {"y": {"number": true}}}]', "y.number: it cannot be true or false"),
        ('"rows": [{"cells": {"y": {"number": NaN}}}]', "NaN"),
        ('"rows": [{"cells": {"y": {"number": 1, "text": "2"}}}]', "multiple"),
        ('"rows": [{"cells": {"y": {"text": "\\ud800"}}}]', "surrogate"),
        ('"rows": [{"cells": {"y": {}, "y": {}}}]', "'y' is given twice"),
        ('"rows": [[]]', r"rows\[0\]: expected an object"),
        ('"rows": {"cells": {}}', "rows: expected a list"),
        ('"experiment_id": "other"', "the same key"),
        ('"rows": ' + "[" * 100_000, "not JSON"),
    ],
    ids=lambda text: text[:50],
)
def test_json_that_would_be_misread_is_refused_by_name(wire, experiment, rest, message):
    status, reply = wire.post("Tell", f'{{"experimentId": "{experiment.id}", {rest}}}')
    assert (status, reply["code"]) == (400, "invalid_argument")
    assert re.search(message, reply["message"])
    assert not experiment.observations()


KEYS = st.sampled_from(
    [
        "rows",
        "cells",
        "number",
        "text",
        "line",
        "options",
        "count",
        "now",
        "doses",
        "requestId",
        "y",
    ]
)
VALUES = st.recursive(
    st.none()
    | st.booleans()
    | st.floats()
    | st.integers()
    | st.just(10**400)
    | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=2),
)


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(VALUES)
def test_any_json_is_refused_or_survives_a_round_trip(document):
    try:
        request = JSON.decode(json.dumps(document).encode(), service_pb2.StepRequest)
    except InvalidInput:
        return
    assert isinstance(document, dict)
    assert JSON.decode(JSON.encode(request), service_pb2.StepRequest) == request


def test_each_way_of_sending_json_counts_as_the_same_request(wire, experiment):
    text = json.dumps({"experiment_id": experiment.id, "requestId": "é", "rows": [ROW]})
    replies = [wire.post("Tell", text.encode(name)) for name in ("utf-8", "utf-8-sig", "utf-16")]
    replies.append(wire.post("Tell", gzip.compress(text.encode()), {"Content-Encoding": "gzip"}))
    replies.append(wire.post("Tell", text, {"Cookie": "another-program=\xff"}))
    assert replies == [(200, replies[0][1])] * 5
    assert len(experiment.observations()) == 1
    assert wire.post("Ask", {"experimentId": experiment.id})[1]["stage"]["done"] is False


def test_a_binary_request_that_would_be_misread_is_refused(wire, experiment):
    request = service_pb2.GetExperimentRequest(experiment_id=experiment.id)
    unknown_field = b"\xf8\x07\x01"
    for payload in (request.SerializeToString() + unknown_field, b"\xff"):
        assert outcome(wire.grpc(request, payload=payload)) == "INVALID_ARGUMENT"


def test_a_message_past_the_limit_is_refused_unread(wire):
    declared = {"Content-Length": str(MAX_MESSAGE_BYTES + 1)}
    packed = gzip.compress(b" " * (MAX_MESSAGE_BYTES + 1), 1)
    for body, headers in [(b"", declared), (packed, {"Content-Encoding": "gzip"})]:
        status, reply = wire.post("Tell", body, headers)
        assert (status, reply["code"]) == (429, "resource_exhausted")
        assert "64 MiB" in reply["message"]
