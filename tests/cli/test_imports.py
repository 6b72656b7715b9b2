"""Most of a short command's time goes on imports, so each must leave out what it does not need."""

import pytest

import nextpoint_client
from nextpoint.posterior.sobol import _digits
from tests.loop import example

COMPILING = {"jax", "numpyro", "optax", "scipy.stats", "sklearn", "matplotlib"}
SERVING = {"grpc", "sqlalchemy", "alembic", "uvicorn"}


@pytest.fixture
def imported(cli):
    # This puts the direction numbers in the disk cache.
    _digits.__wrapped__(128, 14)
    cli.environment["PYTHONPROFILEIMPORTTIME"] = "1"

    def packages(*arguments):
        result = cli.run(*arguments)
        assert result.returncode == 0, result.stderr[-2000:]
        names = [line.rpartition("|")[2].strip().split(".") for line in result.stderr.splitlines()]
        found = {".".join(name[:depth]) for name in names for depth in (1, 2)}
        assert "typer" in found
        return found

    return packages


def test_help(imported):
    assert not imported("--help") & {"numpy", "google.protobuf", *SERVING}


def test_commands_that_call_a_server(cli, imported, client, server_address):
    cli.environment["NEXTPOINT_SERVER"] = server_address
    key = client.create(cli.folder / "line.yaml").id
    for arguments in (["ask", key], ["tell", key, "x=1", "y=2"]):
        assert not imported(*arguments) & {"numpy", "sqlalchemy", "ruamel", "pydantic", "rich"}


def test_small_jobs_from_files(cli, imported):
    (cli.folder / "data.csv").write_text("t,conc\n1,11.5\n4,14.3\n14,5.6\n")
    for arguments in (
        ["design", example("pk-fisher")],
        ["fit", example("pk-staged"), "data.csv"],
        ["design", example("square")],
    ):
        assert not imported(*arguments) & (COMPILING | SERVING), arguments


def test_the_client_has_every_name_that_it_lists():
    for name in nextpoint_client.__all__:
        assert getattr(nextpoint_client, name)
    assert not hasattr(nextpoint_client, "conect")
