"""How much faster `simulate` is on two workers than on one: python -m tests.simulate.speed

Each worker has one thread. The time is that of the whole command, with a warm compile cache.
"""

import subprocess
import sys
import time

from tests.loop import example
from tests.simulate.clusters import scheduler_address

RUNS = 70


def timed(runs, *options):
    command = ["-m", "nextpoint", "simulate", example("pk-staged"), "--json", "--runs", str(runs)]
    started = time.perf_counter()
    done = subprocess.run([sys.executable, *command, *options], capture_output=True, check=True)
    return time.perf_counter() - started, done.stdout


def on_dask(workers, runs):
    with scheduler_address(workers) as address:
        timed(2 * workers, "--scheduler", address)
        return timed(runs, "--scheduler", address)


def main(runs=RUNS):
    timed(1)
    outputs = set()
    for label, measure in {
        "Dask": lambda workers: on_dask(workers, runs),
        "--workers": lambda workers: timed(runs, "--workers", str(workers)),
    }.items():
        (one, first), (two, second) = measure(1), measure(2)
        outputs |= {first, second}
        print(f"{label}: {runs} runs take {one:.1f} s on one, {two:.1f} s on two: {one / two:.2f}×")
    print("The four results are", "the same." if len(outputs) == 1 else "NOT the same.")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
