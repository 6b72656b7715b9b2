"""Projects, tokens, operations, and a hash chain over who changed what."""

import hashlib
import json
from typing import Any

import sqlalchemy as sa
from alembic import op

# The chain is a file format, and so is as fixed as this revision is.
from nextpoint.history.chain import SALT, Link, linked, salted

revision = "0002"
down_revision = "0001"

# Each new column's type, and what the rows that are there already get.
_CHAINED: dict[str, tuple[Any, str]] = {
    "actor": (sa.Text, "local"),
    "version": (sa.Text, "unrecorded"),
    "hash": (sa.String(64), ""),
}
_ADDED = {
    "changes": _CHAINED,
    "experiments": {
        **_CHAINED,
        "project": (sa.String(200), "default"),
        "salt": (sa.String(32), ""),
        "seal": (sa.String(64), ""),
        "state": (sa.String(16), "open"),
        "purged": (sa.Integer, "0"),
        "scrubbed": (sa.Integer, "0"),
        "origin": (sa.Text, ""),
    },
}


def upgrade() -> None:
    for table, columns in _ADDED.items():
        with op.batch_alter_table(table) as batch:
            for name, (kind, default) in columns.items():
                batch.add_column(sa.Column(name, kind, nullable=False, server_default=default))
        # With no defaults, a server of the last version that is still running cannot write.
        with op.batch_alter_table(table) as batch:
            for name in columns:
                batch.alter_column(name, server_default=None)
    with op.batch_alter_table("experiments") as batch:
        batch.drop_constraint("experiments_request", type_="unique")
        batch.create_unique_constraint("experiments_request", ["project", "request_id"])
    op.create_index("experiments_listing", "experiments", ["project", "created", "id"])
    op.create_index("experiments_purged", "experiments", ["purged"])
    _chain(op.get_bind())
    op.create_table(
        "tokens",
        sa.Column("id", sa.String(16), primary_key=True),
        sa.Column("digest", sa.LargeBinary, nullable=False),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("project", sa.String(200), nullable=False),
        sa.Column("role", sa.String(16), nullable=False),
        sa.Column("created", sa.Double, nullable=False),
        sa.Column("expires", sa.Double),
        sa.Column("revoked", sa.Double),
        sa.UniqueConstraint("digest", name="tokens_digest"),
    )
    op.create_table(
        "operations",
        sa.Column(
            "experiment_id", sa.String(32), sa.ForeignKey("experiments.id"), primary_key=True
        ),
        sa.Column("id", sa.String(200), primary_key=True),
        sa.Column("kind", sa.String(16), nullable=False),
        sa.Column("request", sa.LargeBinary, nullable=False),
        sa.Column("digest", sa.LargeBinary, nullable=False),
        sa.Column("state", sa.String(16), nullable=False),
        sa.Column("created", sa.Double, nullable=False),
        sa.Column("seen", sa.Double, nullable=False),
        sa.Column("doing", sa.Text, nullable=False),
        sa.Column("progress", sa.Double),
        sa.Column("worker", sa.Text, nullable=False),
        sa.Column("reply", sa.LargeBinary, nullable=False),
        sa.Column("error_code", sa.String(32), nullable=False),
        sa.Column("error", sa.Text, nullable=False),
    )


def _chain(connection: sa.Connection) -> None:
    experiments, changes = (
        sa.Table(name, sa.MetaData(), autoload_with=connection)
        for name in ("experiments", "changes")
    )
    for key in connection.scalars(sa.select(experiments.c.id)).all():
        row = connection.execute(experiments.select().filter_by(id=key)).one()
        spec = json.loads(row.spec)
        link = _link(row, 0, salted([{"kind": "created", "spec": spec}], False), "")
        values = {"salt": link.events[0][SALT], "hash": link.hash, "request_id": _hashed(row)}
        connection.execute(experiments.update().filter_by(id=key), values)
        own = changes.select().filter_by(experiment_id=key).order_by(changes.c.revision)
        for row in connection.execute(own).all():
            link = _link(row, row.revision, salted(row.events, "individual" in spec), link.hash)
            update = changes.update().filter_by(experiment_id=key, revision=row.revision)
            connection.execute(
                update, {"events": link.events, "hash": link.hash, "request_id": _hashed(row)}
            )


def _link(row: Any, number: int, events: list[dict[str, Any]], previous: str) -> Link:
    return linked(Link(number, row.created, row.actor, row.version, events, ""), previous)


def _hashed(row: Any) -> str | None:
    return row.request_id and hashlib.sha256(row.request_id.encode()).hexdigest()
