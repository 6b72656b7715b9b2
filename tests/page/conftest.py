import pytest

from nextpoint_client import connect
from tests.servers import ServerProcess


@pytest.fixture(scope="session")
def page_server(tmp_path_factory, private_cache):
    with ServerProcess(tmp_path_factory.mktemp("page") / "experiments.db") as server:
        yield server


@pytest.fixture(scope="session")
def instrument(page_server):
    """A gRPC client of the server that has the page."""
    with connect(page_server.address) as client:
        yield client
