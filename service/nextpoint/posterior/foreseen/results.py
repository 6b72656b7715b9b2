"""The results that designs might give, and their likelihood under other parameters."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from nextpoint.arrays import Floats, Indices, Mask
from nextpoint.model.chain import walk
from nextpoint.model.data import Readings, timeline
from nextpoint.model.densities import Kind
from nextpoint.model.model import Model
from nextpoint.posterior.foreseen.likelihood import log_likelihood


class Results(NamedTuple):
    """The leading axes, if there are any, are designs."""

    # [..., points, conditions, truths or 1]
    conditions: Floats
    # [..., points, responses, truths]
    values: Floats
    kinds: Floats

    def of(self, index: int | slice) -> "Results":
        """Indexes the first axis."""
        return Results(self.conditions[index], self.values[index], self.kinds[index])

    def at(self, truths: Indices | slice) -> "Results":
        """Indexes the last axis."""
        shared = self.conditions.shape[-1] == 1
        conditions = self.conditions if shared else self.conditions[..., truths]
        return Results(conditions, self.values[..., truths], self.kinds[..., truths])

    def rows(self) -> Floats:
        """[truths, points, conditions + values + kinds], as a model's likelihood takes them."""
        truths = self.values.shape[-1]
        conditions = np.broadcast_to(self.conditions, (*self.conditions.shape[:2], truths))
        return np.concatenate([conditions, self.values, self.kinds], axis=1).transpose(2, 0, 1)

    def crossed(self, model: Model, theta: Floats) -> Floats:
        """[draws, truths]: the log likelihood of each truth's results at every one of the draws."""
        total = np.zeros((theta.shape[1], self.values.shape[-1]))
        for conditions, values, kinds in zip(*self, strict=True):
            responses = model.distributions(theta, conditions[:, None])
            total += sum(map(log_likelihood, responses, values, kinds))
        return total

    def paired(self, model: Model, theta: Floats) -> Floats:
        """[truths, each]: the same at each truth's own draws, [parameters, truths, each]."""
        size, truths, each = theta.shape
        conditions, values, kinds = (
            np.repeat(part, each if part.shape[2] == truths > 1 or index else 1, axis=2)
            for index, part in enumerate(part.transpose(1, 0, 2) for part in self)
        )
        responses = model.distributions(theta.reshape(size, -1), conditions.mT)
        terms = map(log_likelihood, responses, values.mT, kinds.mT)
        return np.sum([term.sum(axis=1) for term in terms], axis=0).reshape(truths, each)


@dataclass(frozen=True, eq=False)
class Sequel:
    """What a design follows: the pending points and, under `previous`, all that leads to them."""

    model: Model
    # [steps, settings] and [steps, responses], NaN where a result is not known.
    settings: Floats
    known: Floats
    # The steps whose results are still to come.
    awaited: Mask
    # [responses, lower or upper] limits of quantification.
    limits: Floats | None

    @staticmethod
    def of(model: Model, readings: Readings, pending: Floats, limits: Floats | None) -> "Sequel":
        if not model.structure.lagged:
            unknown = np.full((len(pending), len(model.structure.responses)), np.nan)
            return Sequel(model, pending, unknown, np.ones(len(pending), bool), limits)
        line = timeline(model, readings, pending)
        # The last reading before anything unknown holds all that the rest depends on.
        start = max(int(np.cumprod(_settled(model, line.values) & (line.rows >= 0)).sum()) - 1, 0)
        awaited = line.rows[start:] < 0
        return Sequel(model, line.settings[start:], line.values[start:], awaited, limits)

    @cached_property
    def gapless(self) -> bool:
        """Whether no reading is missing or follows a pending point."""
        told = ~self.awaited
        return bool(not told[1:].any() and _settled(self.model, self.known[told]).all())

    def levels_needed(self, points: int) -> int:
        return (len(self.settings) + points) * self.known.shape[1]

    def steps(self, designs: Floats) -> tuple[Floats, Floats, Mask]:
        """[steps, designs, settings], and what is known and awaited at each step."""
        count, points, _ = designs.shape
        if self.model.structure.lagged:
            order = np.argsort(designs[:, :, self.model.clock], axis=1, kind="stable")
            designs = np.take_along_axis(designs, order[:, :, None], 1)
        earlier = np.repeat(self.settings[:, None], count, axis=1)
        known = np.vstack([self.known, np.full((points, self.known.shape[1]), np.nan)])
        awaited = np.concatenate([self.awaited, np.ones(points, bool)])
        return np.concatenate([earlier, designs.transpose(1, 0, 2)]), known, awaited

    def simulate(self, designs: Floats, theta: Floats, levels: Floats) -> Results:
        """At the quantiles in `levels`: [at least `levels_needed`, truths]."""
        model, structure = self.model, self.model.structure
        steps, known, awaited = self.steps(designs)
        truths, responses = theta.shape[1], known.shape[1]
        levels = levels[: known.size].reshape(*known.shape, truths)
        shape = int(awaited.sum()), len(designs)
        width = truths if structure.lagged_responses else 1
        conditions = np.empty((shape[0], len(structure.conditions), width, shape[1]))
        values = np.empty((shape[0], responses, truths, shape[1]))
        links = zip(walk(model, theta, steps, known, levels, None), levels, awaited, strict=True)
        for step, (link, level, _) in enumerate(each for each in links if each[2]):
            conditions[step] = link.conditions
            drawn = dict(zip(structure.lagged, link.after, strict=True))
            for index, response in enumerate(model.distributions(theta, link.conditions)):
                name, own = structure.responses[index], level[index, :, None]
                values[step, index] = drawn[name] if name in drawn else response.quantile(own)
        kinds = np.where(np.isnan(values), Kind.MISSING, Kind.EXACT).astype(float)
        if self.limits is not None:
            lower, upper = self.limits.T[:, :, None, None]
            kinds[values <= lower], kinds[values > upper] = Kind.AT_MOST, Kind.ABOVE
            values = np.clip(values, lower, upper)
        parts = conditions, np.nan_to_num(values), kinds
        return Results(*(np.moveaxis(part, -1, 0) for part in parts))


def _settled(model: Model, values: Floats) -> Mask:
    """The rows that have every response that a later point looks back at."""
    structure = model.structure
    columns = [structure.responses.index(name) for name in structure.lagged_responses]
    return np.asarray(~np.isnan(values[:, columns]).any(axis=1))
