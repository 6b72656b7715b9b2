"""Keeps other sites in the user's browser from reading or writing through it."""

import re
from collections.abc import Collection, Mapping

from nextpoint_client.route import is_loopback

_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; font-src 'self'; "
    "img-src 'self' data: blob:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)
# There is no Access-Control-Allow-Origin, so a browser shows no reply to another site. There is no
# Strict-Transport-Security either: it would bind every port of the host.
SECURITY_HEADERS = [
    (b"content-security-policy", _POLICY.encode()),
    (b"cross-origin-opener-policy", b"same-origin"),
    (b"cross-origin-resource-policy", b"same-origin"),
    (b"x-content-type-options", b"nosniff"),
    (b"x-frame-options", b"DENY"),
    (b"referrer-policy", b"no-referrer"),
    (b"cache-control", b"no-store"),
]
_HOST = re.compile(r"(?:\[([0-9a-f:.]+)\]|([a-z0-9_.-]+))(?::\d{1,5})?")


def is_our_host(header: str, names: Collection[str]) -> bool:
    """A site that points its own name at this server (DNS rebinding) still sends that name.

    Any port will do, since a tunnel or a container changes it.
    """
    if not (parts := _HOST.fullmatch(header.lower())):
        return False
    host = parts[1] or parts[2]
    return is_loopback(host) or host in names or f"*.{host.partition('.')[2]}" in names


def is_from_another_site(method: str, scheme: str, headers: Mapping[str, str]) -> bool:
    """Another port of the same host counts as another site. Following a link here does not."""
    own = f"{scheme}://{headers.get('host', '')}".lower()
    if headers.get("origin", own).lower() != own:
        return True
    if method == "GET" and headers.get("sec-fetch-dest") == "document":
        return False
    return headers.get("sec-fetch-site", "none") not in ("none", "same-origin")
