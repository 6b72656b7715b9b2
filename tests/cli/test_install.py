"""The product works when it is installed, away from the checkout. These download dependencies."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.manual.reader import SERVE, environment, run_script

pytestmark = pytest.mark.study

ROOT = Path(__file__).parents[2]


def run(folder, *command):
    variables = {key: value for key, value in os.environ.items() if key != "PYTHONPATH"}
    variables["NEXTPOINT_CACHE"] = str(folder / "cache")
    result = subprocess.run(
        command, cwd=folder, env=variables, capture_output=True, text=True, timeout=900
    )
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def install(folder, requirement):
    """The `bin` folder of a new environment that holds the requirement and nothing else."""
    run(folder, sys.executable, "-m", "venv", "environment")
    programs = folder / "environment" / "bin"
    run(folder, programs / "pip", "install", "-c", ROOT / "constraints.txt", requirement)
    return programs


def check_demo(folder, programs):
    output = run(folder, programs / "nextpoint", "demo")
    assert "Stage 5" in output
    assert "truth" in output
    script = f"{SERVE}curl -sSf ${{page}}js/page/main.js -o main.js; curl -sSf $page"
    variables = environment(folder) | {"PATH": f"{programs}:{os.environ['PATH']}", "PYTHONPATH": ""}
    assert "js/page/main.js" in run_script(script, folder, variables)


def test_a_wheel(tmp_path):
    run(tmp_path, sys.executable, "-m", "build", "--outdir", "dist", ROOT)
    (wheel,) = (tmp_path / "dist").glob("*.whl")
    check_demo(tmp_path, install(tmp_path, wheel))


def test_a_git_url(tmp_path):
    check_demo(tmp_path, install(tmp_path, f"git+{ROOT.as_uri()}"))


def test_the_client_alone(tmp_path, server_address):
    programs = install(tmp_path, ROOT / "clients" / "python")
    example = ROOT / "service" / "nextpoint" / "examples" / "pk-staged.yaml"
    program = f"""
from importlib.util import find_spec
from nextpoint_client import connect

assert not any(map(find_spec, ["nextpoint", "jax", "numpy", "sqlalchemy"]))
with connect("{server_address}") as client:
    print(client.create({str(example)!r}).run(lambda point: 10).done)
"""
    assert run(tmp_path, programs / "python", "-c", program) == "True\n"
