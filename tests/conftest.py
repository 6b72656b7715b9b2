import os
from pathlib import Path

import pytest

from nextpoint_client import connect
from tests.databases import Postgres, postgres_binaries
from tests.servers import ServerProcess

SHARED_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


def give_up(reason):
    (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(reason)


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """Tests share compiled code with each other, and leave the user's own cache alone."""
    folder = tmp_path_factory.getbasetemp()
    folder = folder.parent if "PYTEST_XDIST_WORKER" in os.environ else folder
    os.environ.setdefault("NEXTPOINT_CACHE", str(folder / "cache"))


@pytest.fixture(scope="session")
def server_address(tmp_path_factory, private_cache):
    with ServerProcess(tmp_path_factory.mktemp("server") / "experiments.db") as server:
        yield server.address


@pytest.fixture(scope="session")
def client(server_address):
    with connect(server_address) as connected:
        yield connected


@pytest.fixture(scope="session")
def shared_data():
    """Finds a public data set, which is kept beside the checkout and never in it."""

    def find(name):
        if not (path := SHARED_DATA / name).exists():
            give_up(f"the data set {name} is not in ../shared/data")
        return path

    return find


@pytest.fixture(scope="session")
def postgres():
    if not postgres_binaries():
        give_up("PostgreSQL is not installed")
    # Only processes crash here, not the machine.
    with Postgres(fsync=False) as cluster:
        yield cluster


@pytest.fixture(params=["sqlite", "postgresql"])
def database_url(request, tmp_path):
    """An empty database of each kind."""
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path}/lab.db"
    return request.getfixturevalue("postgres").new_database()
