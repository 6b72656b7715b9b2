"""Reads and appends rows. Any thread may call any method; each raises `Unavailable` if the
database fails."""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import sqlalchemy as sa

from nextpoint.history.chain import Link, creation
from nextpoint.store.database import connected, revisions, stamp_of, transaction
from nextpoint.store.shortcut import Shortcut
from nextpoint.store.tables import changes, experiments, snapshots
from nextpoint_client.errors import Unavailable

_LINKS_AT_ONCE = 500


class StoredExperiment(NamedTuple):
    """A row of `experiments`."""

    id: str
    project: str
    name: str
    spec: str
    created: float
    actor: str
    version: str
    salt: str
    seal: str
    hash: str
    request_id: str | None
    request_digest: bytes
    state: str = "open"
    purged: int = 0
    scrubbed: int = 0
    origin: str = ""

    @property
    def link(self) -> Link:
        events = creation(json.loads(self.spec), self.salt, self.seal)
        return Link(0, self.created, self.actor, self.version, events, self.hash)


class Listed(NamedTuple):
    id: str
    name: str
    created: float
    actor: str
    state: str
    origin: str
    revision: int


class Answer(NamedTuple):
    """What makes a retry count once."""

    request_id: str | None = None
    request_digest: bytes = b""
    reply: bytes = b""


_OWN = changes.c.experiment_id == sa.bindparam("experiment")
_LINK = [
    sa.cast(changes.c.events, sa.Text) if name == "events" else changes.c[name]
    for name in Link._fields
]
_WHOLE = sa.select(*_LINK, *(changes.c[name] for name in Answer._fields)).where(_OWN)
_LATER = changes.c.revision > sa.bindparam("after")
# A union, so that each half uses its own index.
_NEWS = sa.union_all(
    _WHOLE.where(_LATER), _WHOLE.where(changes.c.request_id == sa.bindparam("request"))
)
_LINKS = (
    sa.select(*_LINK).where(_OWN, _LATER).order_by(changes.c.revision).limit(sa.bindparam("most"))
)
_HEAD = (
    sa.select(changes.c.revision, changes.c.hash)
    .where(_OWN)
    .order_by(changes.c.revision.desc())
    .limit(1)
)
_EXPERIMENT = experiments.select().where(experiments.c.id == sa.bindparam("id"))
_ADD, _APPEND = experiments.insert(), changes.insert()
_as_json = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode


def change_row(experiment: str, link: Link, answer: Answer) -> dict[str, Any]:
    return {"experiment_id": experiment, **link._asdict(), **answer._asdict()}


def _links(rows: Sequence[Sequence[Any]]) -> list[Link]:
    """For rows that begin with a link's columns. Parsing all at once takes half the time."""
    events = json.loads(f"[{','.join([row[4] for row in rows])}]")
    return [Link._make((*row[:4], own, row[5])) for row, own in zip(rows, events, strict=True)]


def all_links_in(connection: sa.Connection, experiment: str) -> Iterator[Link]:
    values = {"experiment": experiment, "after": 0, "most": _LINKS_AT_ONCE}
    while rows := connection.execute(_LINKS, values).all():
        # Each alone, so that a row which is not JSON cannot hide among its neighbours.
        yield from (link for row in rows for link in _links([row]))
        values["after"] = rows[-1].revision


def experiment_in(connection: sa.Connection, **key: str) -> StoredExperiment | None:
    row = connection.execute(experiments.select().filter_by(**key)).first()
    return StoredExperiment(*row) if row else None


class Store:
    def __init__(self, engine: sa.Engine) -> None:
        self.engine, self._shortcut = engine, Shortcut(engine)

    def close(self) -> None:
        self.engine.dispose()

    def check(self) -> None:
        """Raises `Unavailable` unless this server can use the database now."""
        with connected(self.engine) as connection:
            if stamp_of(connection) != revisions()[-1]:
                raise Unavailable("a newer nextpoint has upgraded the database")

    def add_experiment(self, experiment: StoredExperiment, links: Sequence[Link] = ()) -> bool:
        """With the changes that it has had elsewhere. False if its id or request id is taken."""
        if not links:
            return self._shortcut.write(_ADD, experiment._asdict())
        with suppress(sa.exc.IntegrityError), transaction(self.engine) as connection:
            connection.execute(_ADD, experiment._asdict())
            connection.execute(_APPEND, [change_row(experiment.id, k, Answer()) for k in links])
            return True
        return False

    def experiment(self, **key: str) -> StoredExperiment | None:
        """By `id`, or by `project` and `request_id`."""
        if key.keys() == {"id"}:
            return next(map(StoredExperiment._make, self._shortcut.read(_EXPERIMENT, key)), None)
        with connected(self.engine) as connection:
            return experiment_in(connection, **key)

    def listing(
        self,
        project: str,
        most: int,
        after: tuple[float, str] | None = None,
        everything: bool = False,
        newest_first: bool = False,
    ) -> list[Listed]:
        """`after` is the time and id of the last one on the page before."""
        own = changes.c.experiment_id == experiments.c.id
        revision = sa.select(sa.func.coalesce(sa.func.max(changes.c.revision), 0)).where(own)
        columns = (experiments.c[name] for name in Listed._fields[:-1])
        query = sa.select(*columns, revision.scalar_subquery())
        query = query.where(experiments.c.project == project)
        order = experiments.c.created, experiments.c.id
        if after:
            place = sa.tuple_(*order)
            query = query.where(place < after if newest_first else place > after)
        if not everything:
            query = query.where(experiments.c.state == "open")
        query = query.order_by(*(column.desc() if newest_first else column for column in order))
        with connected(self.engine) as connection:
            return [Listed._make(row) for row in connection.execute(query.limit(most))]

    def append(self, experiment: str, link: Link, answer: Answer) -> bool:
        """True once it is on disk. False if its revision or its request id is taken."""
        row = change_row(experiment, link, answer)
        row["events"] = _as_json(link.events)
        return self._shortcut.write(_APPEND, row)

    def news(
        self, experiment: str, after: int, request_id: str | None = None
    ) -> tuple[list[Link], Answer | None]:
        """The changes after a revision, in order, and the answer to a request, if it has one."""
        values = {"experiment": experiment, "after": after, "request": request_id}
        rows = {row[0]: row for row in self._shortcut.read(_NEWS, values)}
        if not rows:
            return [], None
        answers = (row[len(_LINK) :] for row in rows.values())
        answer = next((Answer(*a) for a in answers if request_id and a[0] == request_id), None)
        return _links([rows[n] for n in sorted(rows) if n > after]), answer

    def links(self, experiment: str, after: int, most: int) -> list[Link]:
        """The next changes after a revision, in order."""
        values = {"experiment": experiment, "after": after, "most": most}
        return _links(self._shortcut.read(_LINKS, values))

    def head(self, experiment: StoredExperiment) -> tuple[int, str]:
        """The latest revision, and its hash."""
        rows = self._shortcut.read(_HEAD, {"experiment": experiment.id})
        return rows[0] if rows else (0, experiment.hash)

    def snapshot(self, experiment: str, version: str) -> bytes | None:
        query = sa.select(snapshots.c.arrays).filter_by(experiment_id=experiment, version=version)
        with connected(self.engine) as connection:
            return connection.scalar(query)

    def save_snapshot(self, experiment: StoredExperiment, version: str, arrays: bytes) -> None:
        """Does nothing if there has been a purge since `experiment` was read."""
        row = {"experiment_id": experiment.id, "version": version, "arrays": arrays}
        with transaction(self.engine) as connection:
            if hold_unless_purged(connection, experiment):
                connection.execute(snapshots.delete().filter_by(experiment_id=experiment.id))
                connection.execute(snapshots.insert(), row)


def hold_unless_purged(connection: sa.Connection, experiment: StoredExperiment) -> bool:
    """For a transaction that stores something made from the data. False if there has been a purge
    since `experiment` was read; otherwise none can begin until the transaction ends."""
    query = sa.select(experiments.c.purged).filter_by(id=experiment.id)
    return connection.scalar(query.with_for_update(key_share=True)) == experiment.purged
