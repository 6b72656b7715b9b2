"""The example package, really installed beside a real server."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from nextpoint_client import InvalidInput, connect
from tests.servers import ServerProcess

EXAMPLE = Path(__file__).parents[2] / "examples" / "plugin"
TRUTH = {"acid_molar": 0.022, "pK1": 3.13, "pK2": 4.76, "pK3": 6.40}


def acidity(base):
    """The positive root of the quintic, from its companion matrix."""
    acid, sodium = TRUTH["acid_molar"] * 25 / (25 + base), 0.1 * base / (25 + base)
    forms = np.cumprod([1, *(10 ** -TRUTH[f"pK{i}"] for i in (1, 2, 3))])
    balance = np.polysub(
        np.polymul([1, sodium, -1e-14], forms), [*(acid * np.arange(4) * forms), 0]
    )
    return -np.log10(np.roots(balance).real.max())


def test_the_loop_survives_a_restart_and_a_package_that_goes_or_changes(tmp_path):
    source, site = shutil.copytree(EXAMPLE, tmp_path / "source"), tmp_path / "site"
    options = "--quiet", "--no-index", "--no-deps", "--no-build-isolation", "--target", site
    subprocess.run([sys.executable, "-m", "pip", "install", *options, source], check=True)
    path = os.pathsep.join(filter(None, [str(site), os.environ.get("PYTHONPATH")]))
    rng, module = np.random.default_rng(0), site / "nextpoint_titration.py"

    def server():
        return ServerProcess(tmp_path / "lab.db", environment={"PYTHONPATH": path})

    def measured(points):
        return [{**point, "pH": acidity(point["base"]) + rng.normal(0, 0.03)} for point in points]

    with server() as first, connect(first.address) as client:
        experiment = client.create(EXAMPLE / "titration.yaml")
        pending = experiment.step(measured(experiment.ask().points)).points
        learned, name = experiment.posterior(), experiment.id
        first.kill()

    began = "this experiment began with 'titration' of nextpoint-titration 1.0, but now"
    original, away = module.read_text(), site.rename(tmp_path / "away")
    site.mkdir()
    with server() as second, connect(second.address) as client:
        with pytest.raises(InvalidInput, match=f"{began} no installed package has"):
            client.get(name).ask()
        assert name in [each.id for each in client.list()]
        assert client.get(name).history()

        shutil.copytree(away, site, dirs_exist_ok=True)
        module.write_text(original.replace("1e-14 / h", "1.01e-14 / h"))
        with pytest.raises(InvalidInput, match=f"{began} .* computes something else"):
            client.get(name).tell(measured(pending))

    # Other code that computes the same is the same model.
    module.write_text(original.replace("excess_of_anions", "imbalance"))
    with server() as last, connect(last.address) as client:
        experiment = client.get(name)
        assert experiment.posterior() == learned
        assert experiment.pending() == pending
        while pending:
            pending = experiment.step(measured(pending)).points
        posterior = experiment.posterior()
        assert len(experiment.observations()) == 8
        for quantity, value in TRUTH.items():
            summary = posterior.parameters[quantity]
            assert abs(summary.mean - value) < 3.5 * summary.sd < 0.1 * value
        (predicted,) = experiment.predict([{"base": 7.5}])
        assert abs(predicted.mean - acidity(7.5)) < 3.5 * predicted.sd < 0.15
