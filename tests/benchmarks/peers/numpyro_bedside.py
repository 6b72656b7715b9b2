"""One bedside step by hand, with the sampler and the optimiser of `numpyro_stage`.

The model is the closed form, and the design lessens the simulated error in the log clearance.
"""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
from numpyro import distributions

from tests.benchmarks.peers.numpyro_stage import CONTRASTS, OUTCOMES, improve, refit
from tests.oracles import dosing

GAP, STEP, LAST_TIME = 1.0, 0.25, 96.0


def reading(times: jax.Array, log_parameters: jax.Array) -> distributions.Distribution:
    level = dosing.vancomycin(times, *jnp.exp(log_parameters).T[..., None], xp=jnp)
    return distributions.Normal(level, dosing.assay_sd(level)).to_event(1)


def model(times: jax.Array, readings: jax.Array) -> None:
    prior = distributions.Normal(dosing.LOG_MEAN, dosing.LOG_SD).to_event(1)
    numpyro.sample("DV", reading(times, numpyro.sample("log_parameters", prior)), obs=readings)


def accuracy(times: jax.Array, draws: jax.Array, key: jax.Array) -> jax.Array:
    choice_key, noise_key = jax.random.split(key)
    chosen = jax.random.choice(choice_key, draws, (OUTCOMES + CONTRASTS,))
    truths, others = chosen[:OUTCOMES], chosen[OUTCOMES:]
    simulated = reading(times, truths).rsample(noise_key)
    weights = jax.nn.softmax(reading(times, others).log_prob(simulated[:, None]), axis=1)
    return -jnp.mean((weights @ others[:, 0] - truths[:, 0]) ** 2)


@partial(jax.jit, static_argnums=0)
def _step(
    redesign: bool, seed: int, times: jax.Array, readings: jax.Array, plan: jax.Array
) -> tuple[jax.Array, jax.Array]:
    refit_key, design_key = jax.random.split(jax.random.key(seed))
    draws = refit(model, dosing.LOG_MEAN, refit_key, times, readings)
    if redesign:
        tightest = times[-1] + GAP * jnp.arange(1, len(plan) + 1)
        plan = improve(accuracy, design_key, draws, tightest, LAST_TIME, plan)
    return jnp.round(plan / STEP) * STEP, draws.mean(axis=0)


def next_plan(
    redesign: bool, seed: int, times: np.ndarray, readings: np.ndarray, plan: np.ndarray
) -> np.ndarray:
    """The times of all the remaining samples."""
    with jax.enable_x64(True):
        return np.asarray(jax.block_until_ready(_step(redesign, seed, times, readings, plan))[0])
