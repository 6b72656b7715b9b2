"""Prints what many readings cost: `python -m tests.field.model_scale [CASE ...]`."""

import resource
import sys
import time

import numpy as np

from nextpoint.engine.compiling import configure
from nextpoint.engine.field_summary import diagnose
from nextpoint.posterior.field.predict import predict
from tests.field.model_cases import make_field, told, waves

KNOWN = {"length": 0.2, "sd": 1, "noise_sd": 0.1}
SMOOTH = {"kernel": "squared_exponential"}
CASES = {
    "fixed": (SMOOTH | KNOWN | {"rank": 256}, (10_000, 100_000)),
    "smooth": (SMOOTH | KNOWN, (2000, 100_000)),
    "learned": (SMOOTH, (40, 155, 1000, 100_000)),
    "matern52": ({"kernel": "matern52"} | KNOWN, (2000, 100_000)),
    "matern12": ({"kernel": "matern12"} | KNOWN, (12_000, 20_000)),
}


def run(name, keys, count):
    rng, field = np.random.default_rng(0), make_field(keys)
    points = rng.random((count + 2000, 2))
    truth = waves(keys["kernel"], points, 0.2, rng)
    values = truth[:count] + 0.1 * rng.standard_normal(count)
    started = time.process_time()
    belief = told(field, points[:count], values)
    seconds = time.process_time() - started
    found, diagnostics = predict(belief, points[count:]), diagnose(belief, range(count))
    inside = np.mean((found.q025 < truth[count:]) & (truth[count:] < found.q975))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    print(
        f"{name}, {count:,} readings: {seconds:.2f} s, {diagnostics.basis} {diagnostics.rank}, "
        f"reliable {diagnostics.reliable}, error {np.std(found.mean - truth[count:]):.4f}, "
        f"{inside:.1%} inside; peak {peak:.2f} GB",
        flush=True,
    )


if __name__ == "__main__":
    configure()
    for name in sys.argv[1:] or CASES:
        for count in CASES[name][1]:
            run(name, CASES[name][0], count)
