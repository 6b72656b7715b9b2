"""A disk that fills up. With no small disk to hand, a limit on the size of files plays it."""

import os
import resource
import shutil
import tempfile
import time
from contextlib import contextmanager, suppress

from nextpoint_client import Unavailable
from tests.databases import raw_connection, wait_until
from tests.faults.checks import check_experiment
from tests.faults.forked import Server
from tests.faults.load import SPEC, Call

_ROOM = 300_000
# With less it could not start.
_POSTGRES_FILE_BYTES = 4 << 20
_MOST_CALLS = 2000


@contextmanager
def _small_files(server):
    resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (_ROOM, resource.RLIM_INFINITY))
    yield
    resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)


@contextmanager
def _small_log(url, postgres):
    with raw_connection(url) as connection:
        # A new file of the log, filled nearly to the limit.
        filler = f"repeat('x', {_POSTGRES_FILE_BYTES - _ROOM})"
        connection.exec_driver_sql("SELECT pg_switch_wal()")
        connection.exec_driver_sql(f"SELECT pg_logical_emit_message(true, '', {filler})")
    postgres.stop()
    try:
        postgres.start(most_file_bytes=_POSTGRES_FILE_BYTES)
        yield
    finally:
        postgres.stop(crash=True)
        postgres.start()


@contextmanager
def _ballast(folder):
    assert shutil.disk_usage(folder).total <= 256 << 20, "only a small disk is filled up"
    with tempfile.TemporaryFile(dir=folder) as ballast:
        os.posix_fallocate(ballast.fileno(), 0, shutil.disk_usage(folder).free - _ROOM)
        yield


def run_full_disk(url, postgres=None, small_disk=None):
    """Returns the error that the client got, and how many calls were stored before it."""
    calls, refusal = [], None
    with Server(url) as server:
        experiment = server.client.create(SPEC)

        def tell():
            number, started = len(calls), time.time()
            rows = [{"x": (number * 5 + n) % 97 / 97, "z": number + n / 10} for n in range(5)]
            receipt = experiment.tell(rows, request_id=f"call {number}")
            calls.append(Call(started, time.time(), rows, receipt.observations, [], None))
            return True

        def succeeds(call):
            with suppress(Unavailable):
                return call()

        limited = _small_log(url, postgres) if postgres else _small_files(server)
        with _ballast(small_disk) if small_disk else limited:
            wait_until(lambda: succeeds(tell), "the first call")
            try:
                while len(calls) < _MOST_CALLS:
                    tell()
            except Unavailable as error:
                refusal, stored = str(error), len(calls)
            assert refusal, "the disk never filled up"
            if not postgres:
                # It can still be read, and has nothing of the call that failed.
                check_experiment(experiment, calls)
        # The same server goes on, starting with the call that failed.
        for _ in range(3):
            wait_until(lambda: succeeds(tell), "a call once there is room")
    with Server(url) as server:
        check_experiment(server.client.get(experiment.id), calls)
    if not postgres:
        with raw_connection(url) as connection:
            assert connection.exec_driver_sql("PRAGMA integrity_check").scalar() == "ok"
    return refusal, stored
