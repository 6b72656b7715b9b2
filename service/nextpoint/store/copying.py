"""Backs a database up into a SQLite file, and restores one into a database of either kind."""

import os
import tempfile
from pathlib import Path

import sqlalchemy as sa

from nextpoint.store.database import engine_for, schema_change, schema_of, transaction, upgrade
from nextpoint_client.errors import InvalidInput

# Alembic writes its own table, and the history rebuilds the snapshots.
_LEFT_OUT = "alembic_version", "snapshots"
_ROWS_AT_ONCE = 200


def back_up(location: str | None, path: Path) -> int:
    """Copies one moment, while servers go on writing. Returns the number of experiments."""
    if path.exists():
        raise InvalidInput(f"{path} exists already; give another file name")
    try:
        # The file gets its name only once it is whole.
        with tempfile.TemporaryDirectory(prefix=".backup-", dir=path.parent) as folder:
            count = _copy(location, _url(partial := Path(folder) / "partial.db"))
            partial.rename(path)
        _flush(path.parent)
    except OSError as error:
        raise InvalidInput(f"cannot write {path}: {error.strerror}") from None
    return count


def restore(path: Path, location: str | None) -> int:
    """Into a new database, whole or not at all. Returns the number of experiments."""
    return _copy(_url(path), location)


def _copy(source_url: str | sa.URL | None, target_url: str | sa.URL | None) -> int:
    """In the source's own schema, so that a backup can come before an upgrade."""
    source = engine_for(source_url, create=False)
    with transaction(source, read_only=True) as reader:
        if not (revision := schema_of(reader)):
            raise InvalidInput("the database is empty, so there is nothing to copy")
        with schema_change(engine_for(target_url, create=True)) as writer:
            if schema_of(writer):
                raise InvalidInput("that database is in use already; restore into a new one")
            upgrade(writer, revision)
            (schema := sa.MetaData()).reflect(writer)
            for table in schema.sorted_tables:
                if table.name not in _LEFT_OUT:
                    _copy_rows(reader, writer, table.name)
            count = writer.exec_driver_sql("SELECT count(*) FROM experiments").scalar_one()
    source.dispose()
    return int(count)


def _copy_rows(reader: sa.Connection, writer: sa.Connection, name: str) -> None:
    source, target = (sa.Table(name, sa.MetaData(), autoload_with=c) for c in (reader, writer))
    rows = reader.execute(source.select().execution_options(yield_per=_ROWS_AT_ONCE))
    for part in rows.mappings().partitions():
        writer.execute(target.insert(), [dict(row) for row in part])


def _url(path: Path) -> sa.URL:
    return sa.URL.create("sqlite", database=str(path))


def _flush(folder: Path) -> None:
    """So that a new name in it survives a power cut. Windows has no such call."""
    if os.name == "posix":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
