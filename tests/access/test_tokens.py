"""When a server needs tokens and TLS, and how tokens end."""

import sqlite3
import ssl
import time
from contextlib import closing

import grpc
import pytest

from nextpoint.api import certificates as making
from nextpoint.api import server as serving
from nextpoint_client import connect
from nextpoint_client.errors import InvalidInput, PermissionDenied, Unauthenticated, Unavailable
from nextpoint_client.route import Route
from nextpoint_client.v1.access_pb2 import ROLE_MEASURE, GetCallerRequest
from nextpoint_client.v1.operations_pb2 import WatchExperimentRequest
from tests.access.wire import Wire, outcome
from tests.databases import wait_until
from tests.loop import decay

WHO = GetCallerRequest()


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "192.0.2.7", "2001:db8::7"])
def test_any_other_address_needs_tls_and_tokens(lab, certificates, host, monkeypatch):
    class WouldBind(Exception):
        pass

    def bind(*_, **__):
        raise WouldBind

    # Both ways to a port are cut, so nothing is bound whatever the outcome.
    monkeypatch.setattr(serving, "HttpServer", bind)
    monkeypatch.setattr(grpc, "server", bind)
    with pytest.raises(InvalidInput, match="needs TLS and tokens"):
        lab.serve(host=host)
    with pytest.raises(InvalidInput, match="needs tokens, and the database has none"):
        lab.serve(host=host, tls=certificates.tls)
    lab.grant("read")
    with pytest.raises(InvalidInput, match="needs TLS and tokens"):
        lab.serve(host=host)
    with pytest.raises(WouldBind):
        lab.serve(host=host, tls=certificates.tls)


def test_the_first_token_closes_a_running_server_for_good(lab):
    wire = Wire(lab.serve())
    assert next(wire.grpc(WHO)).name == "local"
    token = lab.grant("measure")
    wait_until(lambda: outcome(wire.grpc(WHO)) == "UNAUTHENTICATED", "the server to notice")
    caller = next(wire.http(WHO, token))
    assert (caller.name, caller.project, caller.role) == ("measurer", "trial", ROLE_MEASURE)
    lab.tokens.revoke(token)
    for each in (wire, Wire(lab.serve())):
        assert outcome(each.grpc(WHO)) == outcome(each.http(WHO)) == "UNAUTHENTICATED"


def test_a_new_token_is_never_taken_for_an_anonymous_caller(lab):
    wire = Wire(lab.serve())
    assert next(wire.grpc(WHO, lab.grant("read"))).project == "trial"


def test_revoking_reaches_every_server_and_stream_at_once(new_lab, database_url):
    lab = new_lab(database_url)
    manager, reader = lab.grant("manage"), lab.grant("read")
    one, other = Wire(lab.serve()), Wire(lab.serve())
    with connect(one.address, token=manager) as client:
        experiment = client.create(decay(budget=6))
        watch = WatchExperimentRequest(experiment_id=experiment.id)
        streams = [one.grpc(watch, reader), other.http(watch, reader)]
        assert [next(stream).revision for stream in streams] == [0, 0]
        experiment.tell([{"t": 1, "y": 8}])
        for stream in streams:
            assert any(reply.revision == 1 for reply in stream)
        lab.tokens.revoke(reader[3:11])
        for wire in (one, other):
            assert outcome(wire.grpc(WHO, reader)) == "UNAUTHENTICATED"
        experiment.tell([{"t": 2, "y": 7}])
    for stream in streams:
        *replies, status = stream
        assert status == "UNAUTHENTICATED"
        assert {reply.revision for reply in replies} <= {1}


def test_a_token_expires_while_in_use(shared, monkeypatch):
    token = shared.grant("read", expires=(expiry := time.time() + 3600))
    assert outcome(shared.wire.grpc(WHO, token)) == "OK"
    monkeypatch.setattr("nextpoint.store.tokens.time.time", lambda: expiry)
    assert outcome(shared.wire.grpc(WHO, token)) == "UNAUTHENTICATED"


def test_the_database_holds_no_token(lab, tmp_path):
    secret = lab.grant("manage").rpartition("_")[2]
    with closing(sqlite3.connect(tmp_path / "lab.db")) as database:
        dump = "\n".join(database.iterdump()).lower()
    assert "manager" in dump
    assert secret not in dump
    assert secret.encode().hex() not in dump


def test_the_client_raises_what_the_server_refuses_and_reads_the_environment(
    shared, certificates, monkeypatch
):
    monkeypatch.setenv("NEXTPOINT_SERVER", shared.server.address)
    monkeypatch.setenv("NEXTPOINT_CA", str(certificates.ca))
    monkeypatch.setenv("NEXTPOINT_TOKEN", shared.holders["read"] + "\n")
    with connect() as client, pytest.raises(PermissionDenied, match="needs the role measure"):
        client.get(shared.experiment.id).ask()
    with connect(token="") as client, pytest.raises(Unauthenticated, match="NEXTPOINT_TOKEN"):
        client.list()


def test_the_client_trusts_only_its_authority(shared, tmp_path):
    (tmp_path / "other.pem").write_bytes(making.server_identity([])[0])
    for ca in (tmp_path / "other.pem", ""):
        client = connect(shared.server.address, ca=ca, retry_seconds=0)
        with client, pytest.raises(Unavailable, match="NEXTPOINT_CA"):
            client.list()


@pytest.mark.parametrize(
    ("address", "is_plain"),
    [
        ("127.0.0.1:1", True),
        ("localhost:1", True),
        ("[::1]:1", True),
        ("lab.example.org:1", False),
        ("localhost.example.org:1", False),
        ("127.0.0.1.example.org:1", False),
        ("192.0.2.7:1", False),
        ("0.0.0.0:1", False),
    ],
)
def test_only_loopback_is_reached_in_the_clear(address, is_plain, monkeypatch):
    monkeypatch.setattr(grpc, "insecure_channel", lambda *_: "plain")
    monkeypatch.setattr(grpc, "secure_channel", lambda *_: "tls")
    assert Route(address, "token").open_channel() == ("plain" if is_plain else "tls")


@pytest.mark.parametrize(
    "arguments",
    [
        {"address": "example.org:1@127.0.0.1:1"},
        {"address": "127.0.0.1:1#example.org"},
        {"token": "two secrets"},
        {"token": 7},
        {"ca": "absent.pem"},
        {"ca": __file__},
    ],
)
def test_bad_credentials_are_refused_by_name_and_not_repeated(arguments):
    with pytest.raises(InvalidInput, match=next(iter(arguments))) as refusal:
        connect(**{"address": "127.0.0.1:1"} | arguments)
    assert "secrets" not in str(refusal.value)


def test_client_certificates_are_needed_on_both_ports(lab, certificates, tmp_path):
    ours, theirs = making.client_authority(), making.client_authority()
    (tmp_path / "clients.pem").write_bytes(ours.public)
    for name, authority in {"ours": ours, "theirs": theirs}.items():
        identity = making.client_identity("j.smith", 1, authority.private)
        (tmp_path / name).write_bytes(identity.private)
    token = lab.grant("read")
    server = lab.serve(tls=certificates.tls, client_ca=tmp_path / "clients.pem")
    wire = Wire(server, certificates.ca, tmp_path / "ours")
    for protocol in (wire.grpc, wire.http):
        assert [outcome(protocol(WHO, each)) for each in (token, None)] == ["OK", "UNAUTHENTICATED"]
    for certificate in (None, tmp_path / "theirs", certificates.tls):
        wire = Wire(server, certificates.ca, certificate)
        assert outcome(wire.grpc(WHO, token)) == "UNAVAILABLE"
        with pytest.raises((ssl.SSLError, ConnectionError)):
            outcome(wire.http(WHO, token))


def test_an_unusable_certificate_stops_the_start(lab, certificates, tmp_path, monkeypatch):
    monkeypatch.setattr(making, "SERVER_DAYS", -0.5)
    (tmp_path / "old.pem").write_bytes(making.server_identity([])[1].private)
    for settings, message in [
        ({"tls": tmp_path / "absent.pem"}, "cannot be read"),
        ({"tls": certificates.ca}, "its key"),
        ({"tls": certificates.tls, "tls_key": tmp_path / "old.pem"}, "its key"),
        ({"tls": tmp_path / "old.pem"}, "expired"),
        ({"tls": certificates.tls, "client_ca": tmp_path / "lab.db"}, "--client-ca"),
        ({"client_ca": certificates.ca}, "needs --tls"),
        ({"host": "lab.example.org"}, "IP address"),
    ]:
        with pytest.raises(InvalidInput, match=message):
            lab.serve(**settings)
