"""NumPyro's distributions, as the families that formulas have."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpyro.distributions as dist

from nextpoint.model.backends import Value
from nextpoint_client.errors import InvalidInput


class Stated(NamedTuple):
    family: str
    arguments: tuple[Value, ...]
    # Empty, or both limits of a truncation.
    limits: tuple[Value, ...] = ()


_FAMILIES: dict[type, tuple[str, Callable[[Any], tuple[Value, ...]]]] = {
    dist.Normal: ("normal", lambda d: (d.loc, d.scale)),
    dist.LogNormal: ("lognormal", lambda d: (d.loc, d.scale)),
    dist.Uniform: ("uniform", lambda d: (d.low, d.high)),
    dist.LogUniform: ("loguniform", lambda d: (d.low, d.high)),
    dist.HalfNormal: ("halfnormal", lambda d: (d.scale,)),
    dist.Cauchy: ("cauchy", lambda d: (d.loc, d.scale)),
    dist.HalfCauchy: ("halfcauchy", lambda d: (d.scale,)),
    dist.Exponential: ("exponential", lambda d: (d.rate,)),
    dist.Gamma: ("gamma", lambda d: (d.concentration, d.rate)),
    dist.Chi2: ("gamma", lambda d: (d.concentration, d.rate)),
    dist.InverseGamma: ("inverse_gamma", lambda d: (d.concentration, d.rate)),
    dist.Beta: ("beta", lambda d: (d.concentration1, d.concentration0)),
    dist.BetaProportion: ("beta", lambda d: (d.concentration1, d.concentration0)),
    dist.StudentT: ("student_t", lambda d: (d.df, d.loc, d.scale)),
    dist.BernoulliProbs: ("bernoulli", lambda d: (d.probs,)),
    dist.BernoulliLogits: ("bernoulli", lambda d: (d.probs,)),
    dist.BinomialProbs: ("binomial", lambda d: (d.total_count, d.probs)),
    dist.BinomialLogits: ("binomial", lambda d: (d.total_count, d.probs)),
    dist.Poisson: ("poisson", lambda d: (d.rate,)),
    **dict.fromkeys(
        (
            dist.GammaPoisson,
            dist.NegativeBinomial2,
            dist.NegativeBinomialProbs,
            dist.NegativeBinomialLogits,
        ),
        ("negative_binomial", lambda d: (d.concentration / d.rate, d.concentration)),
    ),
}
_TRUNCATIONS = (
    dist.LeftTruncatedDistribution,
    dist.RightTruncatedDistribution,
    dist.TwoSidedTruncatedDistribution,
)


def stated(name: str, distribution: Any) -> Stated:
    """Its arguments broadcast against the site's value."""
    if type(distribution) in (dist.ExpandedDistribution, dist.Independent):
        return stated(name, distribution.base_dist)
    if type(distribution) in _TRUNCATIONS:
        limits = getattr(distribution, "low", -math.inf), getattr(distribution, "high", math.inf)
        return stated(name, distribution.base_dist)._replace(limits=limits)
    if type(distribution) not in _FAMILIES:
        raise InvalidInput(
            f"the site {name} has a {type(distribution).__name__}, which is not among the "
            "families of formulas; sample from those, and transform the draws in the function"
        )
    family, arguments = _FAMILIES[type(distribution)]
    return Stated(family, arguments(distribution))
