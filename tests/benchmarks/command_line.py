"""A job as a whole process: start, import, compile or load, design, print."""

import csv
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.benchmarks.job import Command
from tests.benchmarks.timing import Result, Stopwatch, other_priors

REPEATS = 3


def time_command(command: Command) -> list[Result]:
    """With an empty cache of compiled programs, and with one filled under other prior numbers."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        _design(command, None, folder, folder / "filled", Stopwatch())
        results = []
        for state in ("empty", "filled"):
            stopwatch = Stopwatch()
            for repeat in range(REPEATS):
                cache = folder / (f"empty-{repeat}" if state == "empty" else state)
                points = _design(command, repeat, folder, cache, stopwatch)
            tool = f"`nextpoint design`, {state} cache"
            results.append(Result(tool, stopwatch.laps, command.score(points)))
        return results


def _design(
    command: Command, repeat: int | None, folder: Path, cache: Path, stopwatch: Stopwatch
) -> list[dict]:
    spec_path, data_path = folder / "spec.json", folder / "data.csv"
    spec_path.write_text(json.dumps(other_priors(command.spec, repeat)), encoding="utf-8")
    arguments = [sys.executable, "-m", "nextpoint", "design", spec_path, "--json", *command.options]
    if command.data:
        with data_path.open("w", newline="", encoding="utf-8") as file:
            writer = csv.DictWriter(file, list(command.data[0]))
            writer.writeheader()
            writer.writerows(command.data)
        arguments += ["--data", data_path]
    environment = os.environ | {"NEXTPOINT_CACHE": str(cache)}
    with stopwatch:
        output = subprocess.run(arguments, env=environment, capture_output=True, text=True)
    if output.returncode:
        raise RuntimeError(f"nextpoint design failed: {output.stderr}")
    return json.loads(output.stdout)["points"]
