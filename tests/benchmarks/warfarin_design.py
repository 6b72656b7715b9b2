"""Eight times for a cohort of 32, by the first-order population information."""

from tests.benchmarks.job import OURS, Command, Job
from tests.benchmarks.timing import Result, Stopwatch, other_priors
from tests.oracles.population import log_det, warfarin_information
from tests.pk.design_cases import warfarin

_LEAST_SCORE = 52.755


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
        # PopED's only recorded time is for a smaller job: three parameters and no random effects.
        return [Result("PopED 0.7 on pk-fisher, not on this job", [4.6], recorded=True)]

    def command(self) -> Command:
        return Command(warfarin(), score=lambda points: f"log det {_score(points):.3f}")
