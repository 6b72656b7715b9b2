"""Tokens. Only a hash of each is stored, and every check reads the database."""

import hashlib
import re
import secrets
import time
from typing import NamedTuple

import sqlalchemy as sa

from nextpoint.store.database import connected
from nextpoint.store.shortcut import Shortcut
from nextpoint.store.tables import tokens
from nextpoint_client.errors import NotFound

# The id is no secret: it is what lists and logs show, and what revokes a token that was found.
_SHAPE = re.compile(r"np_([0-9a-f]{8})_[0-9a-f]{64}")


class Grant(NamedTuple):
    """What a token gives. Times are seconds since 1970."""

    id: str
    name: str
    project: str
    role: str
    created: float
    expires: float | None
    revoked: float | None

    @property
    def state(self) -> str:
        if self.revoked is not None:
            return "revoked"
        return "expired" if self.expires is not None and self.expires <= time.time() else "valid"


_GRANTS = sa.select(*(tokens.c[name] for name in Grant._fields))
_FIND = _GRANTS.where(tokens.c.digest == sa.bindparam("digest"))
_ANY = sa.select(tokens.c.id).limit(1)


class Tokens:
    def __init__(self, engine: sa.Engine) -> None:
        self._engine, self._shortcut = engine, Shortcut(engine)

    def create(
        self, name: str, project: str, role: str, expires: float | None
    ) -> tuple[str, Grant]:
        """The token, which cannot be had again, and what it gives."""
        grant = Grant(secrets.token_hex(4), name, project, role, time.time(), expires, None)
        token = f"np_{grant.id}_{secrets.token_hex(32)}"
        with connected(self._engine) as connection:
            connection.execute(tokens.insert(), {**grant._asdict(), "digest": _digest(token)})
        return token, grant

    def find(self, token: str) -> Grant | None:
        if not _SHAPE.fullmatch(token):
            return None
        rows = self._shortcut.read(_FIND, {"digest": _digest(token)})
        return Grant(*rows[0]) if rows else None

    def exist(self) -> bool:
        """Rows are never deleted, so revoking the last token does not open the database to all."""
        with connected(self._engine) as connection:
            return connection.scalar(_ANY) is not None

    def listing(self) -> list[Grant]:
        with connected(self._engine) as connection:
            return [Grant(*row) for row in connection.execute(_GRANTS.order_by(tokens.c.created))]

    def revoke(self, id_or_token: str) -> Grant:
        key = whole[1] if (whole := _SHAPE.fullmatch(id_or_token)) else id_or_token
        update = tokens.update().filter_by(id=key, revoked=None).values(revoked=time.time())
        with connected(self._engine) as connection:
            connection.execute(update)
            row = connection.execute(_GRANTS.where(tokens.c.id == key)).first()
        if row is None:
            raise NotFound("there is no token with that id; `nextpoint tokens` lists them")
        return Grant(*row)


def _digest(token: str) -> bytes:
    # 256 random bits cannot be guessed, so a slow or salted hash would add nothing.
    return hashlib.sha256(token.encode()).digest()
