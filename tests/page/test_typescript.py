"""The TypeScript client as a user's project has it: compiled, installed and run by Node.js."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.conftest import give_up

ROOT = Path(__file__).resolve().parents[2]
PACKAGE = ROOT / "clients" / "typescript"
TSC = PACKAGE / "node_modules" / ".bin" / "tsc"


@pytest.fixture(scope="module")
def run(tmp_path_factory, page_server):
    if not (shutil.which("node") and TSC.exists()):
        give_up("this needs Node.js, and `npm ci` in clients/typescript")
    project = tmp_path_factory.mktemp("typescript")
    installed = project / "node_modules" / "nextpoint-client"
    subprocess.run([TSC, "-p", PACKAGE, "--outDir", installed / "dist"], check=True)
    shutil.copy(PACKAGE / "package.json", installed)

    def compile_and_run(name, source):
        (project / f"{name}.mts").write_text(
            re.sub(r"http://127\.0\.0\.1:\d+", page_server.page, source)
        )
        options = ["--strict", "--target", "es2022", "--module", "nodenext"]
        subprocess.run([TSC, *options, f"{name}.mts"], cwd=project, check=True)
        return subprocess.check_output(["node", f"{name}.mjs"], cwd=project, text=True, timeout=600)

    return compile_and_run


def test_the_manuals_loop_runs_as_printed(run, instrument):
    source = re.search(r"```ts\n(.*?)```", (ROOT / "docs/typescript.md").read_text(), re.DOTALL)[1]
    experiment_id, name, mean = run("loop", source).split()
    experiment = instrument.get(experiment_id)
    assert len(experiment.observations()) == 8
    assert experiment.ask().done
    summary = experiment.posterior().parameters[name]
    assert float(mean) == summary.mean
    assert summary.q025 < 0.25 < summary.q975


def test_values_refusals_retries_and_streams(run):
    assert run("checks", (PACKAGE / "test" / "checks.ts").read_text()) == "passed\n"
