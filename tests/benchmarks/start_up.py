"""Commands that compute nothing, beside a Python that only imports what they cannot do without."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np

from nextpoint_client import connect
from tests.benchmarks.tables import duration, print_table, spread, verdict
from tests.benchmarks.timing import Stopwatch
from tests.servers import ServerProcess
from tests.studies.harness import example

REPEATS = 21
MOST_RATIO = 1.5
FLOOR = "import grpc, typer, rich"


def start_up(folder: Path) -> None:
    program = Path(sys.executable).with_name("nextpoint")
    with ServerProcess(folder / "start-up.db") as server, connect(server.address) as client:
        environment = os.environ | {"NEXTPOINT_SERVER": server.address}

        def commands() -> dict[str, list]:
            told, waiting = (client.create(example("resonance")) for _ in range(2))
            told.tell([{**told.ask().points[0], "counts": 49_800}])
            waiting.ask()
            return {
                f"`{FLOOR}`": [sys.executable, "-c", FLOOR],
                "`nextpoint --help`": [program, "--help"],
                "`nextpoint ask`, after a `tell`": [program, "ask", told.id],
                "`nextpoint ask`, with a point pending": [program, "ask", waiting.id],
            }

        watches = {name: Stopwatch() for name in commands()}
        # They take turns, so that a slow minute weighs on all alike.
        for _ in range(REPEATS):
            for name, command in commands().items():
                with watches[name]:
                    subprocess.run(command, env=environment, capture_output=True, check=True)
    floor = np.median(watches[f"`{FLOOR}`"].laps)
    rows = [["Process", "Median", "Range", "Over the imports", f"At most {MOST_RATIO}"]]
    for name, watch in watches.items():
        ratio = np.median(watch.laps) / floor
        cells = duration(ratio * floor), spread(watch.laps), f"{ratio:.2f}"
        rows.append([name, *cells, verdict(ratio <= MOST_RATIO)])
    print("## start-up")
    print_table(rows)
