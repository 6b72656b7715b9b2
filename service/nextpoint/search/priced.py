"""Spends a cost budget well.

Single exchanges cannot trade one dear point for better ones in several slots. With a price on
cost, dear points give way; as the price falls, what was saved goes where it buys most.
"""

from dataclasses import dataclass, replace

import numpy as np

from nextpoint.arrays import Floats
from nextpoint.criteria.objective import Exchanger, Objective
from nextpoint.search.exchange import exchange
from nextpoint.search.task import Found, Task, best_of
from nextpoint.space.space import Space

# In units of the spread of one slot's values over that of the costs.
_PRICES = 2.0 ** np.arange(3, -6, -0.5)


def haggle(task: Task, found: Found, pool: Floats, sweeps: int) -> Found:
    objective, slots = task.objective, range(len(found.design))
    costs = task.space.costs(pool)
    affordable = costs <= task.space.funds
    pool, costs = pool[affordable], costs[affordable]
    spare = task.space.funds - task.space.costs(found.design).sum()
    if len(slots) == 1 or not len(pool) or np.ptp(costs) <= max(spare, 0):
        return found
    unit = objective.exchanger(found.design, pool).values(0).std() / costs.std()
    best, design = found, found.design
    for price in unit * _PRICES:
        priced = _Priced(objective, task.space, price)
        start = Found(design, priced.value(design))
        design = exchange(replace(task, objective=priced), start, pool, slots, sweeps).design
        # Near the limit, spending the rest at once may beat what the next price brings.
        if (
            task.space.costs(design).sum() > 0.7 * task.space.funds
            and (design != start.design).any()
        ):
            spent = exchange(task, Found(design, objective.value(design)), pool, slots, sweeps)
            best = best_of(best, spent)
    return best_of(
        best, exchange(task, Found(design, objective.value(design)), pool, slots, sweeps)
    )


@dataclass(frozen=True)
class _Priced:
    objective: Objective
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

    def exchanger(self, design: Floats, pool: Floats) -> Exchanger:
        paid, tolls = (self.price * self.space.costs(points) for points in (design, pool))
        return _Tolls(self.objective.exchanger(design, pool), paid, tolls)


@dataclass(frozen=True)
class _Tolls:
    exchanger: Exchanger
    paid: Floats
    tolls: Floats

    def values(self, slot: int) -> Floats:
        return self.exchanger.values(slot) - self.tolls - (self.paid.sum() - self.paid[slot])

    def put(self, slot: int, choice: int) -> None:
        self.exchanger.put(slot, choice)
        self.paid[slot] = self.tolls[choice]
