"""Opens the database, with safe settings, and brings its schema up to date."""

import os
from importlib.resources import files
from pathlib import Path
from typing import Any

import alembic.command
import alembic.config
import alembic.util
import platformdirs
import sqlalchemy as sa

from nextpoint_client.errors import InvalidInput, Unavailable

_BUSY_SECONDS = 60


def default_url() -> sa.URL:
    folder = platformdirs.user_data_path("nextpoint")
    folder.mkdir(parents=True, exist_ok=True, mode=0o700)
    return sa.URL.create("sqlite", database=str(folder / "experiments.db"))


def open_database(location: str | None) -> sa.Engine:
    """Every write is one statement, so connections commit as they go."""
    try:
        url = sa.make_url(location) if location else default_url()
        engine = _sqlite(url) if url.get_backend_name() == "sqlite" else _engine(url)
        _migrate(engine)
    except (sa.exc.ArgumentError, ImportError) as error:
        raise InvalidInput(
            f"the database URL cannot be used ({error}); a file is written sqlite:///name.db"
        ) from None
    except alembic.util.CommandError:
        raise InvalidInput(
            "the database was made by a newer nextpoint or by another program, and was not changed"
        ) from None
    except (sa.exc.DBAPIError, OSError) as error:
        raise Unavailable(
            f"the database cannot be opened: {getattr(error, 'orig', error)}"
        ) from None
    return engine


def _engine(url: sa.URL, **options: Any) -> sa.Engine:
    # Parameters are readings, which do not belong in a log.
    return sa.create_engine(
        url, isolation_level="AUTOCOMMIT", hide_parameters=True, max_overflow=64, **options
    )


def _sqlite(url: sa.URL) -> sa.Engine:
    if url.database in (None, "", ":memory:") or url.query:
        raise InvalidInput("a SQLite database must be a plain file, such as sqlite:///name.db")
    path = Path(url.database or "").expanduser()
    if not path.exists():
        # SQLite gives its journal files the permissions of this one.
        os.close(os.open(path, os.O_CREAT | os.O_WRONLY, 0o600))
    engine = _engine(url.set(database=str(path)), connect_args={"timeout": _BUSY_SECONDS})

    @sa.event.listens_for(engine, "connect")
    def configure(connection: Any, _: object) -> None:
        # FULL flushes each commit, so that an acknowledged call survives a power cut too.
        for pragma in ("journal_mode=WAL", "synchronous=FULL", "foreign_keys=ON"):
            connection.execute(f"PRAGMA {pragma}")

    return engine


def _migrate(engine: sa.Engine) -> None:
    config = alembic.config.Config()
    config.set_main_option("script_location", str(files("nextpoint_migrations")).replace("%", "%%"))
    with engine.connect() as connection:
        config.attributes["connection"] = connection
        # One transaction: a crash leaves the old schema whole, and a second server waits its turn.
        connection.exec_driver_sql("BEGIN IMMEDIATE" if engine.name == "sqlite" else "BEGIN")
        try:
            alembic.command.upgrade(config, "head")
        except BaseException:
            connection.exec_driver_sql("ROLLBACK")
            raise
        connection.exec_driver_sql("COMMIT")
