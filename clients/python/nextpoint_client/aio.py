"""The client for asyncio: the same calls, awaited. Each waits in a thread, off the event loop."""

import asyncio
import inspect
import threading
from collections.abc import AsyncIterator, Callable, Coroutine, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial, wraps
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

from nextpoint_client import client, connection, experiment, operations
from nextpoint_client.arguments import Time
from nextpoint_client.results import Point, Stage
from nextpoint_client.running import Measure

# asyncio's own pool has a few threads, which slow calls would take from the rest of the program.
_THREADS = ThreadPoolExecutor(256, thread_name_prefix="nextpoint")

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")
Handle = TypeVar("Handle")


async def _in_thread(call: Callable[[], Result]) -> Result:
    return await asyncio.get_running_loop().run_in_executor(_THREADS, call)


def _awaited(
    method: Callable[Concatenate[Any, Arguments], Result],
) -> Callable[Concatenate[Any, Arguments], Coroutine[Any, Any, Result]]:
    @wraps(method)
    async def call(self: Any, /, *args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        return await _in_thread(partial(method, self.blocking, *args, **kwargs))

    return call


def _wrapping(
    method: Callable[Concatenate[Any, Arguments], Result], wrap: Callable[[Result], Handle]
) -> Callable[Concatenate[Any, Arguments], Coroutine[Any, Any, Handle]]:
    @wraps(method)
    async def call(self: Any, /, *args: Arguments.args, **kwargs: Arguments.kwargs) -> Handle:
        return wrap(await _awaited(method)(self, *args, **kwargs))

    return call


def _streamed(
    method: Callable[Concatenate[Any, Arguments], Iterator[Result]],
) -> Callable[Concatenate[Any, Arguments], AsyncIterator[Result]]:
    @wraps(method)
    async def call(
        self: Any, /, *args: Arguments.args, **kwargs: Arguments.kwargs
    ) -> AsyncIterator[Result]:
        items = await _awaited(method)(self, *args, **kwargs)
        while (item := await _in_thread(partial(next, items, None))) is not None:
            yield item

    return call


class Operation:
    def __init__(self, blocking: operations.Operation) -> None:
        self.blocking, self.id = blocking, blocking.id

    cancel = _awaited(operations.Operation.cancel)
    result = _awaited(operations.Operation.result)
    status = _awaited(operations.Operation.status)
    watch = _streamed(operations.Operation.watch)


class Experiment:
    """Cancelling a call stops the wait, and the server may still carry it out: see `pending`."""

    def __init__(self, blocking: experiment.Experiment) -> None:
        self.blocking = blocking
        self.id, self.name, self.create_time = blocking.id, blocking.name, blocking.create_time

    def __repr__(self) -> str:
        return repr(self.blocking)

    archive = _awaited(experiment.Experiment.archive)
    ask = _awaited(experiment.Experiment.ask)
    correct = _awaited(experiment.Experiment.correct)
    doses = _awaited(experiment.Experiment.doses)
    export = _awaited(experiment.Experiment.export)
    fail = _awaited(experiment.Experiment.fail)
    history = _awaited(experiment.Experiment.history)
    map = _awaited(experiment.Experiment.map)
    mark_unreachable = _awaited(experiment.Experiment.mark_unreachable)
    narrow = _awaited(experiment.Experiment.narrow)
    observations = _awaited(experiment.Experiment.observations)
    operations = _awaited(experiment.Experiment.operations)
    outlook = _awaited(experiment.Experiment.outlook)
    pending = _awaited(experiment.Experiment.pending)
    plots = _awaited(experiment.Experiment.plots)
    points = _awaited(experiment.Experiment.points)
    posterior = _awaited(experiment.Experiment.posterior)
    predict = _awaited(experiment.Experiment.predict)
    purge = _awaited(experiment.Experiment.purge)
    purge_subject = _awaited(experiment.Experiment.purge_subject)
    records = _awaited(experiment.Experiment.records)
    removals = _awaited(experiment.Experiment.removals)
    reopen = _awaited(experiment.Experiment.reopen)
    status = _awaited(experiment.Experiment.status)
    step = _awaited(experiment.Experiment.step)
    subjects = _awaited(experiment.Experiment.subjects)
    table = _awaited(experiment.Experiment.table)
    tell = _awaited(experiment.Experiment.tell)
    to_arviz = _awaited(experiment.Experiment.to_arviz)
    to_pandas = _awaited(experiment.Experiment.to_pandas)
    verify = _awaited(experiment.Experiment.verify)
    void = _awaited(experiment.Experiment.void)
    void_record = _awaited(experiment.Experiment.void_record)
    withdraw = _awaited(experiment.Experiment.withdraw)
    write_nonmem = _awaited(experiment.Experiment.write_nonmem)
    write_report = _awaited(experiment.Experiment.write_report)
    write_table = _awaited(experiment.Experiment.write_table)
    watch = _streamed(experiment.Experiment.watch)
    start_ask = _wrapping(experiment.Experiment.start_ask, Operation)
    operation = _wrapping(experiment.Experiment.operation, Operation)

    async def run(
        self,
        measure: Measure,
        *,
        stages: int | None = None,
        now: Callable[[], Time] | None = None,
        resume: bool = True,
    ) -> Stage:
        """`measure` may be a coroutine function. Once cancelled, it starts no more measurements."""
        loop, cancelled = asyncio.get_running_loop(), threading.Event()

        async def reading(point: Point) -> Any:
            value = await _in_thread(partial(measure, point))
            return await value if inspect.isawaitable(value) else value

        def blocking_measure(point: Point) -> Any:
            if cancelled.is_set():
                raise asyncio.CancelledError
            return asyncio.run_coroutine_threadsafe(reading(point), loop).result()

        try:
            return await _in_thread(
                partial(self.blocking.run, blocking_measure, stages=stages, now=now, resume=resume)
            )
        finally:
            cancelled.set()


class Client:
    def __init__(self, blocking: client.Client) -> None:
        self.blocking = blocking

    create = _wrapping(client.Client.create, Experiment)
    get = _wrapping(client.Client.get, Experiment)
    import_ = _wrapping(client.Client.import_, Experiment)
    close = _awaited(client.Client.close)

    async def list(self, *, include_archived: bool = False) -> list[Experiment]:
        listed = await _in_thread(partial(self.blocking.list, include_archived=include_archived))
        return [*map(Experiment, listed)]

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()


def _connecting(opener: Callable[Arguments, client.Client]) -> Callable[Arguments, Client]:
    return wraps(opener)(lambda *args, **kwargs: Client(opener(*args, **kwargs)))


connect = _connecting(connection.connect)
