"""Eight times for a cohort of 32, by the first-order population information."""

import subprocess
from pathlib import Path

import numpy as np

from tests.benchmarks.job import OURS, Command, Job
from tests.benchmarks.timing import Result, Stopwatch, other_priors
from tests.oracles.population import log_det, warfarin_information
from tests.pk.design_cases import warfarin

_LEAST_SCORE = 52.755
_POPED_SCRIPT = Path(__file__).parent / "peers" / "poped_warfarin.R"
_POPED_RUNS = {
    "PopED, its default methods": ("FALSE", "ARS", "BFGS", "LS"),
    "PopED, its default methods, on every core": ("TRUE", "ARS", "BFGS", "LS"),
    "PopED, BFGS alone": ("FALSE", "BFGS"),
}


def _score(points) -> float:
    return log_det(warfarin_information(sorted({point["TIME"] for point in points})))


class WarfarinDesign(Job):
    name = "warfarin"
    timed = "`create` and then `ask` for 8 times for each of 32 subjects, both stored on disk"
    target = 10

    def ours(self, client, stopwatch: Stopwatch) -> Result:
        client.create(other_priors(warfarin(), None)).ask()
        scores = []
        for repeat in range(self.repeats):
            spec = other_priors(warfarin(), repeat)
            # Under `at` the priors do not matter, so its numbers must change too.
            spec["design"]["at"] = {
                k: v * (1 + 1e-7 * (repeat + 1)) for k, v in spec["design"]["at"].items()
            }
            with stopwatch:
                stage = client.create(spec).ask()
            scores.append(_score(stage.points))
        return Result(
            OURS, stopwatch.laps, f"log det {min(scores):.3f}", min(scores) >= _LEAST_SCORE
        )

    def peers(self) -> list[Result]:
        """The fastest comes first, whatever its quality. PopED need not keep the samples apart."""
        if not self.poped:
            return []
        results = [self._poped(tool, *arguments) for tool, arguments in _POPED_RUNS.items()]
        return sorted(results, key=lambda result: np.median(result.seconds))

    def _poped(self, tool: str, *arguments: str) -> Result:
        command = [self.poped, _POPED_SCRIPT, str(min(self.repeats, 3)), *arguments]
        output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
        lines = [line.split()[1:] for line in output.splitlines() if line.startswith("design ")]
        runs = np.array(lines, float)
        scores = [log_det(warfarin_information(times)) for times in runs[:, 1:]]
        return Result(tool, list(runs[:, 0]), f"log det {np.median(scores):.3f}")

    def command(self) -> Command:
        return Command(warfarin(), score=lambda points: f"log det {_score(points):.3f}")
