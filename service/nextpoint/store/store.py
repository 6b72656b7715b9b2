"""Reads and appends rows. Any thread may call any method; each raises `Unavailable` if the
database fails."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

import sqlalchemy as sa

from nextpoint.history.events import Event
from nextpoint.store.tables import changes, experiments, snapshots
from nextpoint_client.errors import Unavailable


class StoredExperiment(NamedTuple):
    id: str
    name: str
    spec: str
    created: float
    request_id: str | None
    request_digest: bytes


class Change(NamedTuple):
    experiment_id: str
    revision: int
    created: float
    events: list[Event]
    request_id: str | None
    request_digest: bytes
    reply: bytes


_OWN = sa.select(changes).where(changes.c.experiment_id == sa.bindparam("experiment"))
# A union, so that each half uses its own index.
_NEWS = sa.union_all(
    _OWN.where(changes.c.revision > sa.bindparam("after")),
    _OWN.where(changes.c.request_id == sa.bindparam("request")),
)
_APPEND = changes.insert()


class Store:
    def __init__(self, engine: sa.Engine) -> None:
        self._engine = engine

    def close(self) -> None:
        self._engine.dispose()

    @contextmanager
    def _connection(self) -> Iterator[sa.Connection]:
        try:
            with self._engine.connect() as connection:
                yield connection
        except sa.exc.OperationalError as error:
            raise Unavailable(f"the database failed: {error.orig}") from error

    def _insert(self, statement: sa.Insert, row: dict[str, object]) -> bool:
        with self._connection() as connection, suppress(sa.exc.IntegrityError):
            connection.execute(statement, row)
            return True
        return False

    def add_experiment(self, experiment: StoredExperiment) -> bool:
        """False if its id or its request id is taken."""
        return self._insert(experiments.insert(), experiment._asdict())

    def experiment(self, column: str, value: str) -> StoredExperiment | None:
        """By `id` or by `request_id`."""
        with self._connection() as connection:
            row = connection.execute(
                experiments.select().where(experiments.c[column] == value)
            ).first()
        return StoredExperiment(*row) if row else None

    def listing(self) -> list[tuple[str, str, float, int]]:
        """Each experiment's id, name, time of creation and revision, oldest first."""
        own = changes.c.experiment_id == experiments.c.id
        revision = sa.select(sa.func.coalesce(sa.func.max(changes.c.revision), 0)).where(own)
        columns = experiments.c.id, experiments.c.name, experiments.c.created
        query = sa.select(*columns, revision.scalar_subquery()).order_by(experiments.c.created)
        with self._connection() as connection:
            return [(row[0], row[1], row[2], row[3]) for row in connection.execute(query)]

    def append(self, change: Change) -> bool:
        """True once it is on disk. False if its revision or its request id is taken."""
        return self._insert(_APPEND, change._asdict())

    def news(
        self, experiment: str, after: int, request_id: str | None = None
    ) -> tuple[list[Change], Change | None]:
        """The changes after a revision, in order, and the one that a request made, if any."""
        values = {"experiment": experiment, "after": after, "request": request_id}
        with self._connection() as connection:
            found = {row.revision: Change(*row) for row in connection.execute(_NEWS, values)}
        answered = next(
            (c for c in found.values() if request_id and c.request_id == request_id), None
        )
        return [found[revision] for revision in sorted(found) if revision > after], answered

    def snapshot(self, experiment: str, version: str) -> bytes | None:
        query = sa.select(snapshots.c.arrays).filter_by(experiment_id=experiment, version=version)
        with self._connection() as connection:
            return connection.scalar(query)

    def save_snapshot(self, experiment: str, version: str, arrays: bytes) -> None:
        values = {"version": version, "arrays": arrays}
        with self._connection() as connection:
            update = snapshots.update().filter_by(experiment_id=experiment)
            replaced = connection.execute(update, values).rowcount
        if not replaced:
            self._insert(snapshots.insert(), {"experiment_id": experiment, **values})
