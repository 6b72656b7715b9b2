"""What a posterior is worth, for the criteria that look only at its covariance."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np

from nextpoint.arrays import Floats
from nextpoint.criteria.situation import Situation
from nextpoint.posterior.foreseen.clouds import Clouds, spreads

_DRAWS_AT_ONCE = 4096

# From positions and parameters, each [parameters, draws], to [quantities, draws].
Quantities = Callable[[Floats, Floats], Floats]
# The utility of each posterior.
Statistic = Callable[[Clouds], Floats]


def statistic_of(
    quantities: Quantities, utility: Callable[[Floats], Floats], diagonal: bool = False
) -> Statistic:
    """`utility` takes the quantities' covariances, or their variances if `diagonal`."""

    def values(both: Floats) -> Floats:
        found = quantities(*both.reshape(*both.shape[:2], -1))
        return np.nan_to_num(found, posinf=0, neginf=0).reshape(-1, *both.shape[2:])

    @lru_cache(maxsize=2)
    def shared_values(content: bytes, size: int) -> Floats:
        return values(np.frombuffer(content).reshape(2, size, 1, -1))

    def statistic(clouds: Clouds) -> Floats:
        both = np.array([clouds.positions, clouds.theta])
        if both.shape[2] == 1:
            return utility(spreads(shared_values(both.tobytes(), both.shape[1]), clouds, diagonal))
        step, found = max(_DRAWS_AT_ONCE // both.shape[3], 1), []
        for part in (slice(start, start + step) for start in range(0, both.shape[2], step)):
            some = clouds._replace(weights=clouds.weights[part])
            found.append(utility(spreads(values(both[:, :, part]), some, diagonal)))
        return np.concatenate(found)

    return statistic


def targets_of(situation: Situation) -> Quantities:
    """The targets or else the parameters, combined as `design.weights` say."""
    aim = situation.aim

    def targets(positions: Floats, theta: Floats) -> Floats:
        values = situation.target_values(theta) if aim.targets else theta
        return values if aim.combinations is None else aim.combinations @ values

    return targets


def log_precisions(covariances: Floats) -> Floats:
    """Minus the log det. Variances that rounding has taken count as the least that it can show."""
    variances = np.maximum(np.diagonal(covariances, 0, -2, -1), 1e-300)
    correlations = covariances * variances[..., None] ** -0.5 * variances[..., None, :] ** -0.5
    sizes = np.maximum(np.linalg.eigvalsh(np.nan_to_num(correlations)), 1e-15)
    return -np.log(variances * sizes).sum(axis=-1)


def normal_gain(situation: Situation, quantities: Quantities) -> Statistic:
    """In nats, if the posteriors before and after were both normal."""
    half_log = statistic_of(quantities, lambda covariances: log_precisions(covariances) / 2)
    before = half_log(Clouds.of(situation.particles))
    return lambda clouds: half_log(clouds) - before
