"""One stage of `pk-staged`: three readings in, the next three times out."""

import numpy as np
from scipy import stats

from tests.benchmarks.job import OURS, Command, Job, timed_steps
from tests.benchmarks.peers import numpyro_stage
from tests.benchmarks.timing import Result, Stopwatch, other_priors
from tests.oracles import pk
from tests.oracles.pk_posterior import advantage_over_fixed_plan
from tests.studies.harness import column, example, measure, pk_assay

# How many samples have been taken when each later stage is designed.
TAKEN = range(pk.BATCH, pk.BUDGET, pk.BATCH)


class PkStage(Job):
    name = "pk-stage"
    timed = "one `step`, stored on disk; each repeat is the mean of a patient's four"
    target = 3

    def ours(self, client, stopwatch: Stopwatch) -> Result:
        def sample(patient: pk.Patient, repeat: int | None, stopwatch: Stopwatch) -> np.ndarray:
            experiment = client.create(other_priors(example("pk-staged"), repeat))
            return column(timed_steps(experiment, pk_assay(patient), len(TAKEN), stopwatch), "t")

        return self._over_patients(OURS, sample, stopwatch)

    def peers(self) -> list[Result]:
        def sample(patient: pk.Patient, repeat: int | None, stopwatch: Stopwatch) -> np.ndarray:
            # The first stage is outside the timing on both sides. The peer is given the best one.
            times, rng = pk.BEST_FIXED_PLAN.copy(), np.random.default_rng(repeat or 0)
            for taken in TAKEN:
                done, plan = np.split(times, [taken])
                seed, readings = int(rng.integers(2**31)), patient.readings(done)
                with stopwatch:
                    times[taken:] = numpyro_stage.next_plan(seed, done, readings, plan)
            return times

        tool = "NumPyro NUTS and contrastive design, jit"
        return [self._over_patients(tool, sample, Stopwatch())]

    def command(self) -> Command:
        points = [{"t": float(t)} for t in pk.BEST_FIXED_PLAN[: pk.BATCH]]
        assay = pk_assay(pk.draw_patient(np.random.default_rng(0)))
        return Command(example("pk-staged"), data=measure(points, assay, 0))

    def _over_patients(self, tool: str, sample, stopwatch: Stopwatch) -> Result:
        rng = np.random.default_rng(0)
        sample(pk.draw_patient(rng), None, Stopwatch())
        stopwatch.settle()
        patients = [pk.draw_patient(rng) for _ in range(self.repeats)]
        plans = [sample(patient, repeat, stopwatch) for repeat, patient in enumerate(patients)]
        if not all(map(pk.is_feasible, plans)):
            raise RuntimeError(f"{tool} broke the constraints.")
        advantages = list(map(advantage_over_fixed_plan, patients, plans))
        quality = f"log det {np.mean(advantages):.3f} ± {stats.sem(advantages):.3f} below fixed"
        return Result(tool, stopwatch.mean_laps(self.repeats), quality)
