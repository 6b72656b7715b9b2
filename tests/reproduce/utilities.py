"""What the papers' designs are worth, by quadrature and dense linear algebra."""

import itertools

import numpy as np
from scipy.spatial.distance import cdist

from tests.oracles import fisher, pk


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
