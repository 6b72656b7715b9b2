"""How a server is reached: its address, whether by TLS, and the caller's credentials."""

import ipaddress
import os
import re
from pathlib import Path
from urllib.parse import urlsplit

import grpc

from nextpoint_client.errors import InvalidInput
from nextpoint_client.services import MAX_MESSAGE_BYTES
from nextpoint_client.text_files import FilePath
from nextpoint_client.values import as_text

# Without pings, neither end of a quiet stream would learn that the other has vanished. The wait for
# an answer is long because a peer that is busy computing is slow to give one.
KEEPALIVE = [
    ("grpc.keepalive_time_ms", 60_000),
    ("grpc.keepalive_timeout_ms", 60_000),
    ("grpc.http2.max_pings_without_data", 0),
]
_CHANNEL_OPTIONS = [
    *KEEPALIVE,
    ("grpc.max_send_message_length", MAX_MESSAGE_BYTES),
    # A reply may be larger than any one request, since it can hold the whole history.
    ("grpc.max_receive_message_length", -1),
    # gRPC fails calls at once while it waits to reconnect, by default for up to two minutes.
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 500),
    # Despite its name, this is how long one attempt to connect may take.
    ("grpc.min_reconnect_backoff_ms", 3000),
    # Otherwise a new client inherits the backoff of an older one.
    ("grpc.use_local_subchannel_pool", 1),
]


class Route:
    """Only loopback is ever reached without TLS. What is not given comes from the environment."""

    def __init__(
        self,
        address: str,
        token: str | None = None,
        ca: FilePath | None = None,
        certificate: FilePath | None = None,
    ) -> None:
        self.address = as_text(address, "The address")
        self._is_local = is_loopback(_host(self.address))
        self._ca = _pem(ca, "ca", b"CERTIFICATE")
        self._identity = _pem(certificate, "certificate", b"CERTIFICATE", b"PRIVATE KEY")
        self.uses_tls = bool(self._ca or self._identity) or not self._is_local
        token = os.environ.get("NEXTPOINT_TOKEN", "") if token is None else token
        token = token.strip() if isinstance(token, str) else None
        # The message leaves the token out, since it may be shown or logged.
        if token is None or not re.fullmatch(r"[!-~]{0,200}", token):
            raise InvalidInput("token: expected the one word that `nextpoint grant` printed.")
        self.metadata = (("authorization", f"Bearer {token}"),) if token else ()

    def open_channel(self) -> grpc.Channel:
        options = [*_CHANNEL_OPTIONS, ("grpc.enable_http_proxy", int(not self._is_local))]
        # The scheme keeps gRPC from taking a host called `unix` or `ipv4` for one.
        target = f"dns:///{self.address}"
        if not self.uses_tls:
            return grpc.insecure_channel(target, options)
        credentials = grpc.ssl_channel_credentials(self._ca, self._identity, self._identity)
        return grpc.secure_channel(target, credentials, options)

    @property
    def advice(self) -> str:
        """For a server that has never answered."""
        if self.uses_tls and self._is_local:
            return (
                "NEXTPOINT_CA or NEXTPOINT_CERTIFICATE made the client use TLS. Check both, or "
                "unset them for a server that has no TLS."
            )
        if self.uses_tls:
            return (
                "Check the address, that NEXTPOINT_CA names the authority of the server's "
                "certificate, and NEXTPOINT_CERTIFICATE if the server asks for one of yours."
            )
        return (
            "Check the address, or start a server with `nextpoint serve`. "
            "If it uses TLS, set NEXTPOINT_CA."
        )


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _host(address: str) -> str:
    try:
        parts = urlsplit(f"//{address}")
        if parts.hostname and parts.port and parts.netloc == address and "@" not in address:
            return parts.hostname
    except ValueError:
        pass
    raise InvalidInput(f"The address {address!r} must be HOST:PORT, such as 127.0.0.1:50051.")


def _pem(path: FilePath | None, key: str, *sections: bytes) -> bytes | None:
    if path is None:
        path = os.environ.get(f"NEXTPOINT_{key.upper()}")
    if not path:
        return None
    try:
        content = Path(path).expanduser().read_bytes()
    except (OSError, TypeError, ValueError) as error:
        raise InvalidInput(f"{key}: the file cannot be read ({error}).") from None
    for section in sections:
        if section + b"-----" not in content:
            raise InvalidInput(f"{key}: {path} holds no {section.decode().lower()} in PEM form.")
    return content
