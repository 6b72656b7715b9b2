"""Choosing stations from a network whose covariance matrix is given."""

import numpy as np


def network_spec(matrix: np.ndarray, **design: object) -> dict:
    return {
        "field": {"response": "z", "covariance": matrix.tolist(), "noise_sd": 0},
        "design": design,
    }


def subset_log_det(matrix: np.ndarray, sites: np.ndarray) -> float:
    rows = np.asarray(sites, int)
    sign, value = np.linalg.slogdet(matrix[np.ix_(rows, rows)])
    return float(value) if sign > 0 else -np.inf
