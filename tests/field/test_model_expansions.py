"""Karhunen–Loève expansions against the exponential kernel's closed form, and their choice."""

import numpy as np
import pytest
from scipy.optimize import brentq

from nextpoint.engine.field_summary import diagnose
from nextpoint.model.field.bases import BASES
from nextpoint.posterior.field import representation
from nextpoint.posterior.field.predict import moments
from nextpoint_client.errors import LimitExceeded
from tests.field.model_cases import UNIT, correlation, make_field, told

LENGTH = 0.3


def exponential_frequencies(count):
    """On [0, 1], the k-th solves w + 2 atan(w · length) = k π."""

    def excess(frequency, order):
        return frequency + 2 * np.arctan(frequency * LENGTH) - order * np.pi

    return np.array([brentq(excess, 0, k * np.pi, k, xtol=1e-14) for k in range(1, count + 1)])


def exponential_eigenvalues(count):
    return 2 * LENGTH / (1 + (LENGTH * exponential_frequencies(count)) ** 2)


def expand(basis, size, rank, kernel="matern12", lengths=(LENGTH,)):
    inputs = dict.fromkeys("xyuvw"[: len(lengths)], UNIT)
    field = make_field({"kernel": kernel, "length": list(lengths)}, inputs)
    covariance = field.kernel(np.array([*lengths, 1.0, 0.0]))
    return BASES[basis](covariance, field.domain.lows, field.domain.highs, size, rank)


def eigenvalue_error(basis, size):
    return np.abs(expand(basis, size, 10).eigenvalues / exponential_eigenvalues(10) - 1).max()


@pytest.mark.parametrize("basis", ["nystrom", "haar"])
def test_eigenvalues_converge_to_the_closed_form_at_second_order(basis):
    errors = np.array([eigenvalue_error(basis, size) for size in (32, 64, 128, 256, 512)])
    print(basis, errors)
    np.testing.assert_allclose(errors[:-1] / errors[1:], 4, rtol=0.1)
    assert errors[-1] < 3e-4


def test_a_fourier_basis_converges_at_first_order():
    """Its functions are periodic and the eigenfunctions are not."""
    errors = np.array([eigenvalue_error("fourier", size) for size in (32, 64, 128, 256, 512)])
    print("fourier", errors)
    np.testing.assert_allclose(errors[2:-1] / errors[3:], 2, rtol=0.1)
    assert errors[-1] > eigenvalue_error("haar", 512)


@pytest.mark.parametrize("basis", BASES)
def test_eigenfunctions_and_the_truncation_error_match_the_closed_form(basis):
    expansion, x = expand(basis, 512, 5), (np.arange(2000) + 0.5) / 2000
    frequencies, places = exponential_frequencies(5)[:, None], expansion.kernel.places(x[:, None])
    exact = np.sin(frequencies * x + np.arctan(frequencies * LENGTH))
    exact *= np.sqrt(exponential_eigenvalues(5) / np.mean(exact**2, axis=1))[:, None]
    terms = expansion.terms(places)
    np.testing.assert_allclose(terms * np.sign(terms[:, :1]), exact, atol=2e-3)
    dropped = 1 - exponential_eigenvalues(5).sum()
    assert expansion.truncation_error(places) == pytest.approx(dropped, abs=1e-4)


@pytest.mark.parametrize(
    ("basis", "lengths"),
    [*((basis, (0.2, 0.6)) for basis in BASES), ("nystrom", (0.5, 0.8, 1.0, 2.0))],
)
def test_eigenvalues_in_several_inputs_are_products(basis, lengths):
    """The squared exponential is a product of one kernel for each input."""
    nodes, masses = np.polynomial.legendre.leggauss(40)
    nodes, roots, products = (nodes[:, None] + 1) / 2, np.sqrt(masses / 2), np.ones(1)
    for length in lengths:
        operator = correlation("squared_exponential", nodes, nodes, length) * np.outer(roots, roots)
        products = np.outer(products, np.linalg.eigvalsh(operator)[-6:]).ravel()
    found = expand(basis, 512, 4, "squared_exponential", lengths).eigenvalues
    np.testing.assert_allclose(
        found, np.sort(products)[::-1][:4], rtol=0.1 if basis == "fourier" else 0.02
    )


def noise_readings(count):
    rng = np.random.default_rng(0)
    return rng.random((count, 2)), 0.1 * rng.standard_normal(count)


def test_the_rank_grows_with_the_readings_and_is_reported():
    field = make_field({"kernel": "matern52", "length": 2, "sd": 1, "noise_sd": 0.1})
    found = [diagnose(told(field, *noise_readings(n)), range(n)) for n in (100, 600, 20_000)]
    assert [d.basis for d in found] == ["exact", "nystrom", "nystrom"]
    assert found[1].rank < found[2].rank
    assert found[1].truncation_error > found[2].truncation_error > 0
    assert all(d.reliable for d in found)


@pytest.mark.parametrize(
    "keys", [{"kernel": "matern12"}, {"length": 0.02}, {"noise_sd": 0}], ids=str
)
def test_the_exact_covariance_is_chosen_where_an_expansion_would_mislead(keys):
    field = make_field({"kernel": "matern52", "length": 2, "sd": 1, "noise_sd": 0.1} | keys)
    assert diagnose(told(field, *noise_readings(600)), range(600)).basis == "exact"


def test_readings_repeated_at_stations_take_one_term_for_each():
    stations, _ = noise_readings(50)
    keys = {"kernel": "matern12", "length": 0.1, "sd": 1}
    values = np.random.default_rng(1).standard_normal((400, 50))
    belief = told(
        make_field(keys | {"noise_sd": 1}, points=stations),
        np.tile(stations, (400, 1)),
        values.ravel(),
    )
    averaged = told(make_field(keys | {"noise_sd": 1 / 20}), stations, values.mean(axis=0))
    assert diagnose(belief, range(20_000)).rank == 50
    probes = np.random.default_rng(2).random((30, 2))
    np.testing.assert_allclose(moments(belief, probes), moments(averaged, probes), atol=1e-8)


@pytest.mark.parametrize("basis", BASES)
def test_a_short_expansion_keeps_the_dropped_variance_and_says_so(basis):
    field = make_field({"length": 0.2, "sd": 1, "noise_sd": 0.1, "basis": basis, "rank": 12})
    settings, values = noise_readings(200)
    np.testing.assert_allclose(moments(told(field, settings[:0], values[:0]), settings)[1], 1)
    belief = told(field, settings, values)
    diagnostics = diagnose(belief, range(200))
    assert (diagnostics.basis, diagnostics.rank, diagnostics.reliable) == (basis, 12, False)
    assert "too short" in diagnostics.notes[0]
    assert (
        np.mean(moments(belief, field.domain.points)[1] ** 2) > diagnostics.truncation_error > 0.1
    )


def test_the_exact_basis_refuses_too_many_readings():
    field = make_field({"length": 0.2, "sd": 1, "noise_sd": 0.1, "basis": "exact"})
    with pytest.raises(LimitExceeded, match=r"field\.basis: exact takes 12,000"):
        told(field, *noise_readings(representation.MOST_EXACT + 1))
