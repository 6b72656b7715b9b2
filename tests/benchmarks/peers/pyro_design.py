"""`pk-staged`, all at once, in Pyro: Adam on the prior contrastive bound (Foster et al. 2020)."""

import math

import numpy as np
import pyro
import torch
from pyro import distributions, poutine

from tests.oracles import pk

OUTCOMES = 64
# The bound cannot exceed log(CONTRASTS + 1), which must be well above the gain of 4.5 nats.
CONTRASTS = 512
FIRST_RATE, LAST_RATE = 0.2, 0.02


def model(times: torch.Tensor, shape: tuple[int, int]) -> None:
    prior = distributions.LogNormal(torch.tensor(pk.PRIOR_LOG_MEAN).float(), pk.PRIOR_LOG_SD)
    with pyro.plate_stack("draws", shape):
        parameters = pyro.sample("parameters", prior.to_event(1))
        level = pk.concentration(times, *parameters[..., None].unbind(-2), exp=torch.exp)
        noise = distributions.Normal(level, pk.STAGED_NOISE.variance(level).sqrt())
        pyro.sample("conc", noise.to_event(1))


def contrastive_bound(times: torch.Tensor, share_contrasts: bool) -> torch.Tensor:
    simulated = poutine.trace(model).get_trace(times, (OUTCOMES, 1)).nodes["conc"]
    shape = (1 if share_contrasts else OUTCOMES, CONTRASTS)
    contrasts = poutine.trace(poutine.condition(model, {"conc": simulated["value"]}))
    own = simulated["fn"].log_prob(simulated["value"])
    others = contrasts.get_trace(times, shape).nodes["conc"]["fn"].log_prob(simulated["value"])
    evidence = torch.cat([own, others], dim=1).logsumexp(1) - math.log(CONTRASTS + 1)
    return (own[:, 0] - evidence).mean()


def times_of(logits: torch.Tensor) -> torch.Tensor:
    """Shares out the time that the gaps leave over, so that every design is allowed."""
    tightest = pk.MIN_GAP * torch.arange(pk.BUDGET)
    return tightest + (pk.LAST_TIME - tightest[-1]) * logits.softmax(0).cumsum(0)[:-1]


def design(seed: int, steps: int, share_contrasts: bool) -> np.ndarray:
    """Starts from nearly even spacing.

    As published, each outcome has contrasts of its own. Sharing them is a shortcut that saves most
    of the model's evaluations.
    """
    pyro.set_rng_seed(seed)
    pyro.enable_validation(False)
    logits = (0.1 * torch.randn(pk.BUDGET + 1)).requires_grad_()
    adam = torch.optim.Adam([logits], lr=FIRST_RATE, maximize=True)
    schedule = torch.optim.lr_scheduler.ExponentialLR(adam, (LAST_RATE / FIRST_RATE) ** (1 / steps))
    for _ in range(steps):
        adam.zero_grad()
        contrastive_bound(times_of(logits), share_contrasts).backward()
        adam.step()
        schedule.step()
    return times_of(logits.detach().double()).numpy()
