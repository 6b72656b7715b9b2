"""Runs the statements that calls wait for straight on the driver, over a connection that is kept.

Taking a connection from SQLAlchemy's pool, and its way of executing, each take longer than SQLite.
"""

import threading
from functools import lru_cache
from typing import Any

import sqlalchemy as sa

from nextpoint.store.database import failure

Rows = list[tuple[Any, ...]]
# SQLite takes one writer at a time, and one that waits for its lock sleeps for milliseconds.
_SQLITE_TURN_SECONDS = 0.1


class Shortcut:
    """A statement is compiled once, so it should be a constant. Values go and come as the driver
    has them, so JSON is text. A thread that finds the kept connection busy uses the pool."""

    def __init__(self, engine: sa.Engine) -> None:
        self._engine, self._driver = engine, engine.dialect.loaded_dbapi
        self._writer_waits = _SQLITE_TURN_SECONDS if engine.name == "sqlite" else 0
        self._compiled = lru_cache(32)(self._compile)
        self._lock = threading.Lock()
        self._kept: sa.PoolProxiedConnection | None = None
        self._is_suspect = False
        sa.event.listen(engine, "invalidate", self._suspect)
        sa.event.listen(engine, "engine_disposed", self._close)

    def read(self, query: sa.ClauseElement, values: dict[str, Any]) -> Rows:
        return self._run(query, values, 0)

    def write(self, statement: sa.ClauseElement, values: dict[str, Any]) -> bool:
        """True once it is committed. False if it would break a constraint."""
        try:
            self._run(statement, values, self._writer_waits)
        except self._driver.IntegrityError:
            return False
        return True

    def _run(self, statement: sa.ClauseElement, values: dict[str, Any], patience: float) -> Rows:
        text, constants = self._compiled(statement)
        has_kept, connection = self._lock.acquire(timeout=patience), None
        try:
            connection = self._kept_one() if has_kept else self._engine.raw_connection()
            cursor = connection.cursor()
            cursor.execute(text, constants | values if constants else values)
            return [*cursor.fetchall()] if cursor.description else []
        except self._driver.IntegrityError:
            raise
        except (self._driver.Error, sa.exc.DBAPIError, sa.exc.TimeoutError) as error:
            if connection:
                connection.invalidate()
            raise failure(error) from error
        finally:
            if has_kept:
                self._lock.release()
            elif connection:
                connection.close()

    def _compile(self, statement: sa.ClauseElement) -> tuple[str, dict[str, Any]]:
        compiled = statement.compile(dialect=self._engine.dialect)
        return str(compiled), {k: v for k, v in (compiled.params or {}).items() if v is not None}

    def _kept_one(self) -> sa.PoolProxiedConnection:
        if self._is_suspect:
            self._give_back()
        if self._kept is None:
            self._kept = self._engine.raw_connection()
        return self._kept

    def _suspect(self, *_: object) -> None:
        """When one connection has failed the database may have restarted, and ended them all."""
        self._is_suspect = True

    def _close(self, _: sa.Engine) -> None:
        with self._lock:
            self._give_back()

    def _give_back(self) -> None:
        kept, self._kept = self._kept, None
        if kept and kept.is_valid:
            # Quietly, since `invalidate` would make every other shortcut suspect its own.
            kept.detach()
            kept.close()
        self._is_suspect = False
