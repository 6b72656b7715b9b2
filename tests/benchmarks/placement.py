"""Placing sensors on the unit square: all at once, and in stages."""

import json
import subprocess
import sys
from typing import NamedTuple

import numpy as np

from tests.benchmarks.copies import PEERS
from tests.benchmarks.job import OURS, Command, Job
from tests.benchmarks.timing import Result, Stopwatch, other_priors
from tests.oracles import placement
from tests.studies.harness import example, measure

_PROGRAM = PEERS / "placement.py"


class Peer(NamedTuple):
    title: str
    # Its name in peers/placement.py.
    tool: str
    # Seconds and score on another two-core machine, for when it is not installed.
    recorded: tuple[float, float] | None = None
    repeats: int = 5
    # Whether the time is that of its first call, which traces its program.
    first_call: bool = False


def coordinates(points) -> np.ndarray:
    return np.array([(point["x"], point["y"]) for point in points])


class Placement(Job):
    timed = "`create` and then `ask` for every site, both stored on disk"
    target = 2
    side, count, criterion = 50, 30, "entropy"
    stages = 1
    unit, digits = "log det", 2
    # A score that is lower is better where this is -1.
    sign, worst_allowed = 1, 0.0
    # The target refers to the fastest of `rivals`; `others` are shown after them.
    rivals: tuple[Peer, ...] = ()
    others: tuple[Peer, ...] = ()

    def spec(self) -> dict:
        spec = example("square", criterion=self.criterion, batch=self.count // self.stages)
        axis = {"min": 0, "max": 1, "grid": self.side}
        return spec | {"inputs": {"x": axis, "y": axis}}

    def score(self, sites: np.ndarray) -> float:
        return placement.log_det(sites)

    def design(self, client, spec: dict, stopwatch: Stopwatch) -> list:
        with stopwatch:
            return client.create(spec).ask().points

    def ours(self, client, stopwatch: Stopwatch) -> Result:
        self.design(client, other_priors(self.spec(), None), Stopwatch())
        stopwatch.settle()
        specs = [other_priors(self.spec(), repeat) for repeat in range(self.repeats)]
        designs = [coordinates(self.design(client, spec, stopwatch)) for spec in specs]
        if any(len(np.unique(sites, axis=0)) != self.count for sites in designs):
            raise RuntimeError(f"A design does not have {self.count} different sites.")
        scores = list(map(self.score, designs))
        met = all(self.sign * score >= self.sign * self.worst_allowed for score in scores)
        return Result(OURS, stopwatch.mean_laps(self.repeats), self.describe(scores), met)

    def peers(self) -> list[Result]:
        rivals, others = (filter(None, map(self._run, each)) for each in (self.rivals, self.others))
        return [*sorted(rivals, key=lambda result: self.average(result.seconds)), *others]

    def command(self) -> Command:
        return Command(
            self.spec(), score=lambda points: self.describe([self.score(coordinates(points))])
        )

    def describe(self, scores: list[float]) -> str:
        worst = min(scores, key=lambda score: self.sign * score)
        spread = f" (worst {worst:.{self.digits}f})" if len(scores) > 1 else ""
        return f"{self.unit} {np.median(scores):.{self.digits}f}{spread}"

    def _run(self, peer: Peer) -> Result | None:
        repeats = 0 if peer.first_call else min(self.repeats, peer.repeats)
        arguments = [_PROGRAM, peer.tool, *map(str, (self.side, self.count, repeats))]
        for python in (sys.executable, *self.copies.pythons):
            output = subprocess.run([python, *arguments], capture_output=True, text=True)
            if output.returncode:
                raise RuntimeError(f"{peer.title} failed: {output.stderr}")
            if calls := json.loads(output.stdout.splitlines()[-1]):
                kept = slice(0 if peer.first_call else 1, None)
                scores = [self.score(np.array(sites)) for sites in calls["designs"][kept]]
                seconds = [whole / self.stages for whole in calls["seconds"][kept]]
                return Result(peer.title, seconds, self.describe(scores))
        if peer.recorded is None:
            return None
        seconds, score = peer.recorded
        return Result(peer.title, [seconds], self.describe([score]), recorded=True)


_ON_DEMAND = Peer("GPyTorch, pivoted Cholesky, rows on demand", "gpytorch_on_demand")


class SquareEntropy(Placement):
    name = "square"
    worst_allowed = -11.02
    rivals = (
        Peer("GPyTorch, pivoted Cholesky", "gpytorch", (0.17, -12.33)),
        Peer("python-sensors, QR", "python_sensors", (0.33, -11.43)),
    )
    others = (_ON_DEMAND,)


class HundredEntropy(Placement):
    name = "hundred"
    side = count = 100
    worst_allowed = -169.9
    rivals = (
        Peer("gpCAM, continuous", "gpcam", (1.3, -174.56)),
        Peer("python-sensors, QR", "python_sensors", (11, -171.69), repeats=2),
        Peer("SciPy dpstrf, full matrix", "lapack", (14, -175.35), repeats=2),
    )
    others = (_ON_DEMAND,)


class SquareVariance(Placement):
    name = "square-variance"
    criterion, unit, digits = "mean_variance", "mean variance", 5
    sign, worst_allowed = -1, 0.0841
    rivals = (Peer("SGP-Tools", "sgptools", (0.57, 0.0841)),)

    def score(self, sites: np.ndarray) -> float:
        return placement.mean_variance(sites, placement.grid(self.side))


class HundredVariance(SquareVariance):
    name = "hundred-variance"
    side = count = 100
    target, worst_allowed = 5, 0.0134
    rivals = (Peer("SGP-Tools, first call", "sgptools", (11, 0.0134), first_call=True),)
    others = (Peer("SGP-Tools, later calls", "sgptools", repeats=2),)


class SquareStages(Placement):
    name = "square-stages"
    timed = "a stage of 5, stored on disk; each repeat is the mean of the first `ask` and 9 `step`s"
    count, stages, worst_allowed = 50, 10, -43.94
    rivals = (Peer("BoTorch, greatest variance", "botorch", (0.041, -43.95)),)

    def design(self, client, spec: dict, stopwatch: Stopwatch) -> list:
        experiment, points, rows = client.create(spec), [], []
        for _ in range(self.stages):
            with stopwatch:
                stage = experiment.step(rows) if rows else experiment.ask()
            rows = measure(stage.points, _smooth_field, len(points))
            points += stage.points
        return points

    def command(self) -> Command:
        points = [{"x": x, "y": y} for x, y in placement.grid(5).tolist()]
        return Command(self.spec(), data=measure(points, _smooth_field, 0))


def _smooth_field(index: int, point) -> dict[str, float]:
    return {"z": float(np.sin(5 * point["x"]) * np.cos(4 * point["y"]))}


class Trend(Placement):
    name = "trend"
    count, unit, worst_allowed = 100, "Fisher trace", 30.55

    def spec(self) -> dict:
        return example("trend")

    def score(self, sites: np.ndarray) -> float:
        return placement.fisher_trace(sites) if np.abs(sites).max() <= 0.5 else -np.inf


PLACEMENTS = (SquareEntropy, HundredEntropy, SquareVariance, HundredVariance, SquareStages, Trend)
