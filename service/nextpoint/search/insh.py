"""The induced natural selection heuristic: the best designs survive, and breed perturbed copies."""

import numpy as np

from nextpoint.search.chart import Chart
from nextpoint.search.estimates import best_among, means
from nextpoint.search.task import Found, Task

USES = ("iterations", "particles", "survivors", "proposal_sd", "schedule")
_PARTICLES, _DRAWS = 48, 32


def run(task: Task, chart: Chart) -> Found:
    settings = task.settings
    count = settings.particles or max(_PARTICLES, 2 * settings.survivors)
    kept = settings.survivors or max(count // 8, 1)
    generations = settings.iterations or min(12 + 12 * chart.size, 400)
    codes = chart.random(count)
    for generation in range(generations + 1):
        designs, allowed = chart.designs(codes)
        codes, designs = codes[allowed], designs[allowed]
        # Survivors are valued again beside their offspring, so that luck does not last.
        utilities = means(task, designs, settings.draws or _DRAWS)
        best = np.argsort(-utilities, kind="stable")[:kept]
        if generation == generations or task.deadline.passed(generation / generations):
            break
        parents = codes[best[np.arange(count - len(best)) % len(best)]]
        codes = np.concatenate([codes[best], chart.moved(parents)])
    return best_among(task, designs[best])
