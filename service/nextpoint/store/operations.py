"""The rows that let any server see, stop or pick up another's slow request."""

import time
from collections.abc import Collection
from contextlib import suppress
from typing import NamedTuple

import sqlalchemy as sa

from nextpoint.store.database import connected
from nextpoint.store.tables import changes, experiments, operations

RUNNING, DONE, FAILED, CANCELLED = "running", "done", "failed", "cancelled"
# Computed, and about to be committed: too late to cancel.
STORING = "storing"
LIVE = RUNNING, STORING
# A live operation that no server has vouched for in so long was interrupted.
LEASE_SECONDS = 8.0
MAX_LISTED = 100
_KEPT_SECONDS = 7 * 86400


class Key(NamedTuple):
    experiment_id: str
    id: str


class StoredOperation(NamedTuple):
    experiment_id: str
    id: str
    # The name of the request's message, its bytes until it has ended, and their digest.
    kind: str
    request: bytes
    digest: bytes
    created: float
    seen: float
    state: str = RUNNING
    doing: str = ""
    progress: float | None = None
    worker: str = ""
    reply: bytes = b""
    error_code: str = ""
    error: str = ""

    @property
    def is_interrupted(self) -> bool:
        return self.state in LIVE and self.seen < time.time() - LEASE_SECONDS


_ROW = operations.c
_READ = sa.select(*(_ROW[name] for name in StoredOperation._fields))
# Without the request and the reply, which may be large.
_BRIEF = sa.select(
    *(
        sa.literal(b"").label(name) if name in ("request", "reply") else _ROW[name]
        for name in StoredOperation._fields
    )
)


class OperationStore:
    def __init__(self, engine: sa.Engine) -> None:
        self._engine = engine

    def add(self, operation: StoredOperation) -> bool:
        """False if its id is taken. The experiment's old operations make way."""
        is_old = _ROW.seen < time.time() - _KEPT_SECONDS
        with suppress(sa.exc.IntegrityError), connected(self._engine) as connection:
            own = operations.delete().filter_by(experiment_id=operation.experiment_id)
            connection.execute(own.where(is_old))
            connection.execute(operations.insert(), operation._asdict())
            return True
        return False

    def restart(self, operation: StoredOperation) -> bool:
        """Replaces one with the same id, unless that is another request, which may yet count."""
        allowed = (_ROW.digest == operation.digest) | _ROW.state.in_([FAILED, CANCELLED])
        return self._update(Key(*operation[:2]), allowed, **operation._asdict())

    def update(self, key: Key, **values: object) -> bool:
        """Renews the lease as well. False if the operation has ended, or is gone."""
        return self._update(key, _ROW.state.in_(LIVE), **{"seen": time.time(), **values})

    def renew(self, keys: Collection[Key]) -> set[Key]:
        """Their leases, in one write. Returns those that have not ended."""
        own = sa.tuple_(_ROW.experiment_id, _ROW.id).in_(keys), _ROW.state.in_(LIVE)
        statement = operations.update().where(*own).values(seen=time.time())
        with connected(self._engine) as connection:
            rows = connection.execute(statement.returning(_ROW.experiment_id, _ROW.id))
            return {Key(*row) for row in rows}

    def end(self, key: Key, state: str, **values: object) -> None:
        self.update(key, state=state, request=b"", **values)

    def take_over(self, key: Key) -> bool:
        """True for just one of those who find it interrupted."""
        return self._update(key, _interrupted(), state=RUNNING, seen=time.time(), progress=None)

    def cancel(self, key: Key) -> bool:
        allowed = (_ROW.state == RUNNING) | _interrupted()
        return self._update(key, allowed, state=CANCELLED, request=b"", seen=time.time())

    def get(self, key: Key) -> StoredOperation | None:
        return next(iter(self._read(_READ.where(_is(key)))), None)

    def latest(self, experiment_id: str) -> list[StoredOperation]:
        own = _BRIEF.where(_ROW.experiment_id == experiment_id)
        return self._read(own.order_by(_ROW.created.desc()).limit(MAX_LISTED))[::-1]

    def running(self, experiment_ids: Collection[str]) -> list[StoredOperation]:
        live = _ROW.experiment_id.in_(experiment_ids), _ROW.state.in_(LIVE), ~_interrupted()
        return self._read(_BRIEF.where(*live).order_by(_ROW.created))

    def revisions(self, experiment_ids: Collection[str]) -> dict[str, int]:
        own = changes.c.experiment_id == experiments.c.id
        latest = sa.select(sa.func.coalesce(sa.func.max(changes.c.revision), 0)).where(own)
        query = sa.select(experiments.c.id, latest.scalar_subquery())
        with connected(self._engine) as connection:
            rows = connection.execute(query.where(experiments.c.id.in_(experiment_ids)))
            return {row[0]: row[1] for row in rows}

    def committed_reply(self, operation: StoredOperation, request_key: str | None) -> bytes | None:
        query = sa.select(changes.c.reply).filter_by(
            experiment_id=operation.experiment_id,
            request_id=request_key,
            request_digest=operation.digest,
        )
        with connected(self._engine) as connection:
            return connection.scalar(query)

    def _update(self, key: Key, allowed: sa.ColumnElement[bool], /, **values: object) -> bool:
        with connected(self._engine) as connection:
            statement = operations.update().where(_is(key), allowed).values(values)
            return bool(connection.execute(statement).rowcount)

    def _read(self, query: sa.Executable) -> list[StoredOperation]:
        with connected(self._engine) as connection:
            return [StoredOperation(*row) for row in connection.execute(query)]


def _is(key: Key) -> sa.ColumnElement[bool]:
    return (_ROW.experiment_id == key.experiment_id) & (_ROW.id == key.id)


def _interrupted() -> sa.ColumnElement[bool]:
    return _ROW.state.in_(LIVE) & (_ROW.seen < time.time() - LEASE_SECONDS)
