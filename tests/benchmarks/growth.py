"""How time grows: with the length of a run, and with ten times the size of a problem."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tests.benchmarks import cases
from tests.benchmarks.job import fresh_server, timed_steps
from tests.benchmarks.tables import duration, print_table, verdict
from tests.benchmarks.timing import LULL_SECONDS, Stopwatch
from tests.oracles import resonance
from tests.studies.harness import example, spectrometer

STEPS, EARLY, LATE = 5000, slice(100, 200), slice(2500, 5000)
RUNS, REPEATS = 3, 3


def long_run(folder: Path) -> None:
    rng = np.random.default_rng(0)
    rows = [["Run", "Steps 100 to 200", "2,500 to 5,000", "Slowest", "Ratio", "At most 2"]]
    with fresh_server(folder / "long-run.db") as client:
        # Compiling would slow the early steps, and so flatter the late ones.
        client.create(example("resonance")).ask()
        Stopwatch(LULL_SECONDS).settle()
        for run, truth in enumerate(zip(*resonance.draw_truths(RUNS, rng), strict=True), 1):
            experiment, watch = client.create(example("resonance", run, stop=None)), Stopwatch()
            timed_steps(experiment, spectrometer(truth, rng.normal(size=STEPS + 1)), STEPS, watch)
            early, late = np.mean(watch.laps[EARLY]), np.mean(watch.laps[LATE])
            times = map(duration, (early, late, max(watch.laps[EARLY.start :])))
            rows.append([str(run), *times, f"{late / early:.2f}", verdict(late <= 2 * early)])
    print(
        "## long-run\n\nThe mean `step` of `resonance` without `stop`, and the slowest after 100."
    )
    print_table(rows)


class Growth(NamedTuple):
    what: str
    size: int
    # The work that cannot be avoided, in the size n, and how many times that grows.
    work: str
    factor: int
    # Each is given the size. With readings their `tell` is timed, and without them an `ask`.
    spec: Callable[[int], dict]
    readings: Callable[[int], list[dict]] | None = None


def _on_grid(values: int) -> dict:
    return cases.waves(4, batch=12) | {"inputs": {"x": {"min": 0, "max": 3, "grid": values}}}


GROWTHS = (
    Growth("parameters: design", 3, "n² for each draw and point", 100,
           lambda n: cases.waves(n, batch=40, criterion="d_optimal")),
    Growth("parameters: update", 3, "n for each move, n moves", 100,
           cases.waves, lambda n: cases.wave_readings(n, 100)),
    Growth("points: design", 15, "n", 10, lambda n: cases.waves(4, batch=n)),
    Growth("readings: update", 300, "n", 10,
           lambda n: cases.waves(4), lambda n: cases.wave_readings(4, n)),
    Growth("candidates: design", 1000, "n", 10, _on_grid),
    Growth("subjects: update", 30, "n", 10, lambda n: example("cohort"), cases.cohort_readings),
    Growth("subjects: design", 12, "n points to hand out", 10,
           lambda n: example("cohort", subjects=n)),
    Growth("field, candidates: entropy", 10_000, "n", 10, lambda n: cases.terrain(n, batch=40)),
    Growth("field, candidates: mean variance", 10_000, "n", 10,
           lambda n: cases.terrain(n, batch=40, criterion="mean_variance")),
    Growth("field, sites: entropy", 30, "n² for each candidate", 100,
           lambda n: cases.terrain(10_000, batch=n)),
    Growth("field, readings: update", 300, "n³, to factorise", 1000,
           lambda n: cases.terrain(2500), cases.terrain_readings),
)  # fmt: skip


def tenfold(folder: Path) -> None:
    rows = [["Of", "Size", "Time", "At ten times", "Ratio", "The least work", "Its ratio", ""]]
    with fresh_server(folder / "tenfold.db") as client:
        for each in GROWTHS:
            small, large = (_median_seconds(client, each, each.size * k) for k in (1, 10))
            times = duration(small), duration(large), f"{large / small:.1f}"
            work = each.work, str(each.factor), verdict(large <= each.factor * small)
            rows.append([each.what, f"{each.size:,}", *times, *work])
    print(f"## tenfold\n\n`create` and then `ask` or `tell`, warm; medians of {REPEATS}.")
    print_table(rows)


def _median_seconds(client, growth: Growth, size: int) -> float:
    watch, readings = Stopwatch(), growth.readings and growth.readings(size)
    for seed in range(1 + REPEATS):
        spec = growth.spec(size) | {"seed": seed}
        with watch:
            experiment = client.create(spec)
            experiment.tell(readings) if readings else experiment.ask()
    return float(np.median(watch.laps[1:]))
