"""Müller's sampler: Markov chains over designs, whose density is a power of the expected utility.

The power rises in stages, so that the chains see the whole space before they settle on a mode.
"""

from collections.abc import Callable, Iterator

import numpy as np

from nextpoint.arrays import Floats
from nextpoint.search import estimates
from nextpoint.search.chart import Chart
from nextpoint.search.powered import (
    Gauge,
    Walkers,
    final_power,
    finalists,
    gauge_of,
    metropolis,
    pilot,
    walkers_at,
)
from nextpoint.search.task import Found, Task

USES = ("iterations", "restarts", "power", "proposal_sd", "delayed_acceptance", "schedule")
_CHAINS = 4
# The power rises over this many equal stages, and stays for a few more.
_RISING, _STAGES = 8, 12
# A surrogate's log ratio counts for this much at most, so that a wrong one cannot trap a chain.
_TRUSTED = 3.0

# The log of a surrogate's positive utility, for some codes.
Screen = Callable[[Floats], Floats]


def run(task: Task, chart: Chart) -> Found:
    count = task.settings.restarts or _CHAINS
    gauge, codes, order = pilot(chart, count)
    screen = screen_of(chart, codes) if task.settings.delayed_acceptance else None
    steps = task.settings.iterations or min(300 + 120 * chart.size, 4800)
    powers = np.geomspace(1, final_power(chart), _RISING + 1).round().astype(int)
    walkers = walkers_at(chart, gauge, codes[order[:count]], 1)
    total, taken = np.zeros_like(walkers.codes), 0
    ends = np.linspace(0, steps, _STAGES + 1, dtype=int)
    for stage in range(_STAGES):
        if task.deadline.passed():
            break
        power = int(powers[min(stage, _RISING)])
        gauge = gauge.anchored(walkers.designs[walkers.logs.argmax()])
        walkers = walkers_at(chart, gauge, walkers.codes, power)
        chain = sample(chart, gauge, walkers, power, screen)
        for step, state in zip(range(ends[stage], ends[stage + 1]), chain, strict=False):
            if stage > _RISING:
                total, taken = total + chart.ordered(state), taken + 1
            if task.deadline.passed(step / steps):
                break
    centres = total / taken if taken else chart.ordered(walkers.codes)
    centres = np.concatenate([centres.mean(axis=0)[None], centres])
    return estimates.best_among(task, finalists(chart, gauge, walkers, centres))


def sample(
    chart: Chart, gauge: Gauge, walkers: Walkers, power: int, screen: Screen | None
) -> Iterator[Floats]:
    """The chains' codes after each step. With a screen, acceptance is delayed: a proposal must
    pass on the surrogate before its utility is drawn, and the second test undoes its bias."""
    screened = screen(walkers.codes) if screen else np.zeros(0)
    while True:
        proposed = chart.moved(walkers.codes)
        if screen:
            cheap = screen(proposed)
            ratios = np.clip(power * (cheap - screened), -_TRUSTED, _TRUSTED)
            passed = ratios > -chart.task.rng.exponential(size=len(ratios))
            owed = np.where(passed, ratios, np.inf)
            moved = metropolis(chart, gauge, walkers, proposed, power, owed)
            screened[moved] = cheap[moved]
        else:
            metropolis(chart, gauge, walkers, proposed, power, 0.0)
        yield walkers.codes


def screen_of(chart: Chart, codes: Floats) -> Screen:
    """`codes` are random ones. Where the criterion has nothing cheaper, a tree stands in."""
    if not (cheap := estimates.cheaper(chart.task)):
        from nextpoint.search.trees import fitted_tree

        tree = fitted_tree(chart, chart.task, chart.random(8 * len(codes)))

    def rough(codes: Floats) -> Floats:
        if not cheap:
            return tree(codes)
        (designs, allowed), found = chart.designs(codes), np.full(len(codes), -np.inf)
        if allowed.any():
            found[allowed] = estimates.values(cheap, designs[allowed])
        return found

    own = gauge_of(chart.task, codes, rough(codes))
    return lambda codes: np.log(own.positive(rough(codes) - own.floor))
