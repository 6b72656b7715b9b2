"""Makes a client of a server."""

import os

from nextpoint_client.client import DEFAULT_ADDRESS, Client
from nextpoint_client.errors import InvalidInput
from nextpoint_client.route import Route
from nextpoint_client.text_files import FilePath
from nextpoint_client.transport import GrpcTransport
from nextpoint_client.values import as_number


def connect(
    address: str | None = None,
    *,
    token: str | None = None,
    ca: FilePath | None = None,
    certificate: FilePath | None = None,
    retry_seconds: float = 60,
) -> Client:
    """A client of the server at HOST:PORT. The first call opens the connection.

    `ca` is a PEM file of the authority that signed the server's certificate, and `certificate` one
    of your own certificate and key, for a server that asks for it. The defaults are
    NEXTPOINT_SERVER, NEXTPOINT_TOKEN, NEXTPOINT_CA and NEXTPOINT_CERTIFICATE. Any address but
    loopback is reached by TLS, and so is loopback when either file is given.

    A call that finds the server gone is sent again for up to `retry_seconds`, and counts once.
    An address that has never answered is given up after a few seconds.
    """
    patience = as_number(retry_seconds, "retry_seconds")
    if not patience >= 0:
        raise InvalidInput(f"retry_seconds: expected 0 or more, got {patience}.")
    if address is None:
        address = os.environ.get("NEXTPOINT_SERVER") or DEFAULT_ADDRESS
    return Client(GrpcTransport(Route(address, token, ca, certificate), patience))
