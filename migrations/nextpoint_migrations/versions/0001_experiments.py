"""Experiments, their changes and their snapshots."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def _experiment_key() -> sa.Column[str]:
    return sa.Column(
        "experiment_id", sa.String(32), sa.ForeignKey("experiments.id"), primary_key=True
    )


def upgrade() -> None:
    op.create_table(
        "experiments",
        sa.Column("id", sa.String(32), primary_key=True),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("spec", sa.Text, nullable=False),
        sa.Column("created", sa.Double, nullable=False),
        sa.Column("request_id", sa.String(200)),
        sa.Column("request_digest", sa.LargeBinary, nullable=False),
        sa.UniqueConstraint("request_id", name="experiments_request"),
    )
    op.create_table(
        "changes",
        _experiment_key(),
        sa.Column("revision", sa.Integer, primary_key=True),
        sa.Column("created", sa.Double, nullable=False),
        sa.Column("events", sa.JSON, nullable=False),
        sa.Column("request_id", sa.String(200)),
        sa.Column("request_digest", sa.LargeBinary, nullable=False),
        sa.Column("reply", sa.LargeBinary, nullable=False),
        sa.UniqueConstraint("experiment_id", "request_id", name="changes_request"),
    )
    op.create_table(
        "snapshots",
        _experiment_key(),
        sa.Column("version", sa.String(64), nullable=False),
        sa.Column("arrays", sa.LargeBinary, nullable=False),
    )
