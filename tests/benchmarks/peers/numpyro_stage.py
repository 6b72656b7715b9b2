"""One stage of `pk-staged` as an expert would write it by hand: NumPyro's NUTS, then Adam on a
contrastive bound, all in one compiled program for each stage.

Like the product it plans the whole remaining budget, from where its last plan left off.
"""

from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
from numpyro import distributions, infer

from tests.oracles import pk

WARMUP, DRAWS = 200, 512
STEPS, OUTCOMES, CONTRASTS = 100, 32, 64
FIRST_RATE, LAST_RATE = 0.2, 0.02


def reading(times: jax.Array, log_parameters: jax.Array) -> distributions.Distribution:
    parameters = jnp.moveaxis(jnp.exp(log_parameters), -1, 0)[..., None]
    level = pk.concentration(times, *parameters, exp=jnp.exp)
    return distributions.Normal(level, jnp.sqrt(pk.STAGED_NOISE.variance(level))).to_event(1)


def model(times: jax.Array, readings: jax.Array) -> None:
    prior = distributions.Normal(pk.PRIOR_LOG_MEAN, pk.PRIOR_LOG_SD).to_event(1)
    numpyro.sample("conc", reading(times, numpyro.sample("log_parameters", prior)), obs=readings)


def contrastive_bound(times: jax.Array, draws: jax.Array, key: jax.Array) -> jax.Array:
    """Up to a constant."""
    choice_key, noise_key = jax.random.split(key)
    chosen = draws[jax.random.randint(choice_key, (OUTCOMES + CONTRASTS,), 0, len(draws))]
    truths, contrasts = reading(times, chosen[:OUTCOMES]), reading(times, chosen[OUTCOMES:])
    simulated = truths.rsample(noise_key)
    own = truths.log_prob(simulated)
    others = jax.nn.logsumexp(contrasts.log_prob(simulated[:, None]), axis=1)
    return jnp.mean(own - jnp.logaddexp(own, others))


def refit(
    model: Callable, centre: np.ndarray, key: jax.Array, times: jax.Array, readings: jax.Array
) -> jax.Array:
    start = infer.init_to_value(values={"log_parameters": jnp.asarray(centre)})
    kernel = infer.NUTS(model, dense_mass=True, init_strategy=start)
    sampler = infer.MCMC(kernel, num_warmup=WARMUP, num_samples=DRAWS, progress_bar=False)
    sampler.run(key, times, readings)
    return sampler.get_samples()["log_parameters"]


def improve(
    utility: Callable,
    key: jax.Array,
    draws: jax.Array,
    tightest: jax.Array,
    last: float,
    plan: jax.Array,
) -> jax.Array:
    """A time is its `tightest` plus a slack; slacks that are sorted keep every gap."""

    def ascend(state, step_and_key):
        (slack, momentum, scale), (step, step_key) = state, step_and_key
        gradient = jax.grad(utility)(tightest + slack, draws, step_key)
        # Adam is written out, because the projection has to change the optimiser's own state.
        momentum, scale = 0.9 * momentum + 0.1 * gradient, 0.999 * scale + 0.001 * gradient**2
        direction = momentum / (1 - 0.9**step) / (jnp.sqrt(scale / (1 - 0.999**step)) + 1e-8)
        slack += FIRST_RATE * (LAST_RATE / FIRST_RATE) ** (step / STEPS) * direction
        return (jnp.sort(jnp.clip(slack, 0, last - tightest[-1])), momentum, scale), None

    start = (plan - tightest, jnp.zeros_like(plan), jnp.zeros_like(plan))
    steps = (jnp.arange(1.0, STEPS + 1), jax.random.split(key, STEPS))
    (slack, _, _), _ = jax.lax.scan(ascend, start, steps)
    return tightest + slack


@jax.jit
def _next_plan(seed: int, times: jax.Array, readings: jax.Array, plan: jax.Array) -> jax.Array:
    refit_key, design_key = jax.random.split(jax.random.key(seed))
    draws = refit(model, pk.PRIOR_LOG_MEAN, refit_key, times, readings)
    tightest = times[-1] + pk.MIN_GAP * jnp.arange(1, len(plan) + 1)
    return improve(contrastive_bound, design_key, draws, tightest, pk.LAST_TIME, plan)


def next_plan(seed: int, times: np.ndarray, readings: np.ndarray, plan: np.ndarray) -> np.ndarray:
    """The times of all the remaining samples."""
    with jax.enable_x64(True):
        return np.asarray(_next_plan(seed, times, readings, plan))
