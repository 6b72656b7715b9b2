"""One step at the bedside: a vancomycin level in, the time of the next one out."""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy import stats

from tests.benchmarks.job import OURS, Command, Job, timed_steps
from tests.benchmarks.peers import numpyro_bedside
from tests.benchmarks.timing import Result, Stopwatch, other_priors
from tests.oracles import dosing
from tests.pk.dynamics_cases import VANCOMYCIN
from tests.studies.harness import column

# The peer is handed the best plan that is known, and is timed from its first result on.
BEST_FIXED_PLAN = np.array([90.5, 94, 95, 96])
SAMPLES = len(BEST_FIXED_PLAN)


def patient(rng: np.random.Generator) -> Callable[[np.ndarray], np.ndarray]:
    """From the times of the first so many samples, to their readings."""
    truth, errors = np.exp(rng.normal(dosing.LOG_MEAN, dosing.LOG_SD)), rng.standard_normal(SAMPLES)

    def readings(times: np.ndarray) -> np.ndarray:
        levels = dosing.vancomycin(times, *truth)
        return levels + dosing.assay_sd(levels) * errors[: len(times)]

    return readings


class Bedside(Job):
    name = "bedside"
    timed = "one `step` of vancomycin, stored on disk; each repeat is the mean of a patient's three"
    target = 3

    def ours(self, client, stopwatch: Stopwatch) -> Result:
        def sample(readings, repeat: int | None, stopwatch: Stopwatch) -> np.ndarray:
            def assay(index: int, point) -> dict:
                return {"DV": float(readings(np.full(index + 1, point["TIME"]))[index])}

            experiment = client.create(other_priors(VANCOMYCIN, repeat))
            return column(timed_steps(experiment, assay, SAMPLES - 1, stopwatch), "TIME")

        return self._over_patients(OURS, sample, stopwatch)

    def peers(self) -> list[Result]:
        def sample(redesign: bool, readings, repeat: int | None, watch: Stopwatch) -> np.ndarray:
            times = BEST_FIXED_PLAN.copy()
            for taken in range(1, SAMPLES):
                done, plan = np.split(times, [taken])
                seed, told = SAMPLES * (repeat or 0) + taken, readings(done)
                with watch:
                    times[taken:] = numpyro_bedside.next_plan(redesign, seed, done, told, plan)
            return times

        tools = {"NumPyro NUTS and a simulated design, jit": True, "Its refit alone": False}
        return [
            self._over_patients(tool, partial(sample, redesign), Stopwatch())
            for tool, redesign in tools.items()
        ]

    def command(self) -> Command:
        return Command(VANCOMYCIN, data=[{"TIME": 13, "DV": 12}])

    def _over_patients(self, tool: str, sample, stopwatch: Stopwatch) -> Result:
        rng, spreads = np.random.default_rng(0), []
        sample(patient(rng), None, Stopwatch())
        stopwatch.settle()
        for repeat in range(self.repeats):
            times = sample(readings := patient(rng), repeat, stopwatch)
            if np.diff(times).min() < 1 or times[-1] > 96 or (times % 0.25).any():
                raise RuntimeError(f"{tool} broke the constraints.")
            spreads.append(dosing.log_clearance(times, readings(times))[1] ** 0.5)
        quality = f"sd of log auc24 {np.mean(spreads):.3f} ± {stats.sem(spreads):.3f}"
        return Result(tool, stopwatch.mean_laps(self.repeats), quality)
