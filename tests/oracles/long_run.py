"""Reference posteriors from long runs of NumPyro's NUTS on hand-written models."""

import functools
from collections.abc import Callable, Mapping, Sequence

import jax
import numpy as np
from numpyro import diagnostics, infer
from scipy import optimize, special, stats

from tests.oracles.marginal import Marginal

_CHAINS = 4
_WORST_R_HAT = 1.01


def long_run(
    model: Callable[..., None],
    data: tuple,
    start: Mapping[str, float],
    draws: int,
    other_modes: Sequence[Mapping[str, float]] = (),
) -> dict[str, Marginal]:
    """The marginals of `model(*data)`, from several chains of `draws` each.

    Chains do not cross between modes, so each of `other_modes` gets its own, weighted by its mass.
    Raises where the chains disagree: a reference that has not converged judges nothing.
    """
    with jax.enable_x64(True):
        runs = [
            jax.device_get(_sample_chains(model, draws, dict(each), data))
            for each in (start, *other_modes)
        ]
        masses = [_log_mass(model, data, run) for run in runs] if other_modes else [0.0]
    weights = np.repeat(special.softmax(masses), _CHAINS * draws)
    return {
        name: Marginal(
            np.concatenate([run[name].ravel() for run in runs]),
            weights,
            _effective_draws(name, runs[0][name]),
        )
        for name in start
    }


def _effective_draws(name: str, values: np.ndarray) -> float:
    # Ranks keep both diagnostics meaningful under heavy tails.
    ranks = values.ravel().argsort().argsort().reshape(values.shape).astype(float)
    r_hat = diagnostics.split_gelman_rubin(ranks)
    if not r_hat < _WORST_R_HAT:
        raise RuntimeError(f"The reference run did not converge: R-hat {r_hat} for {name}.")
    # NUTS's draws are often antithetic in the bulk, which does not help in the tails.
    tails = (np.abs(ranks / ranks.size - 0.5) > 0.475).astype(float)
    return float(min(map(diagnostics.effective_sample_size, (ranks, tails))))


def _log_mass(model: Callable[..., None], data: tuple, run: Mapping[str, np.ndarray]) -> float:
    """Of the mode that the chains stayed in, up to a constant, by Meng and Wong's bridge."""
    values = np.array([chains.ravel() for chains in run.values()])
    mean, root = values.mean(axis=1)[:, None], np.linalg.cholesky(np.cov(values))
    standard = stats.multivariate_t(np.zeros(len(values)), df=4, seed=0)

    def log_ratios(white: np.ndarray) -> np.ndarray:
        points = dict(zip(run, mean + root @ white, strict=True))
        heights = jax.vmap(lambda point: infer.util.log_density(model, data, {}, point)[0])(points)
        return np.nan_to_num(heights, nan=-np.inf) - standard.logpdf(white.T)

    sampled = log_ratios(np.linalg.solve(root, values - mean))
    proposed = log_ratios(standard.rvs(len(sampled)).T)

    def imbalance(log_mass: float) -> float:
        return special.expit(proposed - log_mass).sum() - special.expit(log_mass - sampled).sum()

    centre = np.median(sampled)
    return optimize.brentq(imbalance, centre - 50, centre + 50) + np.log(np.diag(root)).sum()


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
