import json
import os
import re
import subprocess
import sys

import pytest

LINE = """
name: "[bold]line\\e[31m"
inputs:
  x: {min: 0, max: 1.23456789, unit: m}
covariates: {noise: 2}
parameters:
  theta: normal(0, 1)
responses:
  y: normal(theta * x, noise)
design: {budget: 4}
"""


class CommandLine:
    """Runs `nextpoint` as a process, in a folder of its own that holds `line.yaml`."""

    def __init__(self, folder):
        self.folder = folder
        self.environment = os.environ | {"COLUMNS": "30"}

    def run(self, *arguments):
        return subprocess.run(
            [sys.executable, "-m", "nextpoint", *arguments],
            cwd=self.folder,
            env=self.environment,
            capture_output=True,
            text=True,
            timeout=600,
        )

    def text(self, *arguments):
        result = self.run(*arguments)
        assert result.returncode == 0, result.stderr
        return result.stdout

    def json(self, *arguments):
        return json.loads(self.text(*arguments, "--json"), parse_constant=pytest.fail)

    def refusal(self, *arguments):
        result = self.run(*arguments)
        assert (result.returncode, result.stdout) == (1, "")
        # A slow start may print its progress first.
        (message,) = re.sub(r"(?m)^[\w ]+: \d+%\n", "", result.stderr).splitlines()
        assert "nextpoint failed" not in message
        return message


@pytest.fixture
def cli(tmp_path):
    (tmp_path / "line.yaml").write_text(LINE)
    return CommandLine(tmp_path)
