"""Aiming at the centre of a dip beats measuring where the predictions vary most."""

import numpy as np
import pytest
from scipy import stats

from tests.oracles import resonance
from tests.studies.checks import FALSE_ALARM, sizes
from tests.studies.harness import column, example, run_to_end, spectrometer

STEPS = 200
GREATEST_RATIO = 0.9
FULL_SIZE = 500


def ratio_of_medians(ours, theirs, axis=-1):
    return np.median(ours, axis=axis) / np.median(theirs, axis=axis)


@pytest.mark.parametrize("count", sizes(quick=40, full=FULL_SIZE))
def test_the_centre_is_found_more_precisely_and_the_intervals_cover(client, report, count):
    rng = np.random.default_rng(0)
    truths, errors = resonance.draw_truths(count, rng), rng.standard_normal((count, STEPS))
    settings, counts, posteriors = [], [], []
    for seed, truth in enumerate(zip(*truths, strict=True)):
        experiment = client.create(example("resonance", seed, stop=None, budget=STEPS))
        rows = run_to_end(experiment, spectrometer(truth, errors[seed]))
        settings.append(column(rows, "x"))
        counts.append(column(rows, "counts"))
        posteriors.append(experiment.posterior().parameters)
    assert np.shape(settings) == errors.shape

    # Both sides are judged by the exact posterior, so overconfidence would gain nothing.
    ours = resonance.centre_sd(np.array(settings), np.array(counts))
    theirs = resonance.centre_sd_by_largest_variance(truths, errors)
    ratio = ratio_of_medians(ours, theirs)
    error = stats.bootstrap(
        (ours, theirs), ratio_of_medians, paired=True, method="percentile", rng=rng
    ).standard_error
    wins = int(np.sum(ours < theirs))
    report(
        f"resonance, {count} truths: median sd of the centre {np.median(ours):.5f} against"
        f" {np.median(theirs):.5f}, a ratio of {ratio:.3f} ± {error:.3f}; smaller in {wins}"
    )

    reported = np.array([posterior["centre"].sd for posterior in posteriors])
    honesty = reported / ours
    report(
        f"resonance: reported sd over exact sd has median {np.median(honesty):.3f},"
        f" range {honesty.min():.2f} to {honesty.max():.2f};"
        f" by the reported sds the ratio would be {ratio_of_medians(reported, theirs):.3f}"
    )
    covered = {
        name: sum(
            bool(posterior[name].q025 <= value <= posterior[name].q975)
            for posterior, value in zip(posteriors, values, strict=True)
        )
        for name, values in truths._asdict().items()
    }
    shares = ", ".join(f"{name} {hits / count:.1%}" for name, hits in covered.items())
    report(f"resonance: 95% intervals cover {shares}")

    assert ratio <= GREATEST_RATIO + (0 if count == FULL_SIZE else 2 * error)
    # The ratio of medians is noisy in a small sample; pairing gives this check its power.
    assert wins > count / 2
    assert np.median(honesty) == pytest.approx(1, abs=0.02)
    for name, hits in covered.items():
        assert stats.binomtest(hits, count, 0.95).pvalue > FALSE_ALARM / len(covered), name
