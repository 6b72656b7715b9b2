"""Readings, and the form in which the likelihood takes them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import scipy.special

from nextpoint.arrays import Floats, Indices
from nextpoint.model.chain import stratified_levels, walk
from nextpoint.model.densities import Kind
from nextpoint.model.dynamics.regimen import after_dose
from nextpoint.model.model import Model
from nextpoint.model.subjects import Roster

MAX_ROWS = 100_000
# Simulated paths through a predecessor whose result is not known.
PATHS = 64


class Readings(NamedTuple):
    """The observations that count, in the order in which they came."""

    # [rows, settings]
    settings: Floats
    # [rows, responses]; NaN where missing.
    values: Floats
    # [rows, responses] of `Kind`.
    kinds: Floats
    # The number of rows after each batch.
    batch_ends: Sequence[int]
    # The subject's value of each covariate: the earliest recorded, else the default.
    covariates: Floats
    # Set where the model has `odes` or `individual`.
    roster: Roster | None = None
    # The settings, the values with 0 where missing, and the kinds, side by side. It is used only
    # while `settings` is a view of it.
    joined: Floats | None = None


def settings_of(model: Model, readings: Readings) -> Floats:
    """With the clock of a sample that followed a dose moved just past that dose."""
    if readings.roster is None or model.clock is None or not readings.roster.after_dose.any():
        return readings.settings
    settings, late = readings.settings.copy(), readings.roster.after_dose.astype(bool)
    settings[late, model.clock] = after_dose(settings[late, model.clock])
    return settings


class Gap(NamedTuple):
    """A run of points along the clock that starts with an unknown lagged response."""

    before: Floats | None
    settings: Floats
    values: Floats
    # For each point of the run, the row whose predecessor it simulates, or -1.
    rows: Indices


@dataclass(frozen=True, eq=False)
class Data:
    """All that the posterior is a function of, beside the model and the seed."""

    model: Model
    covariates: Floats
    # [rows, conditions + values + kinds]. A lagged response that is not known is NaN.
    rows: Floats
    batch_ends: Sequence[int]
    gaps: tuple[Gap, ...] = ()

    def log_likelihood(self, theta: Floats, rows: Indices | slice) -> Floats:
        """Rows that follow an unknown response come all together or not at all."""
        chosen = self.rows[rows]
        if not self.gaps:
            return self.model.log_likelihood(theta, chosen)
        linked = ~np.isnan(chosen).any(axis=1)
        total = self.model.log_likelihood(theta, chosen[linked])
        if linked.all():
            return total
        return total + sum(self._gap_log_likelihood(theta, gap) for gap in self.gaps)

    @property
    def dosing(self) -> bytes:
        """All of the regimen that the rows can depend on. Later doses leave it as it is."""
        structure, regimen = self.model.structure, self.model.regimen
        if structure.dynamics is None or not len(self.rows):
            return b""
        looks_ahead = structure.reach(structure.response_nodes) & structure.exposures.keys()
        last = np.inf if looks_ahead else after_dose(max(self.rows[:, self.model.clock].max(), 0))
        doses = [dose for dose in regimen.doses if dose.time <= last]
        used = structure.dynamics.covariates
        changes = [c for c in regimen.changes if c.time <= last and c.covariate in used]
        resets = [time for time in regimen.resets if time <= last]
        return repr((doses, changes, resets, structure.dynamics.resets)).encode()

    def first(self, batches: int) -> "Data":
        ends = self.batch_ends[:batches]
        return replace(self, rows=self.rows[: ends[-1] if ends else 0], batch_ends=ends)

    def _gap_log_likelihood(self, theta: Floats, gap: Gap) -> Floats:
        structure, draws = self.model.structure, theta.shape[1]
        # Fixed quantiles make this one smooth function of the parameters for the sampler.
        levels = stratified_levels(np.random.default_rng(0), gap.values.shape, 1, PATHS)
        simulated = slice(-1 - len(structure.lagged_responses), -1)
        totals = np.zeros((PATHS, draws))
        for total, level in zip(totals, levels.transpose(2, 0, 1), strict=True):
            links = walk(
                self.model, theta, gap.settings[:, None], gap.values, level[..., None], gap.before
            )
            for link, row in zip(links, gap.rows, strict=True):
                if row >= 0:
                    drawn = link.conditions[simulated, :, 0] + np.zeros(draws)
                    total += self.model.log_likelihood(theta, self.rows[row, None], drawn)
        return scipy.special.logsumexp(totals, axis=0) - np.log(PATHS)


class Timeline(NamedTuple):
    """Observed and pending points in clock order."""

    settings: Floats
    # NaN where the response is missing or pending.
    values: Floats
    # The row of each point among the readings, or -1 if it is pending.
    rows: Indices


def timeline(model: Model, readings: Readings, pending: Floats) -> Timeline:
    settings = np.concatenate([readings.settings, pending])
    unknown = np.full((len(pending), readings.values.shape[1]), np.nan)
    rows = np.concatenate([np.arange(len(readings.settings)), np.full(len(pending), -1)])
    order = np.argsort(settings[:, model.clock], kind="stable")
    return Timeline(settings[order], np.concatenate([readings.values, unknown])[order], rows[order])


def _is_view(columns: Floats, table: Floats) -> bool:
    return columns.base is table.base is not None and len(columns) == len(table)


def data_of(model: Model, readings: Readings, pending: Floats) -> Data:
    structure, joined = model.structure, readings.joined
    if joined is not None and not structure.lagged and _is_view(readings.settings, joined):
        return Data(model, readings.covariates, joined, readings.batch_ends)
    told = np.where(readings.kinds == Kind.MISSING, 0.0, readings.values), readings.kinds
    if not structure.lagged or not readings.batch_ends:
        lagged = np.zeros(
            (len(readings.settings), len(structure.conditions) - len(structure.settings))
        )
        rows = np.concatenate([readings.settings, lagged, *told], axis=1)
        return Data(model, readings.covariates, rows, readings.batch_ends)

    line = timeline(model, readings, pending)
    names = structure.settings + structure.responses
    after = np.hstack([line.settings, line.values])[:, [names.index(n) for n in structure.lagged]]
    before = np.vstack([np.zeros_like(after[:1]), after[:-1]])
    lagged = np.column_stack([before, np.arange(len(before)) == 0])
    observed = line.rows >= 0
    rows = np.hstack([readings.settings, lagged[observed][np.argsort(line.rows[observed])], *told])

    gaps = []
    unlinked = np.isnan(before.sum(axis=1))
    for start in np.flatnonzero(unlinked[1:] & ~unlinked[:-1]):
        run = start + 1 + np.flatnonzero(np.cumprod(unlinked[start + 1 :]) * observed[start + 1 :])
        if len(run):
            steps = slice(start, run[-1] + 1)
            gaps.append(
                Gap(
                    before[start, :, None, None] if start else None,
                    line.settings[steps],
                    line.values[steps],
                    np.where(unlinked[steps], line.rows[steps], -1),
                )
            )
    # A gap can tie rows of several batches together, so they are then fitted as one.
    batch_ends = readings.batch_ends[-1:] if gaps else readings.batch_ends
    return Data(model, readings.covariates, rows, batch_ends, tuple(gaps))
