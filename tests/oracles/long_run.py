"""Reference posteriors from long runs of NumPyro's NUTS on hand-written models."""

import functools
from collections.abc import Callable, Mapping

import jax
import numpy as np
from numpyro import diagnostics, infer

from tests.oracles.marginal import Marginal

_CHAINS = 4
_WORST_R_HAT = 1.01


def long_run(
    model: Callable[..., None], data: tuple, start: Mapping[str, float], draws: int
) -> dict[str, Marginal]:
    """The marginals of `model(*data)`, from several chains of `draws` each.

    Raises where the chains disagree: a reference that has not converged judges nothing.
    """
    with jax.enable_x64(True):
        chains = jax.device_get(_sample_chains(model, draws, dict(start), data))
    marginals = {}
    for name in start:
        values = chains[name]
        # Ranks keep both diagnostics meaningful under heavy tails.
        ranks = values.ravel().argsort().argsort().reshape(values.shape).astype(float)
        r_hat = diagnostics.split_gelman_rubin(ranks)
        if not r_hat < _WORST_R_HAT:
            raise RuntimeError(f"The reference run did not converge: R-hat {r_hat} for {name}.")
        # NUTS's draws are often antithetic in the bulk, which does not help in the tails.
        tails = (np.abs(ranks / ranks.size - 0.5) > 0.475).astype(float)
        effective = min(map(diagnostics.effective_sample_size, (ranks, tails)))
        marginals[name] = Marginal(values.ravel(), np.ones(values.size), float(effective))
    return marginals


# One compilation then serves every data set of a model.
@functools.partial(jax.jit, static_argnums=(0, 1))
def _sample_chains(model: Callable[..., None], draws: int, start: dict, data: tuple) -> dict:
    def sample_chain(key: jax.Array) -> dict:
        kernel = infer.NUTS(
            model,
            dense_mass=True,
            target_accept_prob=0.95,
            init_strategy=infer.init_to_value(values=start),
        )
        sampler = infer.MCMC(kernel, num_warmup=2000, num_samples=draws, progress_bar=False)
        sampler.run(key, *data)
        return sampler.get_samples()

    return jax.lax.map(sample_chain, jax.random.split(jax.random.key(0), _CHAINS))
