"""Public data sets as they stand, told cohort by cohort over gRPC, against a long run of NUTS."""

import numpy as np
import pytest
from numpyro.diagnostics import effective_sample_size

from tests.oracles import cohorts

SHIFT, STRETCH = 0.15, 0.15
COHORTS, DRAWS = 3, 12_000
# NUTS mixes best with these centred, since every subject's readings determine them.
CENTRED = "CL", "V", "C50"


@pytest.mark.study
@pytest.mark.parametrize("name", cohorts.STUDIES)
def test_the_posterior_agrees_with_nuts(client, shared_data, tmp_path, name):
    study = cohorts.STUDIES[name]
    path, spec = shared_data(study.file), cohorts.spec_of(study)
    heading, *lines = path.read_text().splitlines()
    subjects = list(dict.fromkeys(line.split(",")[0] for line in lines))
    experiment = client.create(spec)
    for cohort in np.array_split(subjects, COHORTS):
        own = [line for line in lines if line.split(",")[0] in cohort]
        (part := tmp_path / "cohort.csv").write_text("\n".join([heading, *own]) + "\n")
        experiment.tell(part)
    posterior = experiment.posterior()
    assert posterior.diagnostics.reliable

    data = cohorts.arrays_of(cohorts.records_of(path))
    reference = cohorts.sampler(study, 500, DRAWS, CENTRED, target_accept_prob=0.85)(0, data)
    assert min(effective_sample_size(reference[n][None]) for n in spec["parameters"]) > 1500
    levels = {
        "population": {n: (posterior.parameters[n], reference[n]) for n in spec["parameters"]},
        "subjects": {
            f"{n} of {subject}": (summary, reference[n][:, index])
            for index, subject in enumerate(subjects)
            for n, summary in experiment.posterior(subject).parameters.items()
        },
    }
    for level, pairs in levels.items():
        shifts = {n: abs(ours.mean - d.mean()) / d.std() for n, (ours, d) in pairs.items()}
        stretches = {n: abs(ours.sd / d.std() - 1) for n, (ours, d) in pairs.items()}
        if level == "subjects":
            # An absorption rate with no early sample has so long a tail that neither sampler's sd
            # is good to 15%. The width of its central 95% is.
            stretches = {
                n: abs(
                    np.log(ours.q975 / ours.q025) / np.ptp(np.log(np.quantile(d, [0.025, 0.975])))
                    - 1
                )
                for n, (ours, d) in pairs.items()
            }
        print(
            f"\n{name}, {level}: {len(pairs)} means within {max(shifts.values()):.3f} sd,"
            f" spreads within {max(stretches.values()):.1%}"
        )
        assert not {n: shift for n, shift in shifts.items() if shift > SHIFT}
        assert not {n: stretch for n, stretch in stretches.items() if stretch > STRETCH}
