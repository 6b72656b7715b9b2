"""How a server is to listen, and the refusal of what would be unsafe."""

import ipaddress
import re
from dataclasses import dataclass
from pathlib import Path

from nextpoint_client.errors import InvalidInput
from nextpoint_client.route import is_loopback

LOOPBACK = "127.0.0.1"
DEFAULT_RATE = 5000.0


def database_url(location: str | None) -> str | None:
    """A file's path stands for that SQLite file. What may hold a password is left to be refused."""
    is_path = location and not re.search(r"^\w\w+:|password=", location)
    return f"sqlite:///{location}" if is_path else location


@dataclass(frozen=True)
class Settings:
    host: str = LOOPBACK
    # 0 picks a free one.
    http_port: int = 0
    # PEM files. The key may be in the certificate's.
    tls: Path | None = None
    tls_key: Path | None = None
    client_ca: Path | None = None
    # Requests a second, for each token.
    rate: float = DEFAULT_RATE

    def __post_init__(self) -> None:
        try:
            ipaddress.ip_address(self.host)
        except ValueError:
            raise InvalidInput(
                f"--host: expected an IP address, such as 0.0.0.0 for all, got {self.host!r}."
            ) from None
        if not self.rate >= 1:
            raise InvalidInput(f"--rate: expected 1 or more, got {self.rate}.")
        if self.tls:
            return
        if not self.is_local:
            raise InvalidInput(
                f"--host {self.host} is not loopback, so it needs TLS and tokens. "
                "`nextpoint secure` makes both, and prints the command to serve with them."
            )
        if self.tls_key or self.client_ca:
            raise InvalidInput(f"{'--tls-key' if self.tls_key else '--client-ca'} needs --tls.")

    @property
    def is_local(self) -> bool:
        return is_loopback(self.host)


def join_address(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
