"""What is evicted is really freed, and comes back with the same answers."""

import gc
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import jax.numpy as jnp
import numpy as np
import pytest

from nextpoint.api.service import Service
from nextpoint.experiments import operations, shelf
from nextpoint.experiments.executor import Executor
from nextpoint.experiments.footprint import footprint
from nextpoint.experiments.turns import Turns
from nextpoint.model import programs
from nextpoint.model.programs import Program
from nextpoint.posterior import nuts
from nextpoint_client.errors import LimitExceeded
from nextpoint_client.spec_file import load_spec
from nextpoint_client.tables import to_rows
from nextpoint_client.v1 import operations_pb2
from nextpoint_client.v1.service_pb2 import StepRequest
from tests.databases import wait_until
from tests.loop import Loop, line, single
from tests.work.cases import endless


def memory_maps():
    gc.collect()
    return len(Path("/proc/self/maps").read_text().splitlines())


def test_old_programs_are_freed_though_their_models_live(monkeypatch):
    monkeypatch.setattr(programs, "_kept", weakref.WeakSet())
    monkeypatch.setattr(programs, "PROGRAMS_KEPT", 10)
    made = [Program(lambda x, n=n: jnp.sin(x + n), (3,)) for n in range(45)]

    def growth(some):
        before = memory_maps()
        for program in some:
            program(np.zeros(3))
        return memory_maps() - before

    growth(made[:2])
    filling = growth(made[2:10])
    assert growth(made[10:]) < filling
    assert made[1](np.zeros(3)) == pytest.approx([np.sin(1)] * 3)


def test_evicted_experiments_carry_on_as_if_they_had_stayed(tmp_path, monkeypatch):
    with closing(Service(f"sqlite:///{tmp_path}/lab.db")) as service:
        keeper = service.keeper

        def step(name, y):
            request = StepRequest(experiment_id=name, rows=to_rows([{"x": 1, "y": y}]))
            return service.handlers[StepRequest](request).stage

        names = [keeper.create(load_spec(line()), "") for _ in range(9)]
        for name in names:
            step(name, 1)
        first = weakref.ref(keeper.loaded(names[0]))
        particles = first().state.belief.particles
        size = footprint(first())
        assert size > particles.theta.nbytes + particles.log_weights.nbytes
        for name in names[1:]:
            keeper.loaded(name)
        monkeypatch.setattr(shelf, "BYTES_KEPT", 6.5 * size)
        wait_until(lambda: first() is None, "the eviction")
        assert keeper.shelf.get(names[-5])
        assert step(names[0], 2) == step(names[-1], 2)


def test_calls_are_served_in_order_and_a_crowd_leaves_room_elsewhere():
    turns, served = Turns(at_once=1, most_queued=6), []

    def call(name, number):
        with turns.take(name):
            served.append((name, number))

    with ThreadPoolExecutor(10) as threads, turns.take("a"), turns.take("b"):
        for number, name in enumerate("aaaaaabbbb", 1):
            threads.submit(call, name, number)
            wait_until(lambda number=number: turns._queued == number, "its place")
        for name in "ab":
            with pytest.raises(LimitExceeded, match="calls are waiting"):
                call(name, 0)
        call("c", 0)
    assert [number for name, number in served if name == "a"] == [1, 2, 3, 4, 5, 6]
    assert (len(served), turns._queued, turns._queues) == (11, 0, {})


def test_started_asks_are_bounded_and_end_with_the_server(tmp_path, monkeypatch):
    monkeypatch.setattr(operations, "MAX_STARTED", 3)
    before, url = set(threading.enumerate()), f"sqlite:///{tmp_path}/lab.db"
    start, listing = operations_pb2.StartAskRequest, operations_pb2.ListOperationsRequest
    with closing(Service(url)) as service:
        name = service.keeper.create(load_spec(endless()), "")
        for _ in range(3):
            service.handlers[start](start(experiment_id=name))
        with pytest.raises(LimitExceeded, match="3 started"):
            service.handlers[start](start(experiment_id=name))
    wait_until(lambda: set(threading.enumerate()) <= before, "the work to stop")
    with closing(Service(url)) as service:
        found = service.handlers[listing](listing(experiment_id=name)).operations
    assert [each.state for each in found] == [operations_pb2.OPERATION_STATE_INTERRUPTED] * 3


@pytest.mark.study
def test_nuts_can_be_stopped_and_its_pauses_change_nothing(monkeypatch):
    loop = Loop(single("normal(0, 1)", "normal(theta, 1)"))
    loop.tell({"y": 2})

    def refit(draft):
        return nuts.refit(*draft.belief[::-1], 1, np.random.default_rng(0)).theta

    whole = refit(loop.draft)
    monkeypatch.setattr(nuts, "_SECONDS_AT_ONCE", 0.002)
    assert (refit(loop.draft) == whole).all()
    monkeypatch.setattr(nuts, "_SECONDS_AT_ONCE", 0)
    with pytest.raises(LimitExceeded, match="may compute for"):
        Executor(compute_limit=0.02).run("id", loop.draft, refit)
