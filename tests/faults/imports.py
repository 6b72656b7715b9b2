"""What a server would import by itself. None of it starts a thread, so it is safe to fork."""

from importlib import import_module

for name in (
    "alembic.ddl",
    "nextpoint.api.server",
    "nextpoint.cli.main",
    "nextpoint.engine.field_build",
    "psycopg",
    "sqlalchemy.dialects.postgresql",
    "sqlalchemy.dialects.sqlite",
):
    import_module(name)
