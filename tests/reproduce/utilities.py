"""What the papers' designs are worth, by quadrature, exact sums and dense linear algebra."""

import itertools

import numpy as np
import scipy.special
import scipy.stats
from scipy.spatial.distance import cdist

from tests.oracles import fisher, pk

_RATES = fisher.lognormal(-0.005, 0.1, order=32)
COHORT = 50


def death_fisher(points, log=False):
    """For one count."""
    t = points[0, 0]
    information = COHORT * t**2 / np.expm1(_RATES.nodes * t)
    return float(_RATES.weights @ (np.log(information) if log else information))


def _death_joint(points):
    """[results, rates]: the probability of each rate together with each series of counts."""
    counts, joint, before = np.array([COHORT]), _RATES.weights[None], 0.0
    for t in np.sort(points[:, 0]):
        rows, alive = np.nonzero(np.arange(COHORT + 1) <= counts[:, None])
        survival = np.exp(-_RATES.nodes * (t - before))
        joint = joint[rows] * scipy.stats.binom.pmf(alive[:, None], counts[rows, None], survival)
        possible = joint.sum(axis=1) > 1e-14
        counts, joint, before = alive[possible], joint[possible], t
    return joint


def death_precision(points):
    joint = _death_joint(points)
    evidence = joint.sum(axis=1)
    means = joint @ _RATES.nodes / evidence
    variances = (joint * (_RATES.nodes - means[:, None]) ** 2).sum(axis=1) / evidence
    return float(evidence @ (1 / variances))


def death_information(points):
    joint = _death_joint(points)
    return float(scipy.special.rel_entr(joint, np.outer(joint.sum(axis=1), _RATES.weights)).sum())


def pk_information(points):
    """[nodes] weights, and the [nodes, 3, 3] Fisher information at each."""
    rules = [fisher.lognormal(mean, pk.PRIOR_LOG_SD) for mean in pk.PRIOR_LOG_MEAN]
    values = np.array(list(itertools.product(*(rule.nodes for rule in rules))))
    weights = np.prod(list(itertools.product(*(rule.weights for rule in rules))), axis=1)
    slopes = fisher.jacobian(pk.concentration, points[:, 0], values)
    return weights, slopes.mT @ slopes / pk.FISHER_NOISE.additive


def pk_trace(points, scales=(1, 1, 1)):
    return float((np.tensordot(*pk_information(points), 1).diagonal() / scales).sum())


def pk_adversarial(points):
    """The least trace over the adversary's matrices, in closed form."""
    return float(3 * max(np.linalg.det(np.tensordot(*pk_information(points), 1)), 0) ** (1 / 3))


def trend_log_det(sites):
    errors = 0.9 * np.exp(-cdist(sites, sites, "sqeuclidean") / 0.001) + 0.1 * np.eye(len(sites))
    return float(np.linalg.slogdet(sites.T @ np.linalg.solve(errors, sites)).logabsdet)
