"""Eight times for a cohort of 32, by the first-order population information."""

import numpy as np

from tests.benchmarks.job import OURS, Command, Job
from tests.benchmarks.peers import poped
from tests.benchmarks.timing import Result, Stopwatch, other_priors
from tests.oracles.population import log_det, warfarin_information
from tests.pk.design_cases import warfarin

_LEAST_SCORE = 52.755


def _score(points) -> float:
    return log_det(warfarin_information(sorted({point["TIME"] for point in points})))


def _describe(designs: np.ndarray) -> str:
    return f"log det {np.median([log_det(warfarin_information(each)) for each in designs]):.3f}"


class WarfarinDesign(Job):
    name = "warfarin"
    timed = "`create` and then `ask` for 8 times for each of 32 subjects, both stored on disk"
    target = 10

    def ours(self, client, stopwatch: Stopwatch) -> Result:
        client.create(other_priors(warfarin(), None)).ask()
        stopwatch.settle()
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
        if not self.copies.has_r_package("PopED"):
            return []
        return poped.fastest_first(poped.runs(self.copies, "warfarin", self.repeats, _describe))

    def command(self) -> Command:
        return Command(warfarin(), score=lambda points: f"log det {_score(points):.3f}")
