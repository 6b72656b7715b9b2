"""The time of one warm step of `location`: python -m tests.studies.location_speed"""

import time
from tempfile import TemporaryDirectory

import numpy as np

from nextpoint_client import connect
from tests.loop import Loop
from tests.oracles import location
from tests.servers import ServerProcess
from tests.studies.harness import example
from tests.studies.test_location import search

RUNS = 40


def in_process(spec, truth, rng):
    loop, seconds = Loop(spec), []
    points = loop.points()
    while len(points):
        ((x, y),) = points
        signal = np.exp(rng.normal(location.log_signal(x, y, truth), location.NOISE))
        started = time.perf_counter()
        loop.tell({"x": x, "y": y, "signal": signal})
        points = loop.points()
        seconds.append(time.perf_counter() - started)
    return seconds


def report(label, run):
    rngs = map(np.random.default_rng, range(1 + RUNS))
    runs = [run(example("location", n), rng.standard_normal(4), rng) for n, rng in enumerate(rngs)]
    # The first run compiles.
    times = 1000 * np.array(runs[1:])
    print(f"{label}: mean {times.mean():.1f} ms, median {np.median(times):.1f} ms")


if __name__ == "__main__":
    report("Update and design, in process", in_process)
    with (
        TemporaryDirectory() as folder,
        ServerProcess(f"{folder}/location.db") as server,
        connect(server.address) as client,
    ):
        report("Through gRPC, on disk", lambda spec, *rest: search(client.create(spec), *rest)[2])
