"""Opens the database, with safe settings, and brings its schema up to date."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any

import platformdirs
import sqlalchemy as sa

from nextpoint_client.errors import InvalidInput, Unavailable

_BUSY_SECONDS = 60
_MIGRATIONS = "nextpoint_migrations"
_URL_HINT = "write sqlite:///name.db or postgresql://user@host/name"
# Any number will do that no other program locks.
_SCHEMA_LOCK = int.from_bytes(b"nextpnt")
# A URL may set these itself. Without them, a host that vanishes holds up a call for many minutes.
_POSTGRESQL_TIMEOUTS = {
    "connect_timeout": "10",
    "keepalives_idle": "10",
    "keepalives_interval": "5",
    "tcp_user_timeout": "30000",
}


def default_url() -> sa.URL:
    folder = platformdirs.user_data_path("nextpoint")
    folder.mkdir(parents=True, exist_ok=True, mode=0o700)
    return sa.URL.create("sqlite", database=str(folder / "experiments.db"))


def open_database(location: str | sa.URL | None) -> sa.Engine:
    """Connections commit each statement as they go, unless they are in a `transaction`."""
    engine = engine_for(location, create=True)
    try:
        with schema_change(engine) as connection:
            upgrade(connection, "head")
        if engine.name == "sqlite":
            _use_write_ahead_log(engine)
    except BaseException:
        engine.dispose()
        raise
    return engine


def engine_for(location: str | sa.URL | None, create: bool) -> sa.Engine:
    """Reads and changes nothing, except to `create` an empty file for SQLite."""
    try:
        url = sa.make_url(location) if location else default_url()
        if url.drivername in ("postgres", "postgresql", "postgresql+psycopg"):
            return _postgresql(url)
        if url.get_backend_name() == "sqlite":
            return _sqlite(url, create)
    except (sa.exc.ArgumentError, ValueError):
        # The text is not repeated, since it may hold a password.
        raise InvalidInput(f"the database URL cannot be read; {_URL_HINT}") from None
    except ImportError:
        raise InvalidInput("PostgreSQL needs a driver: install the extra `postgres`") from None
    except OSError as error:
        raise Unavailable(f"the database cannot be opened: {error}") from None
    raise InvalidInput(f"a database of the kind {url.drivername!r} cannot be used; {_URL_HINT}")


@contextmanager
def connected(engine: sa.Engine) -> Iterator[sa.Connection]:
    """Raises `Unavailable` if the database fails. A broken constraint is the caller's to catch."""
    try:
        with engine.connect() as connection:
            yield connection
    except sa.exc.IntegrityError:
        raise
    except (sa.exc.DBAPIError, sa.exc.TimeoutError) as error:
        raise failure(error) from error


def failure(error: Exception) -> Unavailable:
    """For an error of the driver's, or of the pool's."""
    if isinstance(error, sa.exc.TimeoutError):
        return Unavailable("the database is too busy")
    # PostgreSQL's further lines may quote a row.
    cause = str(getattr(error, "orig", error)).partition("\n")[0]
    return Unavailable(f"the database failed: {cause}")


@contextmanager
def transaction(engine: sa.Engine, read_only: bool = False) -> Iterator[sa.Connection]:
    """All or nothing. One that is `read_only` sees one moment, and holds up no writer."""
    if engine.name == "sqlite":
        begin = "BEGIN" if read_only else "BEGIN IMMEDIATE"
    else:
        begin = "BEGIN ISOLATION LEVEL " + ("REPEATABLE READ" if read_only else "READ COMMITTED")
    with connected(engine) as connection:
        try:
            connection.exec_driver_sql(begin)
            yield connection
            connection.exec_driver_sql("COMMIT")
        except BaseException:
            # Closing rolls back, whether or not the database has done so already.
            connection.invalidate()
            raise


@contextmanager
def schema_change(engine: sa.Engine) -> Iterator[sa.Connection]:
    """A crash leaves the old schema whole, and a second server waits its turn."""

    def unchecked(connection: Any, *_: object) -> None:
        # SQLite alters a table by replacing it, which its foreign keys would forbid.
        connection.execute("PRAGMA foreign_keys=OFF")

    if engine.name == "sqlite":
        sa.event.listen(engine, "checkout", unchecked, once=True)
    with transaction(engine) as connection:
        if engine.name == "postgresql":
            connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_SCHEMA_LOCK)))
            if connection.exec_driver_sql("SHOW server_encoding").scalar() != "UTF8":
                raise InvalidInput("the database's encoding must be UTF8")
        yield connection
    engine.dispose()


def schema_of(connection: sa.Connection) -> str | None:
    """The revision of the schema, or None if there are no tables. Refuses one that is unknown."""
    if not (tables := sa.inspect(connection).get_table_names()):
        return None
    if not {"alembic_version", "experiments", "changes"}.issubset(tables):
        raise InvalidInput("the database has another program's tables, and was not changed")
    if (found := stamp_of(connection)) not in revisions():
        raise InvalidInput("the database was made by a newer nextpoint, and was not changed")
    return found


def stamp_of(connection: sa.Connection) -> str | None:
    return connection.exec_driver_sql("SELECT version_num FROM alembic_version").scalar()


def upgrade(connection: sa.Connection, revision: str) -> None:
    if schema_of(connection) != revisions()[-1]:
        # Late, since a database that is up to date has no need of it.
        import alembic.command
        import alembic.config

        config = alembic.config.Config(attributes={"connection": connection})
        config.set_main_option("script_location", str(files(_MIGRATIONS)).replace("%", "%%"))
        alembic.command.upgrade(config, revision)


@cache
def revisions() -> list[str]:
    """Oldest first. The name of each one's script begins with it."""
    scripts = (files(_MIGRATIONS) / "versions").iterdir()
    return sorted(each.name.partition("_")[0] for each in scripts if each.name.endswith(".py"))


def _engine(url: sa.URL, **options: Any) -> sa.Engine:
    # Parameters are readings, which do not belong in a log.
    return sa.create_engine(url, isolation_level="AUTOCOMMIT", hide_parameters=True, **options)


def _postgresql(url: sa.URL) -> sa.Engine:
    query = {**_POSTGRESQL_TIMEOUTS, **url.query, "client_encoding": "utf8"}
    # No connection is held while computing, so a few serve any number of calls.
    engine = _engine(
        url.set(drivername="postgresql+psycopg", query=query), pool_size=8, max_overflow=0
    )

    @sa.event.listens_for(engine, "connect")
    def configure(connection: Any, _: object) -> None:
        # Every other setting waits for the disk, or for more than that.
        connection.execute(
            "SELECT set_config('synchronous_commit', 'on', false) "
            "WHERE current_setting('synchronous_commit') = 'off'"
        )
        # Times are hashed, so they must come back to the last digit.
        connection.execute("SET extra_float_digits = 3")
        # A server whose host vanishes in a transaction must not keep its locks for hours.
        connection.execute("SET idle_in_transaction_session_timeout = '5min'")

    return engine


def _sqlite(url: sa.URL, create: bool) -> sa.Engine:
    if url.database in (None, "", ":memory:") or url.query:
        raise InvalidInput("a SQLite database must be a plain file, such as sqlite:///name.db")
    path = Path(url.database or "").expanduser()
    if not path.exists():
        if not create:
            raise InvalidInput(f"there is no database at {path}")
        # SQLite gives its journal files the permissions of this one.
        os.close(os.open(path, os.O_CREAT | os.O_WRONLY, 0o600))
    engine = _engine(
        url.set(database=str(path)),
        connect_args={"timeout": _BUSY_SECONDS},
        max_overflow=64,
        # As with PostgreSQL, so that a `Shortcut` gives values to both in one way.
        paramstyle="named",
    )

    @sa.event.listens_for(engine, "connect")
    def configure(connection: Any, _: object) -> None:
        # FULL flushes each commit, so that an acknowledged call survives a power cut too.
        for pragma in ("synchronous=FULL", "foreign_keys=ON", "secure_delete=ON"):
            connection.execute(f"PRAGMA {pragma}")

    return engine


def _use_write_ahead_log(engine: sa.Engine) -> None:
    """The file remembers it. SQLite does not wait for the lock that the switch needs."""
    give_up_at = time.monotonic() + _BUSY_SECONDS
    while True:
        try:
            with connected(engine) as connection:
                connection.exec_driver_sql("PRAGMA journal_mode=WAL")
            return
        except Unavailable as error:
            if "locked" not in str(error) or time.monotonic() > give_up_at:
                raise
            time.sleep(0.02)
