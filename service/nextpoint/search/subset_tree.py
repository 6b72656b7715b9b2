"""Finds the allowed subset with the greatest weighted sum of log dets, and proves it the best."""

import heapq
import itertools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.linalg import blas, lapack

from nextpoint.arrays import Floats, Indices, Mask, quietly
from nextpoint.search.subset_bounds import RELAXATIONS, Plane, Relaxation, nearest_shares
from nextpoint.search.subset_rules import Rules

# A proof means that no subset is better by more than this. Symmetric layouts have many exact ties.
TOLERANCE = 1e-7
# A site with less than this share of its variance left is determined by those already chosen.
_DEPENDENT = 1e-14
# Past this many sites in waiting nodes (some 200 MB) the search goes depth first, and adds no more.
_MOST_WAITING = 4_000_000


class _Effort(NamedTuple):
    steps: int
    # Climbing ends once it could take no more than this share off the excess over the best found.
    precision: float


_AT_ROOT, _AT_NODE = _Effort(40, 0.05), _Effort(8, 1.0)


class Proof(NamedTuple):
    sites: Indices
    value: float
    # No allowed subset is worth more. It equals `value` once that is proved the best.
    bound: float
    nodes: int


class _Node(NamedTuple):
    bound: float
    chosen: Indices
    free: Indices
    # Where its parent's relaxation ended: [free], and [draws, 2, free].
    shares: Floats
    memory: Floats


@quietly
def best_subset(
    matrices: Floats, weights: Floats, rules: Rules, start: Indices, stop: Callable[[float], bool]
) -> Proof:
    """`matrices` is [draws, sites, sites], and `start` is an allowed subset.

    `stop` is asked between steps, with the work so far: about microseconds, but counted, not timed.
    """
    tree, sites = _Tree(matrices, weights, rules, start, stop), np.arange(matrices.shape[1])
    shares = np.full(len(sites), rules.size / len(sites))
    # Hadamard's inequality, so that even a search that is stopped at once has a bound.
    alone = weights @ np.log(matrices.diagonal(axis1=1, axis2=2).clip(0))
    bound = float(np.sort(alone)[-rules.size :].sum())
    stack = [_Node(bound, sites[:0], sites, shares, np.zeros((len(weights), 2, len(sites))))]
    # Diving from the node of greatest bound both finds designs and closes the gap.
    heap: list[tuple[float, int, _Node]] = []
    order, nodes = itertools.count(), 0
    while (stack or heap) and not stop(tree.work):
        node = stack.pop() if stack else heapq.heappop(heap)[2]
        if node.bound <= tree.bar:
            continue
        nodes += 1
        stack += tree.children(node)
        if len(stack) > 1 and len(heap) * (len(sites) * len(weights) + 20) < _MOST_WAITING:
            heapq.heappush(heap, (-stack[-2].bound, next(order), stack.pop(-2)))
    bound = max((node.bound for node in stack + [entry[2] for entry in heap]), default=-np.inf)
    return Proof(tree.best, tree.value, bound if bound > tree.bar else tree.value, nodes)


class _Tree:
    def __init__(
        self,
        matrices: Floats,
        weights: Floats,
        rules: Rules,
        start: Indices,
        stop: Callable[[float], bool],
    ) -> None:
        self._matrices, self._weights, self._rules, self._stop = matrices, weights, rules, stop
        self._least_variances = _DEPENDENT * matrices.diagonal(axis1=1, axis2=2)
        self._relaxation: Relaxation | None = None
        self.best, self.value, self.work = start, self._given(start, start[:0])[0], 0.0

    @property
    def bar(self) -> float:
        """What a subset must beat to be worth finding."""
        return self.value + TOLERANCE

    def children(self, node: _Node) -> list[_Node]:
        """What is left to search of a node. The last is the more promising."""
        chosen, wanted = node.chosen, self._rules.size - len(node.chosen)
        self.work += 60 * len(self._weights)
        if (usable := self._rules.still_open(chosen, node.free)) is None:
            return []
        if not wanted:
            self._offer(chosen)
            return []
        node = _narrowed(node, usable)
        base, matrices = self._given(chosen, node.free)
        variances = matrices.diagonal(axis1=1, axis2=2)
        if (dependent := (variances <= self._least_variances[:, node.free]).sum(axis=0)).any():
            return [_narrowed(node, dependent == 0)]
        if wanted == len(node.free):
            self._offer(np.concatenate([chosen, node.free]))
            return []
        if wanted == 1:
            values = base + self._weights @ np.log(variances)
            for place in (-values).argsort():
                if values[place] <= self.bar:
                    break
                self._offer(np.append(chosen, node.free[place]))
            return []
        if self._relaxation is None:
            node, plane, self._relaxation = self._try_relaxations(node, base, matrices)
        else:
            node, plane = self._climb(self._relaxation, node, base, matrices, _AT_NODE)
        return self._split(node, plane, self._relaxation.branch_at) if node.bound > self.bar else []

    def _given(self, chosen: Indices, free: Indices) -> tuple[float, Floats]:
        """What the chosen sites are worth, and the covariances of the free ones given them."""
        value, matrices = 0.0, self._matrices.take(free, 1).take(free, 2)
        if not len(chosen):
            return value, matrices
        for weight, whole, matrix in zip(self._weights, self._matrices, matrices, strict=True):
            rows = whole[chosen]
            factor, failed = lapack.dpotrf(rows[:, chosen], lower=1)
            if failed:
                return -np.inf, 0 * matrices
            value += 2 * weight * np.log(factor.diagonal()).sum()
            if len(free):
                explained = blas.dtrsm(1.0, factor, rows[:, free], lower=1)
                matrix -= explained.T @ explained
        return value, matrices

    def _offer(self, sites: Indices) -> None:
        value = self._given(sites, sites[:0])[0]
        if value > self.bar and (arranged := self._rules.arranged(sites)) is not None:
            self.best, self.value = arranged, value

    def _try_relaxations(
        self, node: _Node, base: float, matrices: Floats
    ) -> tuple[_Node, Plane, Relaxation]:
        """The relaxation that is lowest at the root serves the whole tree."""
        trials = []
        for relaxation in RELAXATIONS.values():
            trial, plane = self._climb(relaxation, node, base, matrices, _AT_ROOT)
            trials.append((trial, plane, relaxation))
            if trial.bound <= self.bar or self._stop(self.work):
                break
        return min(trials, key=lambda trial: trial[0].bound)

    def _climb(
        self, relaxation: Relaxation, node: _Node, base: float, matrices: Floats, effort: _Effort
    ) -> tuple[_Node, Plane]:
        """Projected gradient ascent on the shares. Gives the lowest plane that it met."""
        wanted, memory = self._rules.size - len(node.chosen), node.memory.copy()
        tangents = [
            relaxation.tangent(matrix, wanted, kept)
            for matrix, kept in zip(matrices, memory, strict=True)
        ]
        shares, step = nearest_shares(node.shares, wanted), relaxation.step or 1.0
        least, lowest = np.inf, Plane(np.inf, np.zeros(len(shares)))
        earlier: tuple[Floats, Floats] | None = None
        for _ in range(effort.steps):
            self.work += len(tangents) * (40 + len(shares) ** 2 / 20 + len(shares) ** 3 / 10_000)
            constant, scores = base, np.zeros_like(shares)
            for weight, tangent in zip(self._weights, tangents, strict=True):
                plane = tangent(shares)
                constant += weight * plane.constant
                scores += weight * plane.scores
            constant, scores = plane = self._rules.priced(
                Plane(constant, scores), node.chosen, node.free
            )
            if (bound := constant + np.sort(scores)[-wanted:].sum()) < least:
                least, lowest = bound, plane
            if not self.bar < bound < np.inf or self._stop(self.work):
                break
            # The relaxation reaches about this high, so no plane will be lower.
            height = constant + scores @ shares
            if bound - height < effort.precision * (height - self.bar):
                break
            if earlier and relaxation.step is None:
                step = _fitted_step(shares, scores, *earlier) or step
            earlier, shares = (shares, scores), nearest_shares(shares + step * scores, wanted)
        return _Node(min(node.bound, least), node.chosen, node.free, shares, memory), lowest

    def _split(self, node: _Node, plane: Plane, branch_at: float) -> list[_Node]:
        """Settles each site that the plane decides, and branches on one of the others."""
        chosen, free, scores = node.chosen, node.free, plane.scores
        if (filling := self._rules.best_filling(chosen, free, scores)) is None:
            return []
        self._offer(filling)
        if self._rules.reaches is not None:
            reachable = plane.constant + scores[np.isin(free, filling)].sum()
            node = node._replace(bound=min(node.bound, reachable))
        wanted, ranked = self._rules.size - len(chosen), np.sort(scores)
        bound = plane.constant + ranked[-wanted:].sum()
        with_it = np.minimum(bound + np.minimum(scores - ranked[-wanted], 0), node.bound)
        without = np.minimum(bound + np.minimum(ranked[-wanted - 1] - scores, 0), node.bound)
        needed = without <= self.bar
        undecided = ~needed & (with_it > self.bar)
        node = node._replace(chosen=np.concatenate([chosen, free[needed]]))
        if not undecided.any():
            return [_narrowed(node, undecided)]
        place = int(np.where(undecided, np.abs(node.shares - branch_at), np.inf).argmin())
        # Copies are interchangeable, so a design without this one need not use another.
        rest = undecided & ~self._rules.copies(free[place], free)
        undecided[place] = False
        joined = node._replace(bound=with_it[place], chosen=np.append(node.chosen, free[place]))
        return [_narrowed(node._replace(bound=without[place]), rest), _narrowed(joined, undecided)]


def _narrowed(node: _Node, kept: Mask) -> _Node:
    return _Node(
        node.bound, node.chosen, node.free[kept], node.shares[kept], node.memory[..., kept]
    )


def _fitted_step(shares: Floats, scores: Floats, old_shares: Floats, old_scores: Floats) -> float:
    """Barzilai and Borwein's step, over the shares that moved; zero if they tell nothing."""
    move = shares - old_shares
    moved = move.nonzero()[0]
    fall = (old_scores - scores)[moved]
    curvature = move[moved] @ fall
    if curvature < 1e-14:
        return 0.0
    return min(curvature / (fall @ fall - fall.sum() ** 2 / len(moved)), 30.0)
