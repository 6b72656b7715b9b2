"""A look behind the store, and a private PostgreSQL cluster from Debian's `postgresql` package."""

import os
import secrets
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import psycopg
import sqlalchemy as sa

from nextpoint.store.database import engine_for


@contextmanager
def raw_connection(url):
    engine = engine_for(url, create=True)
    try:
        with engine.connect() as connection:
            yield connection
    finally:
        engine.dispose()


def execute(url, statement, **values):
    with raw_connection(url) as connection:
        return connection.execute(sa.text(statement), values).rowcount


def contents(url):
    """Every row of every table."""
    with raw_connection(url) as connection:
        (schema := sa.MetaData()).reflect(connection)
        return {
            name: [*map(tuple, connection.execute(table.select().order_by(*table.primary_key)))]
            for name, table in schema.tables.items()
        }


def postgres_binaries():
    """Their folder, or None."""
    found = [
        *Path("/usr/lib/postgresql").glob("*/bin/initdb"),
        *filter(None, [shutil.which("initdb")]),
    ]
    return Path(found[0]).resolve().parent if found else None


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_until(condition, what, seconds=180):
    give_up_at = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < give_up_at, f"gave up waiting for {what}"
        time.sleep(0.05)
    return found


class Postgres:
    """On a free loopback port, with a random password. It is removed when the block ends."""

    def __init__(self, parent=None, fsync=True):
        self._options = ["-D", "data", "-h", "127.0.0.1", "-k", "", "-c", f"fsync={fsync}"]
        self._binaries, self._password = postgres_binaries(), secrets.token_hex(12)
        # Not under pytest's folder, which only its owner may enter.
        self.folder, self.port = Path(tempfile.mkdtemp(prefix="postgres-", dir=parent)), free_port()
        self.data = self.folder / "data"
        (self.folder / "password").write_text(self._password)
        self._as_user = []
        if os.geteuid() == 0:
            # PostgreSQL will not run as root.
            self._as_user = ["setpriv", "--reuid=nobody", "--regid=nogroup", "--clear-groups"]
            for path in (self.folder, self.folder / "password"):
                shutil.chown(path, "nobody")
        options = "-U lab -A password --pwfile password -E UTF8 --locale C --no-sync data"
        assert self._run("initdb", *options.split()).wait() == 0, self.log
        self.start()

    def _run(self, program, *arguments, before=()):
        with (self.folder / "log").open("a") as log:
            command = [*self._as_user, *before, self._binaries / program, *arguments]
            return subprocess.Popen(command, cwd=self.folder, stdout=log, stderr=log)

    @property
    def log(self):
        return (self.folder / "log").read_text()

    def start(self, most_file_bytes=None):
        limit = ["prlimit", f"--fsize={most_file_bytes}"] if most_file_bytes else []
        self.process = self._run("postgres", *self._options, "-p", str(self.port), before=limit)
        wait_until(self.answers, "PostgreSQL to start")

    def answers(self):
        assert self.process.poll() is None, self.log[-2000:]
        try:
            psycopg.connect(self.url("postgres")).close()
        except psycopg.OperationalError:
            return False
        return True

    def stop(self, crash=False):
        """After a crash, with no checkpoint, it has to recover from its log."""
        self.process.send_signal(signal.SIGQUIT if crash else signal.SIGINT)
        self.process.wait(120)

    def url(self, name):
        return f"postgresql://lab:{self._password}@127.0.0.1:{self.port}/{name}"

    def new_database(self, options=""):
        name = f"lab_{secrets.token_hex(4)}"
        with psycopg.connect(self.url("postgres"), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name} {options}")
        return self.url(name)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop(crash=True)
        shutil.rmtree(self.folder)
