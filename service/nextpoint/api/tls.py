"""Reads the server's certificate once, for both gRPC and HTTP."""

import ssl
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

import grpc
from cryptography import x509

from nextpoint_client.errors import InvalidInput


class Tls(NamedTuple):
    credentials: grpc.ServerCredentials
    context: ssl.SSLContext
    # The host names and addresses that the certificate is for.
    names: list[str]
    expires: datetime


def load_tls(certificate: Path, key: Path | None, client_ca: Path | None) -> Tls:
    chain = _read("--tls", certificate)
    private = _read("--tls-key", key) if key else chain
    clients = _read("--client-ca", client_ca) if client_ca else None
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    try:
        # Without a password OpenSSL would prompt for one.
        context.load_cert_chain(certificate, key, password="")
        leaf = x509.load_pem_x509_certificates(chain)[0]
        names = leaf.extensions.get_extension_for_class(x509.SubjectAlternativeName).value
    except (ssl.SSLError, ValueError):
        raise InvalidInput(
            f"--tls: {certificate} must hold a certificate in PEM form, and its key, unencrypted, "
            "must be in that file or in --tls-key."
        ) from None
    except x509.ExtensionNotFound:
        raise InvalidInput("--tls: the certificate has no subject alternative name.") from None
    if (expires := leaf.not_valid_after_utc) < datetime.now(UTC):
        raise InvalidInput(
            f"--tls: the certificate expired on {expires:%Y-%m-%d}. "
            "`nextpoint secure --renew` makes a new one."
        )
    if client_ca:
        context.verify_mode = ssl.CERT_REQUIRED
        try:
            context.load_verify_locations(client_ca)
        except ssl.SSLError:
            raise InvalidInput(f"--client-ca: {client_ca} holds no PEM certificate.") from None
    return Tls(
        grpc.ssl_server_credentials([(private, chain)], clients, require_client_auth=bool(clients)),
        context,
        [str(name.value).lower() for name in names if type(name) in (x509.DNSName, x509.IPAddress)],
        expires,
    )


def _read(option: str, path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise InvalidInput(
            f"{option}: {path} cannot be read ({error.strerror}). See `nextpoint secure --help`."
        ) from None
