"""Amzal's particles: sequential Monte Carlo over designs, on a rising power of the utility.

Each rise weights the particles by the product of that many further draws. They are then resampled,
and each takes a Metropolis step.
"""

import numpy as np

from nextpoint.search.chart import Chart
from nextpoint.search.estimates import best_among
from nextpoint.search.powered import Walkers, final_power, finalists, metropolis, pilot, walkers_at
from nextpoint.search.task import Found, Task

USES = ("iterations", "particles", "power", "proposal_sd", "schedule")
_PARTICLES, _ANCHORINGS = 48, 8


def run(task: Task, chart: Chart) -> Found:
    count = task.settings.particles or _PARTICLES
    steps = task.settings.iterations or min(24 + 12 * chart.size, 400)
    gauge, codes, _ = pilot(chart, count)
    last, power = final_power(chart), 0
    # At power zero the target is the uniform density that the codes were drawn from.
    walkers = Walkers(codes[:count], chart.designs(codes[:count])[0], np.zeros(count))
    for step in range(1, steps + 1):
        if task.deadline.passed(step / steps):
            break
        if rise := round(last ** (step / steps)) - power:
            added, power = gauge.logs(walkers.designs, rise), power + rise
            shares = np.cumsum(np.exp(added - added.max()))
            kept = np.searchsorted(
                shares, (np.arange(count) + task.rng.random()) / count * shares[-1]
            )
            walkers = Walkers(
                walkers.codes[kept], walkers.designs[kept], (walkers.logs + added)[kept]
            )
        if step % -(-steps // _ANCHORINGS) == 0:
            anchored = gauge.anchored(walkers.designs[walkers.logs.argmax()])
            if anchored is not gauge:
                gauge, walkers = anchored, walkers_at(chart, anchored, walkers.codes, power)
        metropolis(chart, gauge, walkers, chart.moved(walkers.codes), power, 0.0)
    centre = chart.ordered(walkers.codes).mean(axis=0)
    return best_among(task, finalists(chart, gauge, walkers, centre[None]))
