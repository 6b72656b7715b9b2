"""The commands that say who may use a server. Most work on its database, not through it."""

import os
import shlex
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import TYPE_CHECKING, Annotated, Literal

import platformdirs
from typer import Argument, Option

from nextpoint.cli.options import AsJson, Server
from nextpoint.cli.output import print_error, print_json, print_line, print_table
from nextpoint.cli.serve import Database
from nextpoint_client.client import DEFAULT_ADDRESS
from nextpoint_client.errors import InvalidInput
from nextpoint_client.route import Route
from nextpoint_client.services import role_name
from nextpoint_client.transport import GrpcTransport
from nextpoint_client.v1.access_pb2 import GetCallerRequest

if TYPE_CHECKING:
    from nextpoint.store.tokens import Grant, Tokens

# The longest common name that a certificate may have.
_MOST_NAME_BYTES = 64
_MOST_DAYS = 3650

Holder = Annotated[str, Argument(metavar="NAME", help="The person or instrument that gets it.")]
Project = Annotated[str, Option(metavar="NAME", help="The project whose experiments it reaches.")]
Folder = Annotated[
    Path | None,
    Option(
        "--folder",
        metavar="FOLDER",
        envvar="NEXTPOINT_TLS_FOLDER",
        help="Where the certificates are kept; by default `tls` in your data folder.",
    ),
]


def secure(
    hosts: Annotated[
        list[str],
        Argument(metavar="HOST...", help="Each name or address by which clients reach the server."),
    ],
    name: Annotated[str, Option("--name", metavar="NAME", help="Who gets the token.")] = "manager",
    project: Project = "default",
    renew: Annotated[
        bool, Option("--renew", help="Replace the certificates, and make no token.")
    ] = False,
    folder: Folder = None,
    db: Database = None,
    as_json: AsJson = False,
) -> None:
    from nextpoint.api.certificates import server_identity

    _check_names(name, project)
    authority, identity = server_identity(hosts)
    folder = _private_folder(folder)
    ca, tls, token = folder / "ca.pem", folder / "server.pem", None
    if not renew:
        if tls.exists() or ca.exists():
            raise InvalidInput(
                f"{folder} has certificates already. --renew replaces them, and "
                "`nextpoint grant` makes more tokens."
            )
        with _tokens(db, may_create=True) as store:
            token, _ = store.create(name, project, "manage", None)
    _write_private(tls, identity.private)
    _write_private(ca, authority)
    expires = identity.certificate.not_valid_after_utc
    if as_json:
        print_json({"tls": str(tls), "ca": str(ca), "expires": expires, "token": token})
        return
    # The URL is not repeated, since it may hold a password.
    same_database = " --db URL" if db and db != os.environ.get("NEXTPOINT_DB") else ""
    print_line(f"The certificate lasts until {expires:%Y-%m-%d}. Start the server with")
    print_line(f"  nextpoint serve --host 0.0.0.0 --tls {shlex.quote(str(tls))}{same_database}")
    print_line(f"Copy {ca} to each client, and set there")
    print_line("  export NEXTPOINT_CA=$PWD/ca.pem")
    host = f"[{hosts[0]}]" if ":" in hosts[0] else hosts[0]
    print_line(f"  export NEXTPOINT_SERVER={host}:{DEFAULT_ADDRESS.partition(':')[2]}")
    if token:
        print_line(f"  export NEXTPOINT_TOKEN={token}")
        print_line(
            "That token is a manager's, and is not shown again. `nextpoint grant` makes more."
        )


def grant(
    name: Holder,
    role: Annotated[
        Literal["read", "measure", "manage"], Option(help="Each includes those before it.")
    ],
    project: Project = "default",
    days: Annotated[
        float | None, Option(metavar="N", help="How long it lasts; by default until it is revoked.")
    ] = None,
    db: Database = None,
    as_json: AsJson = False,
) -> None:
    _check_names(name, project)
    expires = None if days is None else time.time() + 86400 * _checked_days(days)
    with _tokens(db) as store:
        is_first = not store.exist()
        token, made = store.create(name, project, role, expires)
    if is_first:
        print_error("Note: every call to a server on this database now needs a token.")
    if as_json:
        print_json({**_described(made), "token": token})
    else:
        print_line(token)


def tokens(db: Database = None, as_json: AsJson = False) -> None:
    with _tokens(db) as store:
        rows = [_described(made) for made in store.listing()]
    if as_json:
        print_json({"tokens": rows})
    elif rows:
        print_table(list(rows[0]), [list(row.values()) for row in rows], text_columns=list(rows[0]))
    else:
        print_line("There are no tokens, so a server on this database is open to this machine.")


def revoke(
    token_id: Annotated[str, Argument(metavar="ID", help="A token's id, or the whole token.")],
    db: Database = None,
    as_json: AsJson = False,
) -> None:
    with _tokens(db) as store:
        ended = store.revoke(token_id.strip())
    if as_json:
        print_json(_described(ended))
    else:
        print_line(f"Revoked the token {ended.id} of {ended.name}.")


def certify(
    name: Holder,
    out: Annotated[Path, Option(metavar="FILE", help="A new file for the certificate and key.")],
    days: Annotated[float, Option(metavar="N", help="How long it lasts.")] = 365,
    folder: Folder = None,
    as_json: AsJson = False,
) -> None:
    from nextpoint.api.certificates import client_authority, client_identity

    _check_names(name)
    _checked_days(days)
    if out.exists():
        raise InvalidInput(f"{out} exists already.")
    folder = _private_folder(folder)
    ca, signer = folder / "client-ca.pem", folder / "client-ca-key.pem"
    if not signer.exists():
        authority = client_authority()
        _write_private(ca, authority.public)
        _write_private(signer, authority.private)
    _write_private(out, client_identity(name, days, signer.read_bytes()).private)
    if as_json:
        print_json({"certificate": str(out), "client_ca": str(ca)})
    else:
        print_line(f"Give {out} to {name}, who sets NEXTPOINT_CERTIFICATE to it.")
        print_line(f"Serve with --client-ca {shlex.quote(str(ca))}")


def whoami(server: Server = DEFAULT_ADDRESS, as_json: AsJson = False) -> None:
    with closing(GrpcTransport(Route(server), retry_seconds=3)) as transport:
        caller = transport.call(GetCallerRequest())
    role = role_name(caller.role)
    if as_json:
        print_json({"name": caller.name, "project": caller.project, "role": role})
    else:
        print_line(f"{caller.name} may {role} in the project {caller.project}.")


@contextmanager
def _tokens(url: str | None, may_create: bool = False) -> Iterator["Tokens"]:
    from nextpoint.store.database import engine_for, open_database
    from nextpoint.store.tokens import Tokens

    # A mistyped path would otherwise get the token, and leave the real database open.
    engine_for(url, create=may_create or not url).dispose()
    engine = open_database(url)
    try:
        yield Tokens(engine)
    finally:
        engine.dispose()


def _described(made: "Grant") -> dict[str, object]:
    times = {
        key: seconds and datetime.fromtimestamp(seconds, UTC).replace(microsecond=0)
        for key, seconds in (("created", made.created), ("expires", made.expires))
    }
    fields = {"id": made.id, "name": made.name, "project": made.project, "role": made.role}
    return {**fields, "state": made.state, **times}


def _check_names(name: str, project: str = "default") -> None:
    for key, text in (("name", name), ("project", project)):
        if not (
            text.isprintable()
            and text == text.strip()
            and 0 < len(text.encode()) <= _MOST_NAME_BYTES
        ):
            raise InvalidInput(
                f"{key}: expected 1 to {_MOST_NAME_BYTES} bytes of printable text with no space at "
                f"either end, got {text[:100]!r}."
            )
    if name == "local":
        raise InvalidInput("name: `local` is what the history calls a caller without a token.")


def _checked_days(days: float) -> float:
    if not 0 < days <= _MOST_DAYS:
        raise InvalidInput(f"--days: expected more than 0 and at most {_MOST_DAYS}, got {days:g}.")
    return days


def _private_folder(folder: Path | None) -> Path:
    data = platformdirs.user_data_path("nextpoint")
    try:
        for each in [folder] if folder else [data, data / "tls"]:
            each.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise InvalidInput(f"The folder {each} cannot be made ({error.strerror}).") from None
    return each.absolute()


def _write_private(path: Path, content: bytes) -> None:
    try:
        # A temporary file is its owner's alone from the start, and appears whole.
        with NamedTemporaryFile(dir=path.parent, delete=False) as file:
            file.write(content)
        os.replace(file.name, path)
    except OSError as error:
        raise InvalidInput(f"{path} cannot be written ({error.strerror}).") from None
