from contextlib import ExitStack
from types import SimpleNamespace

import pytest

from nextpoint.api.certificates import server_identity
from nextpoint.api.server import start_server
from nextpoint.api.settings import Settings
from nextpoint.store.database import open_database
from nextpoint.store.tokens import Tokens
from nextpoint_client import connect
from tests.access.wire import Wire
from tests.loop import decay


@pytest.fixture(scope="session")
def certificates(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tls")
    authority, identity = server_identity(["lab.example.org"])
    (folder / "ca.pem").write_bytes(authority)
    (folder / "server.pem").write_bytes(identity.private)
    return SimpleNamespace(ca=folder / "ca.pem", tls=folder / "server.pem")


class Lab(ExitStack):
    """A database, its tokens, and servers on it in this process."""

    def __init__(self, url):
        super().__init__()
        self.url = url
        engine = open_database(url)
        self.callback(engine.dispose)
        self.tokens = Tokens(engine)

    def grant(self, role, project="trial", expires=None):
        return self.tokens.create(f"{role}r", project, role, expires)[0]

    def serve(self, **settings):
        server = start_server(0, self.url, Settings(**settings))
        self.callback(server.stop)
        return server


@pytest.fixture
def new_lab():
    with ExitStack() as stack:
        yield lambda url: stack.enter_context(Lab(url))


@pytest.fixture
def lab(new_lab, tmp_path):
    return new_lab(f"sqlite:///{tmp_path}/lab.db")


@pytest.fixture(scope="module")
def shared(tmp_path_factory, certificates):
    """A server with TLS and tokens, and an experiment in `trial` with a reading and a point."""
    with Lab(f"sqlite:///{tmp_path_factory.mktemp('shared')}/lab.db") as lab:
        lab.holders = {role: lab.grant(role) for role in ("read", "measure", "manage")}
        lab.server = lab.serve(tls=certificates.tls)
        lab.wire = Wire(lab.server, certificates.ca)
        token = lab.holders["manage"]
        client = lab.enter_context(connect(lab.server.address, token=token, ca=certificates.ca))
        lab.experiment = client.create(decay(budget=6), request_id="first")
        lab.experiment.tell([{"t": 1, "y": 8}])
        lab.experiment.start_ask(request_id="first-ask").result()
        yield lab
