"""Regression trees that narrow a chart to the designs of highest utility."""

from collections.abc import Callable

import numpy as np
from sklearn.tree import DecisionTreeRegressor

from nextpoint.arrays import Floats, Mask
from nextpoint.search import estimates
from nextpoint.search.chart import Chart
from nextpoint.search.task import Task

_DESIGNS, _SHARE, _LEAF = 1024, 0.25, 4
# Steps that carry a design from one that the tree was fitted to, to anywhere in the region.
_STIRS = 8


def fitted_tree(chart: Chart, valued: Task, codes: Floats) -> Callable[[Floats], Floats]:
    """A piecewise constant estimate of the utility. It is fitted to the designs that there is time
    to value."""

    def features(codes: Floats) -> Floats:
        return chart.ordered(codes).reshape(len(codes), -1).astype(np.float32)

    utilities = estimates.values(valued, chart.designs(codes)[0])
    finite = np.isfinite(utilities)
    # A few nearly singular designs would otherwise take all the splits.
    least = np.quantile(utilities[finite], 0.1) if finite.any() else 0.0
    tree = DecisionTreeRegressor(min_samples_leaf=_LEAF, random_state=0)
    tree.fit(features(codes), np.where(finite, np.maximum(utilities, least), least))
    return lambda codes: tree.predict(features(codes), check_input=False)


class Narrowed(Chart):
    """The leaves whose estimates are in the top share."""

    def __init__(self, wider: Chart, valued: Task) -> None:
        super().__init__(wider.task, wider.shape)
        settings, self._wider = wider.task.settings, wider
        codes = wider.random(settings.tree_designs or _DESIGNS)
        self._tree = fitted_tree(wider, valued, codes)
        estimated = self._tree(codes)
        self._least = np.quantile(estimated, 1 - (settings.tree_share or _SHARE), method="lower")
        self._inside = codes[estimated >= self._least]

    def designs(self, codes: Floats) -> tuple[Floats, Mask]:
        designs, allowed = self._wider.designs(codes)
        return designs, allowed & (self._tree(codes) >= self._least)

    def random(self, count: int) -> Floats:
        codes = self._inside[self.task.rng.integers(len(self._inside), size=count)]
        for _ in range(_STIRS):
            if self.task.deadline.passed():
                break
            moved = self.moved(codes)
            codes = np.where(self.designs(moved)[1][:, None, None], moved, codes)
        return codes


def narrowed(chart: Chart) -> Chart:
    task = chart.task
    valued = estimates.cheaper(task) or task
    for _ in range(task.settings.trees):
        if task.deadline.passed():
            break
        chart = Narrowed(chart, valued)
    return chart
