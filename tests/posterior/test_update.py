"""Posteriors against closed forms and quadrature."""

import numpy as np
import pytest
from scipy import special, stats

from nextpoint.arrays import quietly
from nextpoint.posterior import nuts
from nextpoint.posterior.modes import hunt
from nextpoint.posterior.particles import PARTICLES, from_prior
from nextpoint_client.errors import InvalidInput
from tests.loop import Loop, assert_moments, grid_moments, line, line_posterior, single


def test_one_normal_reading():
    loop = Loop(single("normal(0, 1)", "normal(theta * x, 2)", inputs={"x": {"values": [1]}}))
    loop.tell({"x": 1, "y": 1.5})
    assert_moments(loop.summary(), 0.3, 0.8**0.5)
    assert loop.diagnostics.log_evidence == pytest.approx(
        stats.norm.logpdf(1.5, 0, 5**0.5), abs=0.01
    )


def test_a_reading_far_from_the_prior():
    loop = Loop(single("normal(0, 1)", "normal(theta, 0.01)"))
    assert "surprising" in loop.tell({"y": 8}).notes[0]
    assert_moments(loop.summary(), 8 / 1.0001, 0.01)
    assert loop.diagnostics.reliable
    assert "Observation 1 was surprising" in loop.diagnostics.notes[0]
    assert len(loop.ask().points) == 1


def test_nuts_takes_over_where_particles_cannot_arrive():
    loop = Loop(single("normal(0, 1)", "normal(theta, 1)"))
    loop.tell({"y": 2000})
    assert (loop.diagnostics.method, loop.diagnostics.reliable) == ("nuts", True)
    assert_moments(loop.summary(), 1000, 0.5**0.5, loop.diagnostics.effective_draws)
    loop.tell({"y": 1001})
    assert_moments(loop.summary(), 3001 / 3, 3**-0.5, loop.diagnostics.effective_draws)


def test_many_dimensions():
    size, rng = 40, np.random.default_rng(0)
    spec = {
        "inputs": {"x": {"min": 0, "max": 3.14}},
        "parameters": {f"b{i}": "normal(0, 1)" for i in range(size)},
        "responses": {"y": f"normal({' + '.join(f'b{i} * cos({i} * x)' for i in range(size))}, 1)"},
    }
    x = rng.uniform(0, 3.14, 30)
    regressors = np.cos(np.outer(x, range(size)))
    y = regressors @ rng.normal(size=size) + rng.normal(size=len(x))
    covariance = np.linalg.inv(np.eye(size) + regressors.T @ regressors)
    loop = Loop(spec)
    loop.tell(*({"x": a, "y": b} for a, b in zip(x, y, strict=True)))
    posterior = loop.draft.posterior()
    assert posterior.diagnostics.reliable
    expected = zip(covariance @ regressors.T @ y, np.diag(covariance) ** 0.5, strict=True)
    for summary, (mean, sd) in zip(posterior.parameters, expected, strict=True):
        assert_moments(summary, mean, sd, draws=1000)


def test_a_censored_reading():
    loop = Loop(single("normal(1.2, 0.5)", "normal(theta, 0.2)"))
    loop.tell({"y": "<1.0"})
    assert_moments(loop.summary(), 0.713, 0.312)


@pytest.mark.parametrize(
    ("told", "counts"),
    [("<3", range(3)), ("<=3", range(4)), (">3", range(4, 200)), ("≥ 3", range(3, 200))],
)
def test_a_censored_count(told, counts):
    loop = Loop(single("gamma(3, 1)", "poisson(theta)"))
    loop.tell({"y": told})
    grid = np.linspace(1e-3, 40, 4000)
    chance = stats.poisson.pmf(np.array(counts)[:, None], grid).sum(axis=0)
    assert_moments(
        loop.summary(), *grid_moments(grid, stats.gamma.logpdf(grid, 3) + np.log(chance))
    )


@quietly
def test_nuts_with_censoring_and_a_branch():
    spec = single(
        "lognormal(1, 0.5)",
        "student_t(theta, where(x > theta, sqrt(x - theta), 0), 1)",
        inputs={"x": {"min": 0, "max": 9}},
    )
    loop = Loop(spec)
    loop.tell({"x": 1, "y": 3}, {"x": 9, "y": "<1"}, {"x": 5, "y": 1})
    belief = loop.draft.belief
    particles = nuts.refit(belief.particles, belief.data, 3, np.random.default_rng(0))
    grid = np.linspace(0.05, 40, 8000)
    centres = np.sqrt(np.maximum(np.array([[1], [9], [5]]) - grid, 0))
    log_density = stats.lognorm.logpdf(grid, 0.5, scale=np.e) + stats.t.logcdf(1, grid, centres[1])
    log_density += stats.t.logpdf(3, grid, centres[0]) + stats.t.logpdf(1, grid, centres[2])
    mean, sd = grid_moments(grid, log_density)
    assert particles.theta.mean() == pytest.approx(
        mean, abs=4 * sd / particles.effective_draws**0.5
    )
    assert particles.effective_draws > 500


def test_the_order_of_results_does_not_matter():
    x, y = [1, 4, 8], [1.2, 2.9, 6.3]
    mean, covariance = line_posterior(x, y)
    for order in ([0, 1, 2], [2, 0, 1]):
        loop = Loop(line())
        for index in order:
            loop.tell({"x": x[index], "y": y[index]})
        for name, centre, variance in zip("ab", mean, np.diag(covariance), strict=True):
            assert_moments(loop.summary(name), centre, variance**0.5)


def test_a_large_batch():
    rng = np.random.default_rng(1)
    x = np.sort(rng.uniform(0, 10, 3000))
    y = 1 + 0.5 * x + rng.normal(size=len(x))
    loop = Loop(line())
    assert not loop.tell(*({"x": a, "y": b} for a, b in zip(x, y, strict=True))).notes
    mean, covariance = line_posterior(x, y)
    assert_moments(loop.summary("b"), mean[1], covariance[1, 1] ** 0.5)


def test_a_prior_whose_limit_is_a_parameter():
    spec = {
        "parameters": {"theta": "uniform(0, top)", "top": "gamma(2, 1)"},
        "responses": {"y": "normal(theta, 0.5)"},
    }
    loop = Loop(spec)
    loop.tell({"y": 2})
    # That prior makes theta exponential, and top one more exponential above it.
    grid = np.linspace(0, 8, 4000)
    mean, sd = grid_moments(grid, -grid + stats.norm.logpdf(2, grid, 0.5))
    assert_moments(loop.summary(), mean, sd)
    assert_moments(loop.summary("top"), mean + 1, (sd**2 + 1) ** 0.5, draws=700)


def test_a_prior_uses_the_earliest_recorded_covariate():
    spec = single(
        "normal(weight, 1)",
        "normal(theta, 1)",
        inputs={"t": {"min": 0, "max": 9, "clock": True}},
        covariates={"weight": 70},
    )
    loop = Loop(spec)
    assert_moments(loop.summary(), 70, 1)
    loop.tell({"t": 5, "y": 61, "weight": 64})
    loop.tell({"t": 2, "y": 62, "weight": 60}, {"t": 1, "y": 61})
    assert_moments(loop.summary(), 61, 0.5)


def test_a_whole_number_parameter():
    loop = Loop(single("poisson(12)", "binomial(theta, 0.75)"))
    loop.tell({"y": 14})
    assert_moments(loop.summary(), 14 + 3, 3**0.5)
    assert loop.summary().median == 17
    assert len(loop.ask().points) == 1


def test_several_responses_some_missing():
    spec = single("gamma(2, 1)", "poisson(theta)")
    spec["responses"]["wait"] = "exponential(theta)"
    loop = Loop(spec)
    loop.tell({"y": 4, "wait": 0.5}, {"y": 2}, {"y": "NA", "wait": 0.25})
    shape, rate = 2 + 6 + 2, 1 + 2 + 0.75
    assert_moments(loop.summary(), shape / rate, shape**0.5 / rate)


def test_a_reading_that_no_particle_allows():
    loop = Loop(single("exponential(1)", "uniform(0, theta)"))
    loop.tell({"y": 14})
    grid = np.linspace(14, 40, 8000)
    assert_moments(loop.summary(), *grid_moments(grid, -grid - np.log(grid)), draws=700)


def test_a_lost_mode_is_found_again():
    spec = single("normal(0, 2)", "normal(theta^2 + x * theta, 0.1)", inputs={"x": {"values": [0]}})
    loop = Loop(spec)
    # The first reading all but rules out theta = -2, and the next ones insist on it.
    x, y = np.array([0.15] + [0] * 5 + [1] * 3), np.array([4.4] + [4] * 5 + [2] * 3)
    for a, b in zip(x, y, strict=True):
        loop.tell({"x": a, "y": b})
    grid = np.linspace(-4, 4, 40_000)
    log_density = stats.norm.logpdf(y[:, None], grid**2 + x[:, None] * grid, 0.1).sum(axis=0)
    assert_moments(loop.summary(), *grid_moments(grid, log_density - grid**2 / 8))


def test_modes_are_reported():
    loop = Loop(single("normal(0.2, 2)", "normal(theta^2, 0.1)", define={"up": "theta > 0"}))
    loop.tell({"y": 4})
    chance = special.expit(2 * 2 * 0.2 / 4)
    assert loop.summary("up").mean == pytest.approx(chance, abs=4 * 0.5 / 1500**0.5)
    assert "several modes" in loop.diagnostics.notes[0]


@pytest.mark.parametrize(
    ("response", "good", "bad"),
    [
        ("poisson(theta)", 3, -1),
        ("poisson(theta)", 3, 2.5),
        ("binomial(5, exp(-theta * x))", 5, 4),
        ("normal(theta * x, 0.1 * theta * x)", 0, 0.4),
        ("lognormal(log(theta * x), 0.1)", 0, 0.4),
    ],
)
def test_an_impossible_reading_is_refused_by_row(response, good, bad):
    loop = Loop(single("lognormal(0, 1)", response, inputs={"x": {"min": 0, "max": 1}}))
    assert not Loop(loop.draft.history.problem.spec).tell({"x": 0, "y": good}).notes
    with pytest.raises(InvalidInput, match=f"row 2: the model calls y = {bad} impossible"):
        loop.tell({"x": 0, "y": good}, {"x": 0, "y": bad}, {"x": 0, "y": good})


def test_the_tail_of_a_funnel():
    """Eight schools (Rubin 1981), centred. The group means integrate out in closed form."""
    y, noise = np.array([[28, 8, -3, 7, -1, 1, 18, 12], [15, 10, 16, 11, 9, 11, 10, 18]])
    effect = " + ".join(f"(school == {i}) * t{i}" for i in range(8))
    spec = {
        "inputs": {"school": {"values": list(range(8))}},
        "covariates": {"noise": 10},
        "parameters": {"mu": "normal(0, 5)", "tau": "halfcauchy(5)"}
        | {f"t{i}": "normal(mu, tau)" for i in range(8)},
        "responses": {"y": f"normal({effect}, noise)"},
    }
    grid = np.linspace(0.01, 60, 1500)
    log_density = stats.halfcauchy.logpdf(grid, 0, 5) + [
        stats.multivariate_normal.logpdf(y, cov=25 + np.diag(noise**2 + tau**2)) for tau in grid
    ]
    loop = Loop(spec)
    loop.tell(*({"school": i, "y": y[i], "noise": noise[i]} for i in range(8)))
    assert_moments(loop.summary("tau"), *grid_moments(grid, log_density))


@pytest.mark.parametrize("y", [1e12, 1e100])
def test_an_absurd_row_is_flagged_and_breaks_nothing(y):
    loop = Loop(line())
    assert "Do not rely" in loop.tell({"x": 1, "y": y}).notes[-1]
    assert not loop.diagnostics.reliable
    assert "Do not rely" in loop.ask().notes[-1]


def test_a_remote_mode_of_one_part_in_100_000_is_kept_for_the_sd():
    """theta is near 1 or near -1, and each reading at x = 1 weighs a little against -1."""
    spec = {
        "inputs": {"x": {"values": [0, 1]}},
        "parameters": {"theta": "normal(0, 1)"},
        "responses": {"y": "normal(where(x, theta, theta^2), where(x, 2, 0.05))"},
    }
    loop = Loop(spec)
    for x in [0, 1] * 23 + [0] * 40:
        loop.tell({"x": x, "y": 1})
    grid = np.linspace(-1.1, 1.1, 200_001)
    log_density = -(grid**2) / 2 - 23 * (grid - 1) ** 2 / 8 - 63 * (grid**2 - 1) ** 2 / 0.005
    mean, sd = grid_moments(grid, log_density)
    assert sd > 2 * grid_moments(grid[grid > 0], log_density[grid > 0])[1]
    assert_moments(loop.summary(), mean, sd)
    # One more reading at 0 would tell more about the main mode, and leave the sd as it is.
    assert loop.points().tolist() == [[1]]


def test_the_hunt_finds_each_mode_and_its_mass():
    loop = Loop(single("normal(0.5, 1)", "normal(theta^2, 0.01)"))
    loop.tell({"y": 4})
    data, rng = loop.draft.belief.data, np.random.default_rng(0)
    found = hunt(from_prior(data.model, data.covariates, PARTICLES, rng), data, 1, rng)
    assert [mode.normal.means.item() for mode in found] == pytest.approx([2, -2], abs=1e-3)
    # Each mass is the prior's density over the slope of theta^2.
    masses = stats.norm.logpdf([2, -2], 0.5) - np.log(4)
    assert [mode.log_mass for mode in found] == pytest.approx(masses, abs=1e-2)
