"""Connections to Dask, which runs whatever it is sent and so is never left open to strangers."""

from dataclasses import dataclass
from importlib.metadata import version
from importlib.util import find_spec
from typing import Any
from urllib.parse import urlsplit

from nextpoint.late_imports import import_one_at_a_time
from nextpoint_client.errors import InvalidInput, Unavailable
from nextpoint_client.route import is_loopback

RELEASE = version("nextpoint")
_CONNECT_SECONDS = 10


# Dask may log the repr of a task's arguments.
@dataclass(frozen=True, repr=False)
class Job:
    release: str
    spec: bytes
    # The history and the function, pickled without the problem.
    work: bytes
    snapshot: bytes | None


def run_job(job: Job, key: str, topic: str) -> object:
    """Dask unpickles a task in its event loops, which importing JAX would stall for seconds."""
    from nextpoint.experiments.jobs import work_on

    return work_on(job, key, topic)


def check_scheduler(address: str) -> None:
    """Jobs hold readings, so they leave this machine only under TLS."""
    _need_dask()
    try:
        parts = urlsplit(address if "://" in address else f"tcp://{address}")
        host = parts.hostname if parts.port and parts.scheme in ("tcp", "tls") else None
    except ValueError:
        host = None
    if not host:
        raise InvalidInput(f"--scheduler: {address!r} must be tcp://HOST:PORT or tls://HOST:PORT")
    if parts.scheme != "tls" and not is_loopback(host):
        raise InvalidInput(
            f"--scheduler: {host} is another machine, so the address must start with tls://; "
            "docs/workers.md says how to secure a cluster"
        )


def connect_cluster(address: str) -> Any:
    """A `distributed.Client`, which closes at the end of a `with` block."""
    check_scheduler(address)
    from distributed import Client

    try:
        return Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, RuntimeError, TypeError) as error:
        raise Unavailable(f"the Dask scheduler at {address} cannot be reached: {error}") from None


def prepare_worker(release: str) -> None:
    """Every job starts with this, given its sender's `RELEASE`. Another might answer otherwise."""
    import_one_at_a_time()
    from nextpoint.engine.compiling import configure

    if release != RELEASE:
        raise Unavailable(f"a worker has nextpoint {RELEASE}, and the job is for {release}")
    configure()


def _need_dask() -> None:
    if not find_spec("distributed"):
        raise InvalidInput("workers need Dask: install the extra `dask`")
