"""Makes the certificates that a lab needs when it has no authority of its own."""

import ipaddress
import re
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from nextpoint_client.errors import InvalidInput

# Apple's systems refuse a server's certificate that lasts more than 825 days.
SERVER_DAYS = 820
_CLIENT_AUTHORITY_DAYS = 3650
# Clocks disagree.
_BACKDATED = timedelta(days=1)
_HOST_NAME = re.compile(r"(?=.{1,253}$)[a-z0-9_-]{1,63}(\.[a-z0-9_-]{1,63})*")
_USES = [
    "digital_signature",
    "content_commitment",
    "key_encipherment",
    "data_encipherment",
    "key_agreement",
    "key_cert_sign",
    "crl_sign",
    "encipher_only",
    "decipher_only",
]


class Identity(NamedTuple):
    certificate: x509.Certificate
    key: ec.EllipticCurvePrivateKey

    @property
    def public(self) -> bytes:
        return self.certificate.public_bytes(serialization.Encoding.PEM)

    @property
    def private(self) -> bytes:
        """The certificate and its key, as one PEM file."""
        form = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8
        return self.public + self.key.private_bytes(*form, serialization.NoEncryption())


def server_identity(hosts: Iterable[str]) -> tuple[bytes, Identity]:
    """An authority's certificate, and the server's, which is for loopback too.

    The authority's key is thrown away, so a browser that trusts it trusts nothing else by that.
    """
    names = dict.fromkeys(map(_name, [*hosts, "localhost", "127.0.0.1", "::1"]))
    authority = _issue("nextpoint authority", SERVER_DAYS, None)
    extensions = [
        x509.SubjectAlternativeName(names),
        x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]),
    ]
    return authority.public, _issue("nextpoint server", SERVER_DAYS, authority, extensions)


def client_authority() -> Identity:
    return _issue("nextpoint clients", _CLIENT_AUTHORITY_DAYS, None)


def client_identity(name: str, days: float, authority_pem: bytes) -> Identity:
    try:
        key = serialization.load_pem_private_key(authority_pem, None)
        certificate = x509.load_pem_x509_certificate(authority_pem)
    except (ValueError, TypeError):
        key = None
    if not isinstance(key, ec.EllipticCurvePrivateKey):
        raise InvalidInput("the clients' authority is damaged, or was not made by this command")
    usage = x509.ExtendedKeyUsage([ExtendedKeyUsageOID.CLIENT_AUTH])
    return _issue(name, days, Identity(certificate, key), [usage])


def _name(host: str) -> x509.GeneralName:
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        if _HOST_NAME.fullmatch(host.lower()):
            return x509.DNSName(host.lower())
    else:
        if not address.is_unspecified:
            return x509.IPAddress(address)
    raise InvalidInput(
        f"{host!r} is not a name or address by which a client can reach this machine. "
        "Give one such as lab.example.org or 192.0.2.7, with no port."
    )


def _issue(
    name: str, days: float, issuer: Identity | None, extensions: Sequence[x509.ExtensionType] = ()
) -> Identity:
    """With no issuer, an authority."""
    key, now, serial = (
        ec.generate_private_key(ec.SECP256R1()),
        datetime.now(UTC),
        x509.random_serial_number(),
    )
    # Browsers confuse two authorities of one name.
    label = name if issuer else f"{name} {serial % 2**32:08x}"
    subject = x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, label)])
    signer = issuer.key if issuer else key
    use = "digital_signature" if issuer else "key_cert_sign"
    builder = (
        x509.CertificateBuilder()
        .subject_name(subject)
        .issuer_name(issuer.certificate.subject if issuer else subject)
        .public_key(key.public_key())
        .serial_number(serial)
        .not_valid_before(now - _BACKDATED)
        .not_valid_after(now + timedelta(days))
        .add_extension(x509.BasicConstraints(not issuer, None if issuer else 0), critical=True)
        .add_extension(x509.KeyUsage(**{each: each == use for each in _USES}), critical=True)
    )
    for extension in (
        x509.SubjectKeyIdentifier.from_public_key(key.public_key()),
        x509.AuthorityKeyIdentifier.from_issuer_public_key(signer.public_key()),
        *extensions,
    ):
        builder = builder.add_extension(extension, critical=False)
    return Identity(builder.sign(signer, hashes.SHA256()), key)
