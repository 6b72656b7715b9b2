"""Which experiments are in use."""

import sqlalchemy as sa

from nextpoint.store.database import connected
from nextpoint.store.tables import changes, experiments


def recently_changed(engine: sa.Engine, since: float, most: int) -> list[tuple[str, str]]:
    """The ids and projects of open experiments, the latest first."""
    own = sa.select(changes.c.created).where(changes.c.experiment_id == experiments.c.id)
    last = own.order_by(changes.c.revision.desc()).limit(1).scalar_subquery()
    changed = sa.func.coalesce(last, experiments.c.created).label("changed")
    query = sa.select(experiments.c.id, experiments.c.project, changed).filter_by(state="open")
    with connected(engine) as connection:
        rows = connection.execute(query.order_by(changed.desc()).limit(most))
        return [(row.id, row.project) for row in rows if row.changed >= since]
