"""Each subject of a cohort is fitted on its own doses, however they are packed for the sampler."""

import numpy as np
import pytest
from scipy import stats

from nextpoint.model.cohort.panel import CHAINS, Panel, data_by_subject
from nextpoint.model.data import Readings
from nextpoint.model.densities import Kind
from nextpoint.model.dynamics.regimen import Dose, Regimen
from nextpoint.model.subjects import Roster, Subject
from tests.loop import Loop, problem_of
from tests.oracles.marginal import cell_centres, grid_posterior
from tests.pk.test_cohort_posterior import assert_agrees

# The second is the same equation, but is not recognised as linear.
RATES = {"exact": "-k * x", "numerical": "-k * abs(x)"}


def elimination(rate, noise=0.1):
    return {
        "inputs": {"t": {"min": 0, "max": 48, "clock": True}},
        "parameters": {"tvk": "lognormal(log(0.2), 0.5)"},
        "individual": {"k": "lognormal(log(tvk), 0.3)"},
        "odes": {"x": {"rate": rate}},
        "doses": [{"time": 0, "amount": 10, "into": "x"}],
        "responses": {"y": f"lognormal(log(x), {noise})"},
    }


@pytest.mark.parametrize(("solver", "many"), [("exact", 900), ("numerical", 20)])
def test_random_regimens_match_superposition(solver, many):
    """There are more subjects, readings and doses here than one call of the kernel can take."""
    rng, cohort = np.random.default_rng(0), problem_of(elimination(RATES[solver])).planner.cohort
    dose_counts = [many] * 4 + [*rng.integers(1, 5, 36)]
    times = [np.r_[0, rng.uniform(0, 24, count - 1)] for count in dose_counts]
    amounts = [rng.uniform(1, 10, count) for count in dose_counts]
    subjects = tuple(
        Subject(
            str(i), np.zeros(0), Regimen(tuple(Dose(t, a, 0) for t, a in zip(*own, strict=True)))
        )
        for i, own in enumerate(zip(times, amounts, strict=True))
    )
    owners = np.r_[np.arange(40), rng.integers(40, size=100), np.full(60, 7)]
    clock, values = rng.uniform(0, 30, 200), rng.uniform(1, 10, 200)
    kinds = rng.choice([Kind.EXACT, Kind.AT_MOST, Kind.ABOVE], 200)
    roster = Roster(subjects, owners, owners[:0], np.zeros(200, bool))
    table = np.array([clock, values, kinds], float)[..., None]
    panel = Panel(cohort, *data_by_subject(cohort, Readings(*table, (200,), np.zeros(0), roster)))
    rates = rng.lognormal(np.log(0.2), 0.3, (40, CHAINS))

    found = panel.log_likelihoods(np.ones((1, CHAINS)), rates[None])
    assert sorted(panel.readings) == list(range(200))
    for row, ours in zip(panel.readings, found, strict=True):
        owner = owners[row]
        since = (clock[row] - times[owner])[:, None]
        level = amounts[owner] @ (np.exp(-rates[owner] * np.abs(since)) * (since > 0))
        law = stats.lognorm(0.1, scale=level)
        exact = [None, law.logpdf, law.logcdf, law.logsf][kinds[row]](values[row])
        assert ours == pytest.approx(exact, rel=1e-3, abs=1e-3)


@pytest.mark.parametrize(("noise", "tightened"), [(0.1, False), (1e-6, True)])
def test_the_solver_is_as_accurate_as_the_readings_need(noise, tightened):
    rng, loop = np.random.default_rng(1), Loop(elimination(RATES["numerical"], noise))
    rates, doses = rng.lognormal(np.log(0.3), 0.3, 4), [10, 10, 25, 5]
    logs = rng.normal(-12 * rates, noise)
    loop.tell(
        *({"subject": str(i), "t": 12, "y": doses[i] * np.exp(logs[i])} for i in range(4)),
        doses=[{"subject": str(i), "name": "1", "amount": doses[i]} for i in (2, 3)],
    )
    own = loop.draft.posterior("2").parameters[0]
    if tightened:
        assert own.mean == pytest.approx(-logs[2] / 12, abs=0.3 * noise / 12)
        assert own.sd == pytest.approx(noise / 12, rel=0.1)

    def log_density(tvk):
        total = stats.lognorm.logpdf(tvk, 0.5, scale=0.2)
        noises = stats.norm.ppf(cell_centres(0, 1, 200), 0, noise)[:, None]
        for log in logs:
            total += np.log(stats.lognorm.pdf((noises - log) / 12, 0.3, scale=tvk).mean(axis=0))
        return total

    assert_agrees(loop, grid_posterior(log_density, {"tvk": cell_centres(0.05, 0.8, 300)}))
