"""Scored under the exact kernel, the server's layouts meet the benchmarks' quality targets."""

import pytest

from tests.benchmarks.placement import PLACEMENTS
from tests.benchmarks.timing import Stopwatch
from tests.studies.checks import sizes


@pytest.mark.parametrize("seeds", sizes(quick=1, full=20))
@pytest.mark.parametrize("job", PLACEMENTS, ids=lambda job: job.name)
def test_layouts_are_as_good_as_promised(client, report, job, seeds):
    result = job(seeds).ours(client, Stopwatch())
    report(f"{job.name}, {seeds} seeds: {result.quality}")
    assert result.good_enough, result.quality
