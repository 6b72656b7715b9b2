"""Six of NIST's nonlinear regression sets (NIST/ITL StRD), with wide priors.

A positive scale is log-uniform over three or four powers of ten, a position is uniform over the
range of x, and a polynomial's coefficient is normal about zero.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpyro
from jax.numpy import exp
from numpyro import distributions

_FAMILIES = {
    "loguniform": distributions.LogUniform,
    "normal": distributions.Normal,
    "uniform": distributions.Uniform,
}


@dataclass(frozen=True, eq=False)
class Problem:
    """One model, written both as a formula and as a function for the reference run."""

    formula: str
    mean: Callable
    # Name: a family and its two arguments. `sigma`, the sd of the noise, comes last.
    priors: dict[str, tuple[str, float, float]]
    # For each chain: enough that the reference's own quantiles are good to about 0.03 sd.
    reference_draws: int = 50_000
    # A place in each mode of some weight that the certified values are not in.
    other_modes: tuple[tuple[float, ...], ...] = ()

    def spec(self, low: float, high: float) -> dict:
        return {
            "inputs": {"x": {"min": low, "max": high}},
            "parameters": {
                name: "{}({}, {})".format(*prior) for name, prior in self.priors.items()
            },
            "responses": {"y": f"normal({self.formula}, sigma)"},
        }

    def model(self, x, y) -> None:
        *coefficients, sigma = (
            numpyro.sample(name, _FAMILIES[family](float(first), float(second)))
            for name, (family, first, second) in self.priors.items()
        )
        numpyro.sample("y", distributions.Normal(self.mean(x, *coefficients), sigma), obs=y)


def _saturation(x, b1, b2):
    return b1 * (1 - exp(-b2 * x))


def _two_peaks_on_a_decay(x, b1, b2, b3, b4, b5, b6, b7, b8):
    peaks = b3 * exp(-(((x - b4) / b5) ** 2)) + b6 * exp(-(((x - b7) / b8) ** 2))
    return b1 * exp(-b2 * x) + peaks


def _ratio_of_cubics(x, b1, b2, b3, b4, b5, b6, b7):
    return (b1 + x * (b2 + x * (b3 + x * b4))) / (1 + x * (b5 + x * (b6 + x * b7)))


PROBLEMS = {
    "BoxBOD": Problem(
        "b1 * (1 - exp(-b2 * x))",
        _saturation,
        {
            "b1": ("loguniform", 10, 10000),
            "b2": ("loguniform", 0.01, 10),
            "sigma": ("loguniform", 0.1, 1000),
        },
        reference_draws=250_000,
    ),
    "Chwirut2": Problem(
        "exp(-b1 * x) / (b2 + b3 * x)",
        lambda x, b1, b2, b3: exp(-b1 * x) / (b2 + b3 * x),
        {
            "b1": ("loguniform", 0.001, 10),
            "b2": ("loguniform", 0.0001, 1),
            "b3": ("loguniform", 0.0001, 1),
            "sigma": ("loguniform", 0.1, 100),
        },
    ),
    "Eckerle4": Problem(
        "b1 / b2 * exp(-0.5 * ((x - b3) / b2)^2)",
        lambda x, b1, b2, b3: b1 / b2 * exp(-0.5 * ((x - b3) / b2) ** 2),
        {
            "b1": ("loguniform", 0.01, 100),
            "b2": ("loguniform", 0.1, 100),
            "b3": ("uniform", 400, 500),
            "sigma": ("loguniform", 0.0001, 1),
        },
    ),
    # Each peak keeps to its own half of the range, or the two could swap names.
    "Gauss1": Problem(
        "b1 * exp(-b2 * x) + b3 * exp(-(x - b4)^2 / b5^2) + b6 * exp(-(x - b7)^2 / b8^2)",
        _two_peaks_on_a_decay,
        {
            "b1": ("loguniform", 1, 1000),
            "b2": ("loguniform", 0.0001, 1),
            "b3": ("loguniform", 1, 1000),
            "b4": ("uniform", 0, 125),
            "b5": ("loguniform", 1, 1000),
            "b6": ("loguniform", 1, 1000),
            "b7": ("uniform", 125, 250),
            "b8": ("loguniform", 1, 1000),
            "sigma": ("loguniform", 0.1, 100),
        },
    ),
    "Misra1a": Problem(
        "b1 * (1 - exp(-b2 * x))",
        _saturation,
        {
            "b1": ("loguniform", 10, 10000),
            "b2": ("loguniform", 0.00001, 0.1),
            "sigma": ("loguniform", 0.001, 10),
        },
    ),
    "Thurber": Problem(
        "(b1 + b2 * x + b3 * x^2 + b4 * x^3) / (1 + b5 * x + b6 * x^2 + b7 * x^3)",
        _ratio_of_cubics,
        {
            **dict.fromkeys(("b1", "b2", "b3", "b4"), ("normal", 0, 2000)),
            **dict.fromkeys(("b5", "b6", "b7"), ("normal", 0, 2)),
            "sigma": ("loguniform", 0.1, 1000),
        },
        # It holds 0.3% of the probability, and triples most of the sds.
        other_modes=((1298.351, -3008.974, -2756.943, -570.453, -2.55, -1.407, -0.553, 22.748),),
    ),
}
