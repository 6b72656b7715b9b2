"""A Dask cluster on loopback, of worker processes with one thread each."""

import logging
from contextlib import contextmanager

from distributed import LocalCluster


@contextmanager
def scheduler_address(workers):
    with LocalCluster(
        n_workers=workers,
        threads_per_worker=1,
        host="127.0.0.1",
        scheduler_port=0,
        dashboard_address="127.0.0.1:0",
        scheduler_kwargs={"dashboard": False},
        memory_limit=0,
        silence_logs=logging.ERROR,
        env={"PJRT_NPROC": "1"},
    ) as cluster:
        yield cluster.scheduler_address
