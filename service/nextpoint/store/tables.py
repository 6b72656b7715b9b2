"""The schema as the latest migration leaves it. Times are seconds since 1970, UTC."""

import sqlalchemy as sa

metadata = sa.MetaData()

experiments = sa.Table(
    "experiments",
    metadata,
    sa.Column("id", sa.String(32), primary_key=True),
    sa.Column("project", sa.String(200), nullable=False),
    sa.Column("name", sa.Text, nullable=False),
    # The Spec message in protobuf's JSON form.
    sa.Column("spec", sa.Text, nullable=False),
    # With the spec, these make the first link of the chain. A purge swaps the salt for a seal.
    sa.Column("created", sa.Double, nullable=False),
    sa.Column("actor", sa.Text, nullable=False),
    sa.Column("version", sa.Text, nullable=False),
    sa.Column("salt", sa.String(32), nullable=False),
    sa.Column("seal", sa.String(64), nullable=False),
    sa.Column("hash", sa.String(64), nullable=False),
    # The SHA-256 of the id that the client chose, which might name a subject.
    sa.Column("request_id", sa.String(200)),
    sa.Column("request_digest", sa.LargeBinary, nullable=False),
    # `open`, `archived` or `purged`, as the changes have it.
    sa.Column("state", sa.String(16), nullable=False),
    # The revision of the latest purge, and of the latest whose traces are gone from the files.
    sa.Column("purged", sa.Integer, nullable=False),
    sa.Column("scrubbed", sa.Integer, nullable=False),
    # Who imported it, when, and at which revision. Empty if it was created here.
    sa.Column("origin", sa.Text, nullable=False),
    sa.UniqueConstraint("project", "request_id", name="experiments_request"),
    sa.Index("experiments_listing", "project", "created", "id"),
    sa.Index("experiments_purged", "purged"),
)

# One row for each request that changed an experiment. The primary key is the compare-and-swap:
# of two writers that start from one revision, only one can insert the next.
changes = sa.Table(
    "changes",
    metadata,
    sa.Column("experiment_id", sa.String(32), sa.ForeignKey("experiments.id"), primary_key=True),
    sa.Column("revision", sa.Integer, primary_key=True),
    sa.Column("created", sa.Double, nullable=False),
    sa.Column("actor", sa.Text, nullable=False),
    sa.Column("version", sa.Text, nullable=False),
    sa.Column("events", sa.JSON, nullable=False),
    sa.Column("hash", sa.String(64), nullable=False),
    sa.Column("request_id", sa.String(200)),
    sa.Column("request_digest", sa.LargeBinary, nullable=False),
    # What a retry is answered with. A purge empties it, and the digest.
    sa.Column("reply", sa.LargeBinary, nullable=False),
    sa.UniqueConstraint("experiment_id", "request_id", name="changes_request"),
)

snapshots = sa.Table(
    "snapshots",
    metadata,
    sa.Column("experiment_id", sa.String(32), sa.ForeignKey("experiments.id"), primary_key=True),
    # The release that made it. Another release rebuilds the posterior from the history.
    sa.Column("version", sa.String(64), nullable=False),
    sa.Column("arrays", sa.LargeBinary, nullable=False),
)

tokens = sa.Table(
    "tokens",
    metadata,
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

operations = sa.Table(
    "operations",
    metadata,
    sa.Column("experiment_id", sa.String(32), sa.ForeignKey("experiments.id"), primary_key=True),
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
