"""Spends a cost budget well.

Single exchanges cannot trade one dear point for better ones in several slots. With a price on
cost, dear points give way; as the price falls, what was saved goes where it buys most.
"""

from dataclasses import dataclass

import numpy as np

from nextpoint.arrays import Floats
from nextpoint.criteria.guided import Guide, Prospector
from nextpoint.search.swaps import improve
from nextpoint.search.task import Found, Task, best_of
from nextpoint.space.space import Space

# In units of the spread of one slot's values over that of the costs.
_PRICES = 2.0 ** np.arange(3, -6, -0.5)


def haggle(task: Task, objective: Guide, found: Found, pool: Floats, sweeps: int) -> Found:
    costs = task.space.costs(pool)
    affordable = costs <= task.space.funds
    pool, costs = pool[affordable], costs[affordable]
    spare = task.space.funds - task.space.costs(found.design).sum()
    if len(found.design) == 1 or not len(pool) or np.ptp(costs) <= max(spare, 0):
        return found
    objective = objective.sharing(pool)

    def spend(design: Floats) -> Found:
        return improve(task, objective, Found(design, objective.value(design)), pool, sweeps)

    unit = objective.exchanger(found.design, pool).values(0).std() / costs.std()
    best, design = found, found.design
    for price in unit * _PRICES:
        priced = _Priced(objective, task.space, price)
        start = Found(design, priced.value(design))
        design = improve(task, priced, start, pool, sweeps).design
        # Near the limit, spending the rest at once may beat what the next price brings.
        if (
            task.space.costs(design).sum() > 0.7 * task.space.funds
            and (design != start.design).any()
        ):
            best = best_of(best, spend(design))
    return best_of(best, spend(design))


@dataclass(frozen=True)
class _Priced:
    objective: Guide
    space: Space
    price: float
    rough = False

    @property
    def cost(self) -> float:
        return self.objective.cost

    @property
    def baseline(self) -> float:
        return self.objective.baseline

    def value(self, design: Floats) -> float:
        return self.objective.value(design) - self.price * self.space.costs(design).sum()

    def exchanger(self, design: Floats, pool: Floats) -> Prospector:
        paid, tolls = (self.price * self.space.costs(points) for points in (design, pool))
        return _Tolls(self.objective.exchanger(design, pool), paid, tolls)


@dataclass(frozen=True)
class _Tolls:
    exchanger: Prospector
    paid: Floats
    tolls: Floats

    def values(self, slot: int) -> Floats:
        return self.exchanger.values(slot) - self.tolls - (self.paid.sum() - self.paid[slot])

    def prospects(self, slots: slice, whole: bool) -> Floats:
        prospects = self.exchanger.prospects(slots, whole)
        tolls = self.tolls if whole else self.tolls.reshape(prospects.shape)
        return prospects - tolls - (self.paid.sum() - self.paid[slots, None])

    def put(self, slot: int, choice: int) -> None:
        self.exchanger.put(slot, choice)
        self.paid[slot] = self.tolls[choice]
