"""The utilities of many designs at once, from fresh draws where the objective has any."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from nextpoint.arrays import Floats
from nextpoint.criteria.guided import Guided
from nextpoint.criteria.objective import Imitable, samples_of, values_of
from nextpoint.search.task import Found, Task, best_of

# Points times draws between two looks at the deadline.
_AT_ONCE = 2**16
_FINAL_DRAWS = 512


def simulates(task: Task) -> bool:
    """Whether fresh draws give other utilities. A game's utility belongs to no single draw."""
    objective = task.objective
    varies = getattr(objective, "stochastic", True) and not hasattr(objective, "opponent")
    return hasattr(objective, "samples") and varies


def draws(task: Task, designs: Floats, count: int) -> Floats:
    """[designs, count] on the same draws, or [designs, 1] for an objective that has none.

    Minus infinity stands for no utility, or for no time left to find it. The first has one.
    """
    if not simulates(task):
        return values(task, designs)[:, None]
    seed = int(task.rng.integers(2**62))
    return _in_parts(
        task,
        lambda part: samples_of(task.objective, part, count, np.random.default_rng(seed)),
        designs,
        max(_AT_ONCE // (count * designs.shape[1]), 2),
    )


def means(task: Task, designs: Floats, count: int) -> Floats:
    return draws(task, designs, count).mean(axis=1)


def values(task: Task, designs: Floats) -> Floats:
    """The objective's own estimate, which is the same each time."""
    step = max(1024 // designs.shape[1], 1) if hasattr(task.objective, "values") else 1
    return _in_parts(task, lambda part: values_of(task.objective, part), designs, step)


def _in_parts(task: Task, valued: Callable[[Floats], Floats], designs: Floats, step: int) -> Floats:
    first = valued(designs[:step])
    if len(designs) <= step:
        return np.fmax(first, -np.inf)
    found = np.full((len(designs), *first.shape[1:]), -np.inf)
    found[:step] = first
    for start in range(step, len(designs), step):
        if task.deadline.passed():
            break
        found[start : start + step] = valued(designs[start : start + step])
    return np.fmax(found, -np.inf)


def best_among(task: Task, designs: Floats) -> Found:
    """The likeliest winners come first and last: with no time left, only those are compared."""
    if len(designs) > 1:
        hurried = task.deadline.passed()
        designs = designs[[0, -1] if hurried else [means(task, designs, _FINAL_DRAWS).argmax()]]
    return best_of(*(Found(design, task.objective.value(design)) for design in designs))


def cheaper(task: Task) -> Task | None:
    """The same task with a cheap stand-in, whose `values` rank designs about as the utility does:
    the criterion's network, a field's roughest guide, or the estimate from a few fixed draws."""
    objective = task.objective
    if isinstance(objective, Imitable):
        return replace(task, objective=objective.surrogate(task.rng, task.deadline.part(0.5)))
    if isinstance(objective, Guided) and (guide := objective.guide(0, task.fallback)):
        return replace(task, objective=guide)
    return task if simulates(task) else None
