"""Clients that each run their share of the experiments, a step at a time and with no pause."""

import math
import random
import time
from collections import deque
from dataclasses import dataclass, field

from nextpoint_client import Error, connect
from tests.loop import decay, line

BUDGETS = range(2, 13)
_DIP = {
    "inputs": {"x": {"min": 1.5, "max": 4.5, "grid": 200}},
    "parameters": {"centre": "uniform(2, 4)", "depth": "uniform(-4, -1)"},
    "responses": {"y": "normal(depth / (1 + ((x - centre) / 0.3)^2), 1)"},
}
_PLOT = {
    "inputs": {name: {"min": 0, "max": 1, "grid": 15} for name in ("u", "v")},
    "field": {"response": "y", "length": 0.3, "sd": 1, "noise_sd": 0.2},
}
# Each spec, with the truth and the noise of its readings.
KINDS = [
    (line(), lambda p: 1 + 0.5 * p["x"], 1),
    (_DIP, lambda p: -2 / (1 + ((p["x"] - 2.8) / 0.3) ** 2), 1),
    (decay({"clock": False}), lambda p: 10 * math.exp(-0.2 * p["t"]), 0.2),
    (_PLOT, lambda p: math.sin(3 * p["u"]) * p["v"], 0.2),
]


@dataclass
class Tally:
    # For each call: its name, and how long it took.
    calls: list = field(default_factory=list)
    errors: list = field(default_factory=list)
    finished: int = 0


class Study:
    def __init__(self, client, rng, call):
        spec, self._truth, self._noise = rng.choice(KINDS)
        self._rng, self._call, self._told = rng, call, 0
        self._budget = rng.choice(BUDGETS)
        own = {"seed": rng.randrange(2**31), "design": {"budget": self._budget}}
        self.experiment = call("create", client.create, spec | own)
        self._stage = call("ask", self.experiment.ask)

    def advance(self):
        """False once it is over. It must then hold just what it was told."""
        points = self._stage.points
        rows = [{**p, "y": self._rng.gauss(self._truth(p), self._noise)} for p in points]
        self._stage = self._call("step", self.experiment.step, rows)
        self._told += len(rows)
        if self._stage.done:
            self._call("posterior", self.experiment.posterior)
            status = self._call("status", self.experiment.status)
            if not status.observation_count == self._told == self._budget:
                raise Error(f"{self._told} rows were told, and {status.observation_count} are held")
        return not self._stage.done


def run_client(address, seed, share, ready, stop, tally):
    """Keeps `share` experiments live, replacing each that ends. Only calls after `ready` count."""
    rng, counting = random.Random(seed), False

    def call(name, method, *arguments):
        started = time.perf_counter()
        reply = method(*arguments)
        if counting:
            tally.calls.append((name, time.perf_counter() - started))
        return reply

    # With no retries, every failure shows.
    with connect(address, retry_seconds=0) as client:
        try:
            studies = deque(Study(client, rng, call) for _ in range(share))
            ready.wait()
            counting = True
            while not stop.is_set():
                studies.rotate()
                if not studies[0].advance():
                    tally.finished += 1
                    studies[0] = Study(client, rng, call)
        except Exception as error:
            tally.errors.append(repr(error))
            ready.abort()
