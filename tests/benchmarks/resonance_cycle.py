"""One cycle of `resonance`: a reading in, the next setting out."""

import numpy as np

from tests.benchmarks.job import OURS, Command, Job, timed_steps
from tests.benchmarks.peers import optbayesexpt_link
from tests.benchmarks.timing import Result, Stopwatch, other_priors
from tests.oracles import resonance
from tests.studies.harness import Instrument, column, example, measure, spectrometer

STEPS = 200
PEER = "optbayesexpt 1.2, TCP, 50,000 particles"


class ResonanceCycle(Job):
    name = "resonance"
    timed = f"one `step`, stored on disk; each repeat is the mean of a {STEPS}-step run"
    target = 2
    average = staticmethod(np.mean)

    def ours(self, client, stopwatch: Stopwatch) -> Result:
        def run(instrument: Instrument, repeat: int | None, stopwatch: Stopwatch) -> list[dict]:
            experiment = client.create(other_priors(self._spec(), repeat))
            return timed_steps(experiment, instrument, STEPS, stopwatch)

        return self._over_truths(OURS, run, stopwatch)

    def peers(self) -> list[Result]:
        if self.copies.optbayesexpt is None:
            return [Result(PEER, [0.0046], "median sd 0.0062 over other truths", recorded=True)]
        with optbayesexpt_link.serving(self.copies.optbayesexpt) as new_experiment:

            def run(instrument: Instrument, _: int | None, stopwatch: Stopwatch) -> list[dict]:
                return timed_steps(new_experiment(), instrument, STEPS, stopwatch)

            return [self._over_truths(PEER, run, Stopwatch())]

    def command(self) -> Command:
        points = [{"x": float(x)} for x in resonance.SETTINGS[::4]]
        return Command(self._spec(), data=measure(points, self._instruments()[0], 0))

    def _spec(self) -> dict:
        # The rule is checked at every step, as it would be in use, but never holds.
        return example("resonance", stop={"sd": {"centre": 1e-6}})

    def _instruments(self) -> list[Instrument]:
        rng = np.random.default_rng(0)
        truths = zip(*resonance.draw_truths(self.repeats + 1, rng), strict=True)
        return [spectrometer(truth, rng.standard_normal(STEPS + 1)) for truth in truths]

    def _over_truths(self, tool: str, run, stopwatch: Stopwatch) -> Result:
        spare, *instruments = self._instruments()
        run(spare, None, Stopwatch())
        stopwatch.settle()
        runs = [run(each, repeat, stopwatch)[:STEPS] for repeat, each in enumerate(instruments)]
        sds = resonance.centre_sd(
            *(np.array([column(rows, name) for rows in runs]) for name in ("x", "counts"))
        )
        quality = f"median sd {np.median(sds):.4f} over {self.repeats} truths"
        return Result(tool, stopwatch.mean_laps(self.repeats), quality)
