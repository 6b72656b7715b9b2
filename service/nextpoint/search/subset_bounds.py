"""Upper bounds on the log det of every principal submatrix of one size.

Each bound is a plane: log det C[S, S] <= constant + sum(scores[S]) for every subset S of that size.
It touches a concave relaxation at `shares`, the fraction to which each site is chosen. A plane is
a dual solution, so it holds wherever it is taken; better shares only make it lower.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.linalg import blas, lapack

from nextpoint.arrays import Floats

_EPSILON = float(np.finfo(float).eps)
# Linx needs both of a site's columns to keep some weight, or its matrix may be singular.
_LEAST_SHARE = 1e-3


class Plane(NamedTuple):
    constant: float
    scores: Floats


Tangent = Callable[[Floats], Plane]


class Relaxation(NamedTuple):
    # From a matrix, a size, and [2, sites] numbers that it may keep for the node's children.
    tangent: Callable[[Floats, int, Floats], Tangent]
    # The step to climb it by, or None where the step can be fitted to the curvature.
    step: float | None
    # Branching on the site whose share is nearest to this gave the smallest trees.
    branch_at: float


def _no_bound(sites: int) -> Plane:
    return Plane(np.inf, np.zeros(sites))


def _factorization(matrix: Floats, size: int, memory: Floats) -> Tangent:
    """Nikolov's factorization bound, with the least eigenvalue taken out first, after Li.

    Write C = FF' + tI. For any G whose least eigenvalues are 1/b_1 ... 1/b_size, log det C[S, S] is
    at most the sum over S of f_i'G f_i, plus the sum of log b_k + t/b_k - 1. The best G has the
    eigenvectors of F' diag(shares) F, with its small eigenvalues levelled.
    """
    sites = len(matrix)
    rounding = sites * _EPSILON * float(matrix.trace())
    floor = float(np.linalg.eigvalsh(matrix)[0]) - rounding
    excess = matrix - floor * np.eye(sites)
    diagonal, places = excess.diagonal(), np.arange(size, 0, -1)

    def tangent(shares: Floats) -> Plane:
        support = shares.nonzero()[0]
        roots = np.sqrt(shares[support])
        rows = excess[support] * roots[:, None]
        values, vectors, failed = lapack.dsyevd(rows[:, support] * roots)
        if failed:
            return _no_bound(sites)
        lifted = values[::-1][:size] + floor
        tails = values.cumsum()[::-1][:size] / places + floor
        level = max(float(tails.min()), rounding)
        large = int(np.count_nonzero(lifted[:-1] > level))
        first = len(values) - large
        leading = values[first:] + floor
        shrink = (1 / level - 1 / leading) / values[first:]
        scores = diagonal / level - shrink @ (vectors[:, first:].T @ rows) ** 2
        constant = (np.log(leading) + floor / leading).sum() - size
        constant += (size - large) * (np.log(level) + floor / level)
        return Plane(float(constant) + rounding / level, scores)

    return tangent


def _complement(matrix: Floats, size: int, memory: Floats) -> Tangent:
    """The same for the sites left out: det C[S, S] is det C times their minor of the inverse."""
    sites = len(matrix)
    values, vectors = np.linalg.eigh(matrix)
    rounding = sites * _EPSILON * values[-1]
    if values[0] <= rounding:
        return lambda shares: _no_bound(sites)
    whole = float(np.log(values).sum() + rounding / values[0])
    left_out = _factorization((vectors / values) @ vectors.T, sites - size, memory)

    def tangent(shares: Floats) -> Plane:
        constant, scores = left_out(1 - shares)
        return Plane(whole + constant + float(scores.sum()), -scores)

    return tangent


def _linx(matrix: Floats, size: int, memory: Floats) -> Tangent:
    """Anstreicher's linx bound, with a scale of its own for each column of C and of the identity.

    The columns of C in S and those of the identity outside S have determinant det C[S, S].
    Hadamard's inequality bounds that by the product of their lengths in any metric W, over
    sqrt(det W). The best W is the inverse of the columns' weighted sum of squares, and each call
    moves the scales, which `memory` holds, towards that fixed point.
    """
    sites = len(matrix)
    if not memory.all():
        memory[0], memory[1] = max(np.linalg.eigvalsh(matrix)[-size], _EPSILON * matrix.max()), 1
        memory[0] **= -2

    def tangent(shares: Floats) -> Plane:
        shares = shares.clip(_LEAST_SHARE, 1 - _LEAST_SHARE)
        squares = blas.dsyrk(1.0, matrix.T * np.sqrt(shares * memory[0]), lower=1)
        squares.flat[:: sites + 1] += (1 - shares) * memory[1]
        factor, failed = lapack.dpotrf(squares, lower=1)
        if failed:
            return _no_bound(sites)
        # The inequality holds for whatever metric rounding leaves here.
        root, _ = lapack.dtrtri(factor, lower=1)
        columns = blas.dtrmm(1.0, root, matrix.T, lower=1)
        inside, outside = (np.einsum("ij,ij->j", each, each) for each in (columns, root))
        memory[0], memory[1] = 1 / inside, 1 / outside
        constant = 0.5 * np.log(outside).sum() - np.log(root.diagonal()).sum()
        return Plane(float(constant), 0.5 * np.log(inside / outside))

    return tangent


RELAXATIONS = {
    "factorization": Relaxation(_factorization, None, 0.9),
    "complement": Relaxation(_complement, None, 0.3),
    "linx": Relaxation(_linx, 1.0, 0.6),
}


def nearest_shares(wanted: Floats, size: int) -> Floats:
    """The nearest point with every share in [0, 1] and `size` in all."""
    # The total is piecewise linear in a common shift, and bends where a share meets an end.
    bends = np.concatenate([wanted, wanted - 1])
    order = (-bends).argsort()
    bends, slopes = bends[order], np.where(order < len(wanted), 1, -1).cumsum()
    totals = np.zeros(len(bends))
    (slopes[:-1] * (bends[:-1] - bends[1:])).cumsum(out=totals[1:])
    return (wanted - np.interp(size, totals, bends)).clip(0, 1)
