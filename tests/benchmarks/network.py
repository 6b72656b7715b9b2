"""Proving which stations of a network of 63 say the most."""

import subprocess
import sys

import numpy as np

from tests.benchmarks.copies import PEERS
from tests.benchmarks.job import OURS, Command, Job
from tests.benchmarks.timing import Result, Stopwatch, other_priors
from tests.conftest import SHARED_DATA
from tests.studies.harness import column, read_numbers
from tests.studies.networks import network_spec, subset_log_det

_MATRIX, _OPTIMA = SHARED_DATA / "entropy" / "cov63.csv", SHARED_DATA / "entropy" / "optima.csv"
_PATIENCE_SECONDS = 60


class NetworkOfTen(Job):
    name = "network-10"
    timed = "`create` with the matrix, and then `ask` with `search: branch_and_bound`"
    target = 10
    count, recorded = 10, Result("MESPpy", [65], "proved", recorded=True)

    def missing(self) -> str | None:
        return None if _MATRIX.exists() and _OPTIMA.exists() else "../shared/data/entropy"

    def ours(self, client, stopwatch: Stopwatch) -> Result:
        spec, stages = self.command().spec, []
        client.create(other_priors(spec, None)).ask()
        stopwatch.settle()
        for changed in [other_priors(spec, repeat) for repeat in range(self.repeats)]:
            with stopwatch:
                stages.append(client.create(changed).ask())
        optima = {(row["n"], row["size"]): row["logdet"] for row in read_numbers(_OPTIMA)}
        worst = min(self._score(stage.points) for stage in stages)
        proved = all(stage.proved for stage in stages)
        quality = f"log det {worst:.6f}, {'proved' if proved else 'NOT proved'}"
        met = proved and abs(worst - optima[63, self.count]) < 1e-6
        return Result(OURS, stopwatch.laps, quality, met)

    def peers(self) -> list[Result]:
        if self.copies.mesppy is None:
            return [self.recorded]
        python = next(iter(self.copies.pythons), sys.executable)
        command = [python, PEERS / "mesppy.py", self.copies.mesppy, _MATRIX, str(self.count)]
        try:
            output = subprocess.check_output(command, text=True, timeout=_PATIENCE_SECONDS)
        except subprocess.TimeoutExpired:
            # Its imports, which are not to count, take well under a second of that.
            return [Result("MESPpy", [_PATIENCE_SECONDS - 1], "not proved", unfinished=True)]
        seconds, value = map(float, output.split()[-2:])
        return [Result("MESPpy", [seconds], f"log det {value:.6f}, proved")]

    def command(self) -> Command:
        matrix = np.loadtxt(_MATRIX, delimiter=",")
        return Command(
            network_spec(matrix, batch=self.count, search="branch_and_bound"),
            score=lambda points: f"log det {self._score(points):.6f}",
        )

    def _score(self, points) -> float:
        return subset_log_det(np.loadtxt(_MATRIX, delimiter=","), column(points, "site"))


class NetworkOfTwenty(NetworkOfTen):
    name = "network-20"
    count = 20
    recorded = Result("MESPpy, the least in its own logs", [436], "proved", recorded=True)
