"""A quick experiment's steps, alone and beside a slow one: `python -m tests.soak.neighbour`."""

import random
import tempfile
import time
from pathlib import Path

import numpy as np

from nextpoint_client import connect
from tests.loop import line
from tests.servers import ServerProcess
from tests.work.cases import endless, searching


def milliseconds(client, steps=60):
    experiment, rng, times = client.create(line()), random.Random(0), []
    stage = experiment.ask()
    for _ in range(steps):
        rows = [{**point, "y": rng.gauss(point["x"], 1)} for point in stage.points]
        started = time.perf_counter()
        stage = experiment.step(rows)
        times.append(1000 * (time.perf_counter() - started))
    return "median {:.1f} ms, 90th percentile {:.1f} ms".format(*np.percentile(times, [50, 90]))


def main():
    with (
        tempfile.TemporaryDirectory() as folder,
        ServerProcess(Path(folder, "lab.db")) as server,
        connect(server.address) as client,
    ):
        print("Alone:", milliseconds(client))
        busy = client.create(endless())
        operations = [busy.start_ask() for _ in range(100)]
        searching(operations[0])
        time.sleep(2)
        print("Beside a search with 99 asks queued on it:", milliseconds(client))
        for operation in reversed(operations):
            operation.cancel()


if __name__ == "__main__":
    main()
