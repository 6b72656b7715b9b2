"""The pH of a triprotic acid, such as citric acid, as strong base is added.

It is the root of a quintic, which no formula gives.
"""

import jax
import jax.numpy as jnp
import numpyro
import numpyro.distributions as dist


def titration(base, sample_ml=25.0, base_molar=0.1, pH=None):
    """One reading, after `base` millilitres have been added."""
    acid_molar = numpyro.sample("acid_molar", dist.LogNormal(jnp.log(0.02), 0.2))
    pk1 = numpyro.sample("pK1", dist.Normal(3.0, 0.4))
    gaps = numpyro.sample("gap", dist.LogNormal(jnp.log(1.6), 0.2).expand([2]))
    pk2 = numpyro.deterministic("pK2", pk1 + gaps[0])
    pk3 = numpyro.deterministic("pK3", pk2 + gaps[1])

    volume = sample_ml + base
    acid, sodium = acid_molar * sample_ml / volume, base_molar * base / volume
    k1, k2, k3 = 10**-pk1, 10**-pk2, 10**-pk3

    def excess_of_anions(level):
        h = jnp.exp(-jnp.log(10) * level)
        charges = k1 * (h * h + k2 * (2 * h + 3 * k3))
        forms = h**3 + k1 * (h * h + k2 * (h + k3))
        return acid * charges / forms + 1e-14 / h - h - sodium

    # custom_root differentiates the equation, and not the steps that solved it.
    level = jax.lax.custom_root(excess_of_anions, 7.0, _bisect, lambda slope, y: y / slope(1.0))
    numpyro.sample("pH", dist.Normal(level, 0.03), obs=pH)


def _bisect(rising, middle):
    def halve(_, state):
        level, step = state
        return level - jnp.sign(rising(level)) * step, step / 2

    return jax.lax.fori_loop(0, 36, halve, (middle, 4.0))[0]
