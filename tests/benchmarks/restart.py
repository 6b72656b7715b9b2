"""The first `ask` of a new server, for an experiment that has a thousand observations."""

import shutil
import sqlite3
import time
from contextlib import closing
from pathlib import Path

import numpy as np

from nextpoint_client import connect
from tests.benchmarks import cases
from tests.benchmarks.job import fresh_server
from tests.benchmarks.tables import duration, print_table, verdict
from tests.benchmarks.timing import Stopwatch
from tests.oracles import resonance
from tests.servers import ServerProcess
from tests.studies.harness import example, measure, spectrometer

OBSERVATIONS, REPEATS = 1000, 3


def _instrument(client):
    rng, experiment = np.random.default_rng(0), client.create(example("resonance", stop=None))
    truth = [each[0] for each in resonance.draw_truths(1, rng)]
    instrument = spectrometer(truth, rng.normal(size=OBSERVATIONS))
    for taken in range(OBSERVATIONS):
        experiment.tell(measure(experiment.ask().points, instrument, taken))
    return experiment


def _told(spec: dict, readings: list[dict]):
    def make(client):
        (experiment := client.create(spec)).tell(readings)
        return experiment

    return make


def restart(folder: Path) -> None:
    kinds = {
        "`resonance`, one at a time": _instrument,
        "6 parameters, at once": _told(cases.waves(6), cases.wave_readings(6, OBSERVATIONS)),
        "A field with learned scales": _told(
            cases.terrain(2500, is_learned=True), cases.terrain_readings(OBSERVATIONS)
        ),
        "200 subjects": _told(example("cohort"), cases.cohort_readings(OBSERVATIONS // 5)),
    }
    rows = [["Experiment", "Start", "First `ask`", "Refitted", "Ratio", "At most 0.1"]]
    for number, (name, make) in enumerate(kinds.items()):
        (saved := folder / f"restart-{number}").mkdir()
        with fresh_server(saved / "db") as client:
            key = make(client).id
        # One more run comes first, and compiles whatever only a restart needs.
        kept = [_first_ask(saved, key, from_nothing=False) for _ in range(1 + REPEATS)][1:]
        refits = [_first_ask(saved, key, from_nothing=True) for _ in range(REPEATS)]
        (start, ask), (_, refit) = np.median(kept, axis=0), np.median(refits, axis=0)
        times = map(duration, (start, ask, refit))
        rows.append([name, *times, f"{ask / refit:.3f}", verdict(ask <= refit / 10)])
    print(
        "## restart\n\nThe call is sent as soon as the server listens. Refitted: the same, with the"
        f" saved posterior deleted but the compiled code kept. Medians of {REPEATS}."
    )
    print_table(rows)


def _first_ask(saved: Path, key: str, from_nothing: bool) -> tuple[float, float]:
    """The seconds until the server listens, and then those of the call."""
    copy = Path(shutil.copytree(saved, f"{saved}-{time.monotonic_ns()}"), "db")
    if from_nothing:
        with closing(sqlite3.connect(copy)) as database, database:
            database.execute("DELETE FROM snapshots")
    watch = Stopwatch()
    with watch:
        server = ServerProcess(copy)
    with server, connect(server.address) as client, watch:
        if not client.get(key).ask().points:
            raise RuntimeError("The first ask gave no points.")
    return watch.laps[0], watch.laps[1]
