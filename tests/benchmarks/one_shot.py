"""The two jobs that choose all 15 PK sampling times at once."""

from abc import abstractmethod
from importlib.util import find_spec

import numpy as np

from tests.benchmarks.job import OURS, Command, Job
from tests.benchmarks.peers import poped
from tests.benchmarks.timing import Result, Stopwatch, other_priors
from tests.oracles import pk
from tests.oracles.pk_posterior import information_gain
from tests.studies.harness import column, example


class OneShot(Job):
    timed = "`create` and then `ask` for 15 points, both stored on disk"
    target = 100
    example_name: str
    unit: str
    least_score: float

    @abstractmethod
    def score(self, times: np.ndarray) -> float: ...

    def ours(self, client, stopwatch: Stopwatch) -> Result:
        spec, plans = example(self.example_name), []
        client.create(other_priors(spec, None)).ask(count=pk.BUDGET)
        stopwatch.settle()
        for changed in [other_priors(spec, repeat) for repeat in range(self.repeats)]:
            with stopwatch:
                stage = client.create(changed).ask(count=pk.BUDGET)
            plans.append(column(stage.points, "t"))
        scores = [self.score(times) for times in plans]
        return Result(OURS, stopwatch.laps, self.describe(scores), min(scores) >= self.least_score)

    def command(self) -> Command:
        return Command(
            example(self.example_name),
            options=["--count", str(pk.BUDGET)],
            score=lambda points: self.describe([self.score(column(points, "t"))]),
        )

    def describe(self, scores: list[float]) -> str:
        worst = f" (worst {min(scores):.3f})" if len(scores) > 1 else ""
        return f"{self.unit} {np.median(scores):.3f}{worst}"

    def describe_designs(self, designs: np.ndarray) -> str:
        return self.describe([self.score(times) for times in designs])

    def acebayes(self, tool: str, job: str, repeats: int, recorded: tuple[float, float]) -> Result:
        if not self.copies.has_r_package("acebayes"):
            return Result(tool, [recorded[0]], self.describe([recorded[1]]), recorded=True)
        seconds, designs = self.copies.designs_in_r("acebayes.R", job, repeats)
        return Result(tool, seconds, self.describe_designs(designs))


class PkFisher(OneShot):
    name = example_name = "pk-fisher"
    unit = "E log det"
    least_score = 22.655
    command_targets = (1, 2)

    def score(self, times: np.ndarray) -> float:
        return pk.expected_log_det(times)

    def peers(self) -> list[Result]:
        acebayes = self.acebayes("acebayes, quadrature", "fisher", 3, (12, 22.66))
        if not self.copies.has_r_package("PopED"):
            # It took from 4.6 to 10 s; the target is held against the faster.
            return [Result("PopED", [4.6], self.describe([22.661]), recorded=True), acebayes]
        *defaults, gradient = poped.runs(self.copies, "fisher", self.repeats, self.describe_designs)
        # BFGS alone stops at the wrong numbers of repeats, so the target is not held against it.
        return [*poped.fastest_first(defaults), gradient, acebayes]


class PkStagedAtOnce(OneShot):
    name = "pk-at-once"
    example_name = "pk-staged"
    unit = "gain"
    least_score = 4.51

    def score(self, times: np.ndarray) -> float:
        return information_gain(times).value if pk.is_feasible(times) else -np.inf

    def peers(self) -> list[Result]:
        acebayes = self.acebayes("acebayes, reduced settings", "staged", 1, (49, 4.479))
        if not find_spec("pyro"):
            return [Result("Pyro", [49], self.describe([4.494]), recorded=True), acebayes]
        # More steps than 1,000 gain nothing. The second row trades some quality for speed.
        return [
            self._pyro("Pyro, contrastive bound, 1,000 steps", 1000, share_contrasts=False),
            self._pyro("Pyro, shared contrasts, 250 steps", 250, share_contrasts=True),
            acebayes,
        ]

    def _pyro(self, tool: str, steps: int, share_contrasts: bool) -> Result:
        from tests.benchmarks.peers.pyro_design import design

        # The first step imports much of PyTorch.
        design(0, 2, share_contrasts)
        stopwatch, plans = Stopwatch(), []
        for seed in range(min(self.repeats, 5)):
            with stopwatch:
                plans.append(design(seed, steps, share_contrasts))
        return Result(tool, stopwatch.laps, self.describe_designs(plans))
