"""The population's information and the censored shares, against dense and quadrature answers."""

import numpy as np
import pytest
from scipy import integrate, stats

from nextpoint.criteria.assay import Assay
from nextpoint.criteria.cohort.first_order import Layout, Sampled
from nextpoint.criteria.information_matrix import outer
from nextpoint.model.build import build_model
from nextpoint.model.chain import unlinked
from nextpoint_client.spec_file import load_spec
from tests.oracles.population import normal_information, slopes


def dense(layout, table):
    """Of one draw, from the normal distribution that has the table's slopes."""
    mean, effect, moved, noise = layout.split(table.reshape(-1, table.shape[-1]))

    def moments(theta):
        loadings = effect + np.einsum("mik,i->mk", moved, theta[layout.varied])
        variances = np.exp(2 * noise @ theta[layout.varied])
        return mean @ theta, loadings @ loadings.T + np.diag(variances)

    return normal_information(moments, np.zeros(layout.parameters))


@pytest.mark.parametrize("seed", range(24))
def test_information_and_its_increments_match_dense_matrices(seed):
    rng = np.random.default_rng(seed)
    size, effects, width = rng.integers(1, 6), rng.integers(1, 4), rng.integers(1, 4)
    layout = Layout(size, effects, np.flatnonzero(rng.random(size) < 0.6))
    points = [0, 1, 3, 25][seed % 4]
    table = rng.normal(size=(2, points + 3, width, layout.noise_start + len(layout.varied)))
    table *= rng.choice([0.1, 1, 10])
    basis = rng.normal(size=(2, size, size))
    subject = Sampled(layout, table[:, :points])
    increments = subject.increments(table[:, points:], basis)
    for draw, added in np.ndindex(2, 3):
        both = table[draw, [*range(points), points + added]]
        exact = basis[draw] @ dense(layout, both) @ basis[draw].T
        ours = basis[draw] @ subject.information()[draw] @ basis[draw].T + increments[draw, added]
        assert ours == pytest.approx(exact, abs=1e-6 * np.abs(exact).max())


@pytest.mark.parametrize(
    "limits", [(1, np.inf), (4, np.inf), (-np.inf, 2), (1.5, 2.5), (-30, 30), (9, np.inf)]
)
def test_censored_information_matches_quadrature(limits):
    spec = {
        "inputs": {"x": {"min": 0, "max": 10}},
        "parameters": {"a": "normal(0, 2)", "b": "lognormal(0, 1)"},
        "responses": {"y": "normal(a * x, b + 0.1 * a * x)"},
    }
    theta, (lower, upper) = np.array([1.0, 0.6]), limits

    def law(theta):
        return stats.norm(2 * theta[0], theta[1] + 0.2 * theta[0])

    def weighted_square(log_probability):
        score = slopes(log_probability, theta)
        return np.outer(score, score) * np.exp(log_probability(theta))

    nodes = np.linspace(max(lower, -8), min(upper, 14), 2001)
    scores = slopes(lambda t: law(t).logpdf(nodes), theta)
    exact = integrate.simpson(scores[:, None] * scores * law(theta).pdf(nodes), x=nodes)
    if np.isfinite(lower):
        exact += weighted_square(lambda t: law(t).logcdf(lower))
    if np.isfinite(upper):
        exact += weighted_square(lambda t: law(t).logsf(upper))
    assay = Assay(build_model(load_spec(spec)), np.array([limits], float))
    ours = outer(assay.factors(theta[:, None], unlinked(np.array([[2.0]]))))[0]
    assert ours == pytest.approx(exact, abs=1e-6)
