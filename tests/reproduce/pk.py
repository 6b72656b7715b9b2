"""Harbisher chapter 6: 15 sampling times after an oral dose."""

from functools import partial

import numpy as np

from tests.benchmarks.tables import print_table
from tests.oracles.pk import NAMES, expected_log_det
from tests.reproduce.running import Case, clusters, spec_of, spread
from tests.reproduce.utilities import pk_adversarial, pk_trace

_SCALES = (5e5, 3e3, 70)
_FIXED = {"scales": dict(zip(NAMES, _SCALES, strict=True))}
TRACE = Case("PK, trace", spec_of("pk-fisher", criterion="fisher_trace"), pk_trace)
SCALED = Case(
    "PK, scaled trace",
    spec_of("pk-fisher", criterion="fisher_scaled", criterion_settings=_FIXED),
    partial(pk_trace, scales=_SCALES),
)
LOG_DET = Case("PK, log det", spec_of("pk-fisher"), lambda p: expected_log_det(p[:, 0]), 3)
ADVERSARIAL = Case(
    "PK, adversarial", spec_of("pk-fisher", criterion="fisher_adversarial"), pk_adversarial
)
CASES = [SCALED, LOG_DET, ADVERSARIAL]

# The runs, and the settings. Müller's steps have the thesis's variances, in a range of 24 h.
_METHODS = {
    "SGD": (20, "sgd", {}),
    "ACE": (3, "ace", {}),
    "Müller, M = 1": (5, "muller", {"power": 1, "proposal_sd": 0.01**0.5 / 24, "iterations": 1000}),
    "Müller, M = 2": (5, "muller", {"power": 2, "proposal_sd": 2e-4**0.5 / 24, "iterations": 500}),
}


def compare():
    for case in (SCALED, LOG_DET):
        print(f"## {case.name}: median and range over single starts")
        even = case.utility(np.linspace(0, 24, 15)[:, None])
        rows = [
            ["Search", "Runs", "Alone", "With point exchange", "Seconds"],
            ["Even", "", f"{even:.3f}", "", ""],
        ]
        for name, (count, search, settings) in _METHODS.items():
            alone, finished = (
                [
                    case.run(search, seed, restarts=1, exchanges=rounds, **settings)
                    for seed in range(count)
                ]
                for rounds in (0, 100)
            )
            cells = [spread([run.utility for run in runs]) for runs in (alone, finished)]
            rows.append([name, str(count), *cells, f"{np.median([r.seconds for r in alone]):.2g}"])
            if search == "sgd":
                print(
                    f"\nSGD alone, first runs: {'; '.join(clusters(r.points) for r in alone[:3])}"
                )
        print_table(rows)
    print("## PK: the design under each criterion")
    adaptive = Case(
        "PK, adaptive scales", spec_of("pk-fisher", criterion="fisher_scaled"), pk_trace
    )
    information = Case("PK, information", spec_of("pk-fisher", criterion="information"), pk_trace)
    rows = [["Criterion", "SGD alone", "auto"]]
    for case in (TRACE, SCALED, adaptive, ADVERSARIAL, LOG_DET, information):
        runs = case.run("sgd", restarts=1, exchanges=0), case.run()
        rows.append([case.name, *(clusters(run.points) for run in runs)])
    print_table(rows)
