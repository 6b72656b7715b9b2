"""What an open page costs an instrument that never pauses: `python -m tests.page.cost`."""

import tempfile
import time
from contextlib import nullcontext
from pathlib import Path

import numpy as np

from nextpoint_client import connect
from tests.loop import line
from tests.page.browser import launched, settle, visiting
from tests.servers import ServerProcess

STEPS = 3000


def step_times(experiment):
    rng, stage, times = np.random.default_rng(0), experiment.ask(), []
    for _ in range(STEPS):
        rows = [{**point, "y": rng.normal(1 + point["x"] / 2)} for point in stage.points]
        started = time.perf_counter()
        stage = experiment.step(rows)
        times.append(1000 * (time.perf_counter() - started))
    return times


def main():
    with (
        tempfile.TemporaryDirectory() as folder,
        ServerProcess(Path(folder) / "experiments.db") as server,
        connect(server.address) as client,
        launched() as browser,
    ):
        print(f"{STEPS} steps of a straight line, in ms\npage    median   mean   99%")
        for is_open in False, True:
            experiment = client.create(line())
            experiment.step([{"x": 1, "y": 1.5}])
            address = f"{server.page}#/{experiment.id}"
            with visiting(browser, address) if is_open else nullcontext() as page:
                if page:
                    settle(page)
                times = step_times(experiment)
            figures = np.median(times), np.mean(times), np.quantile(times, 0.99)
            print("open  " if is_open else "closed", *(f"{each:7.1f}" for each in figures))


if __name__ == "__main__":
    main()
