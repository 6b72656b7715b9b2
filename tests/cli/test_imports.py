"""Most of a short command's time goes on imports, so each must leave out what it does not need."""

import subprocess
import sys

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


CROSSING = """
import threading
from importlib import import_module
from nextpoint.late_imports import import_one_at_a_time

import_one_at_a_time()
parent_began, child_began = threading.Event(), threading.Event()
first = threading.Thread(target=import_module, args=["package"])
first.start()
parent_began.wait()
import package.child
first.join()
"""
PARENT = """
import __main__
__main__.parent_began.set()
__main__.child_began.wait(0.5)
shared = 1
from package.child import own
"""
CHILD = """
import __main__
__main__.child_began.set()
from package import shared
own = 1
"""


def test_two_threads_may_enter_a_package_by_different_modules(tmp_path):
    (tmp_path / "package").mkdir()
    (tmp_path / "package" / "__init__.py").write_text(PARENT)
    (tmp_path / "package" / "child.py").write_text(CHILD)
    command = [sys.executable, "-c", CROSSING]
    assert subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stderr == ""


def test_the_client_has_every_name_that_it_lists():
    for name in nextpoint_client.__all__:
        assert getattr(nextpoint_client, name)
    assert not hasattr(nextpoint_client, "conect")
