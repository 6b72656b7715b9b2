"""The schema as the latest migration leaves it."""

import sqlalchemy as sa

metadata = sa.MetaData()

experiments = sa.Table(
    "experiments",
    metadata,
    sa.Column("id", sa.String(32), primary_key=True),
    sa.Column("name", sa.Text, nullable=False),
    # The Spec message in protobuf's JSON form.
    sa.Column("spec", sa.Text, nullable=False),
    # Seconds since 1970, UTC.
    sa.Column("created", sa.Double, nullable=False),
    sa.Column("request_id", sa.String(200)),
    sa.Column("request_digest", sa.LargeBinary, nullable=False),
    sa.UniqueConstraint("request_id", name="experiments_request"),
)

# One row for each request that changed an experiment. The primary key is the compare-and-swap:
# of two writers that start from one revision, only one can insert the next.
changes = sa.Table(
    "changes",
    metadata,
    sa.Column("experiment_id", sa.String(32), sa.ForeignKey("experiments.id"), primary_key=True),
    sa.Column("revision", sa.Integer, primary_key=True),
    sa.Column("created", sa.Double, nullable=False),
    sa.Column("events", sa.JSON, nullable=False),
    sa.Column("request_id", sa.String(200)),
    sa.Column("request_digest", sa.LargeBinary, nullable=False),
    # What a retry is answered with.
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
