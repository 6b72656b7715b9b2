"""One update of a cohort: the last 8 of 32 subjects in, the posterior of them all out."""

import numpy as np
from numpyro.diagnostics import effective_sample_size

from tests.benchmarks.job import OURS, Command, Job
from tests.benchmarks.timing import Result, Stopwatch, other_priors
from tests.oracles import cohorts

STUDY = cohorts.STUDIES["warfarin"]
SUBJECTS, EARLIER = 32, 24
TIMES = np.array([0.5, 1, 2, 6, 24, 36, 72, 120])
WARMUP, DRAWS = 500, 2000
# Each repeat takes seconds on both sides, but the peer varies sixfold between data sets.
MOST_REPEATS = 10


def simulated_records(seed: int) -> list[dict]:
    """NONMEM records, at the values and times of the comparison by Nyberg et al. (2015)."""
    rng, records = np.random.default_rng(seed), []
    for subject in range(1, SUBJECTS + 1):
        clearance, volume, ka = [0.15, 8, 1] * rng.lognormal(0, np.sqrt([0.07, 0.02, 0.6]))
        ke, common = clearance / volume, {"ID": str(subject), "WT": 70}
        levels = 70 / volume * ka / (ka - ke) * (np.exp(-ke * TIMES) - np.exp(-ka * TIMES))
        measured = rng.normal(levels, np.hypot(0.2, 0.1 * levels))
        records.append(common | {"TIME": 0, "AMT": 70, "DV": ".", "EVID": "1"})
        records += [
            common | {"TIME": t, "AMT": 0, "DV": y, "EVID": "0"}
            for t, y in zip(TIMES.tolist(), measured.tolist(), strict=True)
        ]
    return records


class CohortUpdate(Job):
    name = "cohort-update"
    timed = (
        "seconds for 1,000 effective draws of the worst population parameter, warm-up included"
        " and compiling not; ours is one `tell`, stored on disk, and `posterior`"
    )
    target = 2

    def ours(self, client, stopwatch: Stopwatch) -> Result:
        def update(repeat: int | None, stopwatch: Stopwatch) -> tuple[float, float]:
            experiment = client.create(other_priors(cohorts.spec_of(STUDY), repeat))
            records, split = simulated_records(repeat or 0), EARLIER * (1 + len(TIMES))
            experiment.tell(records[:split])
            with stopwatch:
                experiment.tell(records[split:])
                posterior = experiment.posterior()
            return posterior.diagnostics.effective_draws, posterior.parameters["tvCL"].mean

        update(None, Stopwatch())
        stopwatch.settle()
        runs = [update(repeat, stopwatch) for repeat in self._repeats]
        return _result(OURS, stopwatch.laps, runs)

    def peers(self) -> list[Result]:
        """Whichever of the two usual parameterisations is faster comes first."""
        results = [self._numpyro(centred) for centred in (False, True)]
        return sorted(results, key=lambda result: np.median(result.seconds))

    def command(self) -> Command:
        return Command(cohorts.spec_of(STUDY), data=simulated_records(0))

    @property
    def _repeats(self) -> range:
        return range(min(self.repeats, MOST_REPEATS))

    def _numpyro(self, centred: bool) -> Result:
        sample = cohorts.sampler(STUDY, WARMUP, DRAWS, STUDY.typical if centred else ())
        sample(0, cohorts.arrays_of(simulated_records(0)))
        stopwatch, runs = Stopwatch(), []
        for repeat in self._repeats:
            data = cohorts.arrays_of(simulated_records(repeat))
            with stopwatch:
                draws = sample(repeat + 1, data)
            names = cohorts.spec_of(STUDY)["parameters"]
            effective = min(effective_sample_size(np.log(draws[name])[None]) for name in names)
            runs.append((effective, draws["tvCL"].mean()))
        tool = f"NumPyro NUTS, {'centred' if centred else 'non-centred'}, jit"
        return _result(tool, stopwatch.laps, runs)


def _result(tool: str, seconds: list[float], runs: list[tuple[float, float]]) -> Result:
    effective, clearances = np.transpose(runs)
    quality = (
        f"{np.median(effective):,.0f} effective draws in {np.median(seconds):.1f} s;"
        f" mean tvCL {clearances.mean():.4f}"
    )
    return Result(tool, list(1000 * np.array(seconds) / effective), quality)
