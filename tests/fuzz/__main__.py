"""Runs atheris on each target in turn. An input that breaks one is saved in the folder."""

import argparse
import importlib
import os
import re
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

TARGETS = ("expressions", "specs", "tables", "imports")


def fuzz(name, seconds, folder):
    """libFuzzer ends the process, so each target has its own."""
    import atheris

    with atheris.instrument_imports(include=["nextpoint", "nextpoint_client"]):
        from nextpoint_client.errors import Error

        target = importlib.import_module(f"tests.fuzz.{name}")
        # The seeds are all valid, and bring in what is imported late.
        for seed in target.SEEDS:
            target.attempt(seed)

    (corpus := folder / name).mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(target.SEEDS):
        (corpus / f"seed-{number}").write_bytes(seed)
    escaped = ("".join(f"\\x{byte:02x}" for byte in word.encode()) for word in target.WORDS)
    (words := folder / f"{name}.dict").write_text("".join(f'"{word}"\n' for word in escaped))

    def attempt(data):
        with suppress(Error):
            target.attempt(data)

    options = {
        "max_total_time": seconds,
        "timeout": 60,
        "rss_limit_mb": 2048,
        "max_len": 12_000,
        "dict": words,
        "artifact_prefix": folder / f"{name}-",
        "print_final_stats": 1,
    }
    atheris.Setup([name, str(corpus), *(f"-{k}={v}" for k, v in options.items())], attempt)
    atheris.Fuzz()


def survives(name, seconds, folder):
    command = ["-m", "tests.fuzz", name, "--seconds", str(seconds), "--folder", str(folder)]
    before = os.times().children_user
    with (path := folder / f"{name}.log").open("w") as log:
        status = subprocess.call([sys.executable, *command, "--child"], stdout=log, stderr=log)
    text = path.read_text(errors="replace")
    runs = re.search(r"number_of_executed_units: (\d+)", text)
    print(
        f"{name}: {'BROKE; see ' + str(path) if status else f'survived {seconds} s'}; "
        f"{int(runs[1]) if runs else 0:,} executions, "
        f"{os.times().children_user - before:.0f} CPU seconds",
        flush=True,
    )
    return not status


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("targets", nargs="*", default=TARGETS, help=", ".join(TARGETS))
    parser.add_argument("--seconds", type=int, default=600, help="for each target")
    parser.add_argument("--folder", type=Path, help="keeps the corpus from run to run")
    parser.add_argument("--child", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    folder = options.folder or Path(tempfile.mkdtemp(prefix="nextpoint-fuzz-"))
    folder.mkdir(parents=True, exist_ok=True)
    if options.child:
        fuzz(options.targets[0], options.seconds, folder)
    broken = [name for name in options.targets if not survives(name, options.seconds, folder)]
    sys.exit(bool(broken))


if __name__ == "__main__":
    main()
