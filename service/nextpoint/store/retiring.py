"""The only changes to rows that are stored already: archiving, and purging."""

import time
from collections.abc import Callable
from contextlib import suppress

import sqlalchemy as sa

from nextpoint.history.chain import SEAL, Link, Node, sealed_event
from nextpoint.store.database import connected, transaction
from nextpoint.store.store import Answer, StoredExperiment, all_links_in, change_row
from nextpoint.store.tables import changes, experiments, metadata
from nextpoint_client.errors import Unavailable

PATIENT_SECONDS = 30
_EMPTIED = {"name": "", "spec": "{}", "salt": "", "request_digest": b""}


def shelve(engine: sa.Engine, experiment: str, link: Link, state: str) -> bool:
    """As `Store.append`, for the change that archives or reopens an experiment."""
    with suppress(sa.exc.IntegrityError), transaction(engine) as connection:
        connection.execute(experiments.update().filter_by(id=experiment), {"state": state})
        connection.execute(changes.insert(), change_row(experiment, link, Answer()))
        return True
    return False


def purge(
    engine: sa.Engine,
    experiment: StoredExperiment,
    link: Link,
    answer: Answer,
    erase: Callable[[Node], Node],
) -> bool:
    """As `Store.append`. `erase` gives what is to be left of each earlier event."""
    key, marks = experiment.id, dict[str, object](purged=link.revision)
    if link.events[0]["whole"]:
        seal = sealed_event(experiment.link.events[0])[SEAL]
        marks |= {"state": "purged", "seal": seal, **_EMPTIED}
    with suppress(sa.exc.IntegrityError), transaction(engine) as connection:
        connection.execute(experiments.update().filter_by(id=key), marks)
        # The revision is claimed first, so that a busy experiment cannot starve its purge.
        connection.execute(changes.insert(), change_row(key, link, answer))
        earlier = changes.update().filter_by(experiment_id=key)
        earlier = earlier.where(changes.c.revision < link.revision)
        connection.execute(earlier, {"request_digest": b"", "reply": b""})
        for old in all_links_in(connection, key):
            if old.revision < link.revision and (left := [*map(erase, old.events)]) != old.events:
                connection.execute(earlier.filter_by(revision=old.revision), {"events": left})
        for table in metadata.tables.values():
            if table is not changes and "experiment_id" in table.c:
                connection.execute(table.delete().filter_by(experiment_id=key))
        return True
    return False


def purges(engine: sa.Engine) -> dict[str, int]:
    """For each experiment that has had a purge, the revision of the latest."""
    query = sa.select(experiments.c.id, experiments.c.purged).where(experiments.c.purged > 0)
    with connected(engine) as connection:
        return {row.id: row.purged for row in connection.execute(query)}


def scrub(engine: sa.Engine, patience: float = 0.1) -> None:
    """Takes what purges deleted out of SQLite's free space and its log, if that is still to do.

    It waits `patience` seconds for readers, such as a backup, and lets writers in meanwhile.
    """
    if engine.name != "sqlite":
        return
    row = experiments.c
    query = sa.select(row.id, row.purged).where(row.purged > 0, row.purged > row.scrubbed)
    with connected(engine) as connection:
        if not (due := connection.execute(query).all()):
            return
        # First, or each try during a backup would add a copy of the database to the log.
        _empty_log(connection, patience)
        connection.exec_driver_sql("VACUUM")
        _empty_log(connection, PATIENT_SECONDS)
        for key, revision in due:
            connection.execute(experiments.update().filter_by(id=key), {"scrubbed": revision})


def _empty_log(connection: sa.Connection, patience: float) -> None:
    usual = connection.exec_driver_sql("PRAGMA busy_timeout").scalar()
    give_up_at = time.monotonic() + patience
    connection.exec_driver_sql("PRAGMA busy_timeout=100")
    try:
        # It does not wait by itself for another checkpoint to end.
        while connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").one()[0]:
            if time.monotonic() > give_up_at:
                raise Unavailable("the purge is stored, but a reader still holds SQLite's log")
            time.sleep(0.1)
    finally:
        connection.exec_driver_sql(f"PRAGMA busy_timeout={usual}")
