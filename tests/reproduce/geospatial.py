"""Harbisher 5.2: 100 sites for the slopes of a plane under correlated noise."""

import numpy as np

from tests.benchmarks.tables import print_table
from tests.oracles.placement import fisher_trace, grid
from tests.reproduce.running import Case, spec_of
from tests.reproduce.utilities import trend_log_det

TRACE = Case("geospatial, trace", spec_of("trend"), fisher_trace)
LOG_DET = Case(
    "geospatial, log det", spec_of("trend", criterion="fisher_log_det"), trend_log_det, 2
)
CASES = [TRACE, LOG_DET]


def compare():
    print("## Geospatial model: one start each")
    rows = [
        ["Criterion", "10 × 10 grid", "SGD", "ACE, phase 1", "SGD's sites beyond 0.4 on an axis"]
    ]
    for case in CASES:
        sgd = case.run("sgd", restarts=1, iterations=2000)
        ace = case.run("ace", restarts=1)
        outer = (np.abs(sgd.points).max(axis=1) > 0.4).sum()
        cells = [f"{run.utility:.3f} in {run.seconds:.2g} s" for run in (sgd, ace)]
        rows.append([case.name, f"{case.utility(grid(10) - 0.5):.3f}", *cells, str(outer)])
    print_table(rows)
