"""Loads a server of its own, and fails on any error or if the server's memory keeps growing."""

import argparse
import sys
import tempfile
import threading
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil

from tests.servers import ServerProcess
from tests.soak.crowd import Tally, run_client

# From the third quarter of the run to the last. By then the caches have filled.
MOST_GROWTH = 0.03


def soak(server, experiments, clients, seconds):
    """Returns the clients' tallies, the server's resident bytes over time, and its CPU seconds."""
    ready, stop = threading.Barrier(clients + 1), threading.Event()
    tallies = [Tally() for _ in range(clients)]
    shares = map(len, np.array_split(range(experiments), clients))
    threads = [
        threading.Thread(target=run_client, args=(server.address, n, share, ready, stop, tally))
        for n, (share, tally) in enumerate(zip(shares, tallies, strict=True))
    ]
    for thread in threads:
        thread.start()
    process, memory, before = psutil.Process(server.process.pid), [], 0.0
    try:
        with suppress(threading.BrokenBarrierError):
            ready.wait(timeout=1800)
            before = sum(process.cpu_times()[:2])
            for _ in range(40):
                time.sleep(seconds / 40)
                memory.append(process.memory_info().rss)
    finally:
        stop.set()
        for thread in threads:
            thread.join()
    return tallies, np.array(memory), sum(process.cpu_times()[:2]) - before


def report(tallies, memory, cpu_seconds, seconds):
    """Whether it passed."""
    errors = [error for tally in tallies for error in tally.errors]
    print(f"{len(errors)} errors", *sorted(set(errors)), sep="\n  ")
    if not (calls := [call for tally in tallies for call in tally.calls]):
        return False
    print(
        f"{len(calls):,} calls, {len(calls) / seconds:.0f} a second, "
        f"{1000 * cpu_seconds / len(calls):.1f} ms of the server's CPU each; "
        f"{sum(tally.finished for tally in tallies):,} experiments ended and were replaced\n"
    )
    print("| Call | Count | Median, ms | 99th percentile, ms |\n|---|---|---|---|")
    for name in ("all", *sorted({name for name, _ in calls})):
        times = [1000 * taken for own, taken in calls if name in ("all", own)]
        median, tail = np.percentile(times, [50, 99])
        print(f"| {name} | {len(times):,} | {median:.0f} | {tail:.0f} |")
    quarters = memory.reshape(4, -1).mean(axis=1)
    growth = quarters[3] / quarters[2] - 1
    print("\nResident MiB in each quarter:", *(f"{q / 2**20:.0f}" for q in quarters), end="; ")
    print(f"the last grew by {growth:.1%}, and {MOST_GROWTH:.0%} is allowed")
    return not errors and growth <= MOST_GROWTH


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--experiments", type=int, default=1000, help="live at any time")
    parser.add_argument("--clients", type=int, default=64)
    parser.add_argument("--seconds", type=float, default=600)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, ServerProcess(Path(folder, "soak.db")) as server:
        measured = soak(server, options.experiments, options.clients, options.seconds)
    sys.exit(not report(*measured, options.seconds))


if __name__ == "__main__":
    main()
