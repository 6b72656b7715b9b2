"""Where the runs go: this process, new ones beside it, or a Dask cluster."""

import multiprocessing
import os
import pickle
import signal
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, Executor, Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from functools import partial
from importlib import import_module
from typing import Any

from nextpoint_client.errors import Unavailable

# Like `map`: the results come in order, however the work was shared.
Map = Callable[..., Iterator[Any]]


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextmanager
def workers(count: int, scheduler: str | None) -> Iterator[Map]:
    if scheduler:
        with _on_dask(scheduler) as mapped:
            yield mapped
    elif count == 1:
        yield map
    else:
        # A fork would copy JAX's threads' locks without the threads.
        pool = ProcessPoolExecutor(count - 1, multiprocessing.get_context("spawn"), _start)
        try:
            # They load the library while this process makes the fixed plans.
            for _ in range(count - 1):
                pool.submit(int)
            yield partial(_alongside, pool, count - 1)
        except BrokenProcessPool:
            raise Unavailable("a worker died, perhaps out of memory; try fewer --workers") from None
        finally:
            pool.shutdown(cancel_futures=True)


def _alongside(
    pool: Executor, others: int, run: Callable[[Any], Any], items: Sequence[Any]
) -> Iterator[Any]:
    """This process has started already, so it takes each run that the others have no room for."""
    results: deque[Future[Any]] = deque()
    sent: list[Future[Any]] = []
    for position, item in enumerate(items):
        sent = [future for future in sent if not future.done()]
        # Each has a run in reserve, until that would leave this process idle at the end.
        room = others * (2 if len(items) - position > 2 * (others + 1) else 1)
        if len(sent) < room:
            sent.append(result := pool.submit(run, item))
        else:
            (result := Future()).set_result(run(item))
        results.append(result)
        while results and results[0].done():
            yield results.popleft().result()
    yield from (result.result() for result in results)


@contextmanager
def _on_dask(scheduler: str) -> Iterator[Map]:
    """Dask gives a dead worker's runs to another."""
    from nextpoint.experiments.cluster import connect_cluster

    with connect_cluster(scheduler) as client:
        from distributed import KilledWorker

        if not client.nthreads():
            raise Unavailable(f"the Dask scheduler at {scheduler} has no workers")
        executor = client.get_executor(pure=False)
        try:
            yield lambda run, items: executor.map(partial(_unpacked, pickle.dumps(run)), items)
        except (KilledWorker, CancelledError, OSError) as error:
            raise Unavailable(f"the Dask cluster at {scheduler} gave up: {error}") from None


def _unpacked(function: bytes, item: object) -> object:
    """Dask unpickles a task in its event loops, which importing JAX would stall for seconds."""
    return pickle.loads(function)(item)


def one_thread() -> None:
    """Before JAX starts. Runs go in parallel, and threads inside one would only contend."""
    os.environ["PJRT_NPROC"] = "1"


def _start() -> None:
    one_thread()
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    threading.Thread(target=_end_with_parent, daemon=True).start()
    import_module("nextpoint.simulate.study")


def _end_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent
    parent.join()
    os._exit(1)
