"""NumPyro functions that the tests register, each under its own name."""

import jax
import jax.numpy as jnp
import numpyro.distributions as dist
from numpyro import deterministic, factor, plate, sample


def line(x, noise=1.0, y=None):
    """Its slope passes through a while loop, which has no reverse derivative."""
    a, b = sample("c", dist.Normal(0, 2).expand([2]))
    deterministic("at_five", a + 5 * b)
    mean = jax.lax.while_loop(lambda s: s[0] < 4, lambda s: (s[0] + 1, s[1] + b * x / 4), (0, a))[1]
    sample("y", dist.Normal(mean, noise), obs=y)


def death(t, before, since, alive=None):
    rate = sample("rate", dist.LogNormal(-0.005, 0.1))
    sample("alive", dist.Binomial(before, jnp.exp(-rate * (t - since))), obs=alive)


def step(x, y=None):
    edge = sample("edge", dist.Uniform(0, 10))
    sample("y", dist.Normal(jnp.where(x > edge, 1.0, 0.0), 0.1), obs=y)


FAMILIES = {
    "normal": dist.Normal(1.0, 2.0),
    "lognormal": dist.LogNormal(1.0, 0.5),
    "uniform": dist.Uniform(1.0, 5.0),
    "loguniform": dist.LogUniform(1.0, 5.0),
    "halfnormal": dist.HalfNormal(2.0),
    "cauchy": dist.Cauchy(1.0, 2.0),
    "halfcauchy": dist.HalfCauchy(2.0),
    "exponential": dist.Exponential(2.0),
    "gamma": dist.Gamma(3.0, 2.0),
    "chi2": dist.Chi2(3.0),
    "inverse_gamma": dist.InverseGamma(3.0, 2.0),
    "beta": dist.Beta(3.0, 2.0),
    "proportion": dist.BetaProportion(0.3, 5.0),
    "student_t": dist.StudentT(3.0, 1.0, 2.0),
    "bernoulli": dist.Bernoulli(logits=0.3),
    "binomial": dist.Binomial(7, logits=0.3),
    "poisson": dist.Poisson(2.0),
    "by_mean": dist.NegativeBinomial2(3.0, 2.0),
    "by_probability": dist.NegativeBinomialProbs(3.0, 0.4),
    "above": dist.TruncatedNormal(1.0, 2.0, low=0.5),
    "between": dist.TruncatedCauchy(1.0, 2.0, low=0.5, high=4.0),
}


def families(y=None):
    draws = [sample(name, law) for name, law in FAMILIES.items()]
    with plate("twice", 2):
        sample("y", dist.Normal(draws[0], 1), obs=y)


def no_response(x):
    sample("y", dist.Normal(x, 1))


def penalised(x, y=None):
    factor("penalty", -(sample("a", dist.Normal()) ** 2))


def correlated(x, y=None):
    sample("a", dist.MultivariateNormal(jnp.zeros(2), jnp.eye(2)))


def chained(x, y=None, z=None):
    sample("z", dist.Normal(sample("y", dist.Normal(sample("a", dist.Normal())), obs=y)), obs=z)


def branching(x, y=None):
    sample("y", dist.Normal(1 if sample("a", dist.Normal()) > x else 0), obs=y)


def backwards_only(x, y=None):
    same = jax.custom_vjp(lambda a: a)
    same.defvjp(lambda a: (a, None), lambda _, slope: (slope,))
    sample("y", dist.Normal(same(sample("a", dist.Normal()))), obs=y)


def solved(x, y=None):
    import diffrax

    rate, options = sample("rate", dist.LogNormal()), {"adjoint": diffrax.ForwardMode()}
    term = diffrax.ODETerm(lambda t, level, _: -rate * level)
    path = diffrax.diffeqsolve(term, diffrax.Tsit5(), 0.0, x, 0.1, 1.0, throw=False, **options)
    sample("y", dist.Normal(path.ys[0], 0.1), obs=y)
