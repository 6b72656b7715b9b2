"""Instruments that ask and tell through any server, and note each reply that they get."""

import itertools
import random
import threading
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from nextpoint_client import Experiment, Unavailable
from nextpoint_client.v1 import results_pb2

# A field needs no compiling, and never repeats a site.
SPEC = {
    "inputs": {"x": {"min": 0, "max": 1, "grid": 400}},
    "field": {"response": "z", "kernel": "matern32", "length": 0.1, "sd": 1, "noise_sd": 0.1},
}
INSTRUMENTS = 4
_CALLS_AN_EXPERIMENT = 120
_PATIENCE_SECONDS = 300


class Call(NamedTuple):
    """One that was acknowledged. Each row's `z` is unique."""

    started: float
    ended: float
    rows: list
    observations: list
    points: list
    # When a server was first lost with it in hand, or None.
    cut_short: float | None


def handle(client, experiment_id):
    """With no call to the server."""
    return Experiment(client._transport, results_pb2.Experiment(id=experiment_id))


class Load:
    """`servers` is the caller's to change. No call begins unless `flowing` is set."""

    def __init__(self, servers, seed):
        self.servers, self.calls, self.flowing = servers, defaultdict(list), threading.Event()
        self.lock, self._numbers, self._is_over = threading.Lock(), itertools.count(), False
        self._pool, self._experiments = ThreadPoolExecutor(INSTRUMENTS), {}
        self._instruments = [
            self._pool.submit(self._measure, random.Random(f"{seed} {n}"))
            for n in range(INSTRUMENTS)
        ]

    def check_running(self):
        for instrument in self._instruments:
            if instrument.done():
                instrument.result()

    def __enter__(self):
        return self

    def __exit__(self, error, *_):
        self._is_over = True
        self.flowing.set()
        self._pool.shutdown(wait=not error)
        if not error:
            self.check_running()

    def _measure(self, rng):
        in_hand = defaultdict(list)
        while self.flowing.wait() and not self._is_over:
            number = next(self._numbers)
            key = self._experiment(number // _CALLS_AN_EXPERIMENT, rng)
            places = [
                *in_hand.pop(key, ()),
                *({"x": rng.random()} for _ in range(rng.randrange(3))),
            ]
            rows = [{**place, "z": number / 1e6 + n / 1e7} for n, place in enumerate(places)]
            call = self._call(key, rows, f"call {number}", rng)
            in_hand[key] = call.points
            self.calls[key].append(call)

    def _experiment(self, number, rng):
        """Each instrument that needs it creates it, with the same request id."""
        if number not in self._experiments:
            made, _ = self._send(lambda c: c.create(SPEC, request_id=f"study {number}"), rng)
            assert self._experiments.setdefault(number, made.id) == made.id
        return self._experiments[number]

    def _call(self, key, rows, request_id, rng):
        def step(client):
            stage = handle(client, key).step(rows, count, request_id=request_id)
            return stage.receipt, stage.points

        def tell(client):
            return handle(client, key).tell(rows, request_id=request_id), []

        count, started = rng.randint(1, 2), time.time()
        (receipt, points), cut_short = self._send(
            tell if rows and rng.random() < 0.3 else step, rng
        )
        return Call(started, time.time(), rows, receipt.observations, points, cut_short)

    def _send(self, call, rng):
        cut_short, give_up_at = None, time.monotonic() + _PATIENCE_SECONDS
        while True:
            with self.lock:
                server = rng.choice(self.servers)
                server.calls_in_hand += 1
            try:
                reply = call(server.client)
                server.calls_answered += 1
                return reply, cut_short
            except Unavailable:
                cut_short = cut_short or time.time()
                if time.monotonic() > give_up_at:
                    raise
            finally:
                with self.lock:
                    server.calls_in_hand -= 1
            time.sleep(0.05)
