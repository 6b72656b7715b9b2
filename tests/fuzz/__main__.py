"""Runs atheris on each target in turn. An input that breaks one is saved in the folder."""

import argparse
import importlib
import os
import random
import re
import subprocess
import sys
import tempfile
import traceback
from pathlib import Path

TARGETS = ("expressions", "specs", "tables", "imports")
_TOKEN = re.compile(rb'"[^"]*"|[-+.\w]+')
_EDGES = [
    *("0", "-1", "0.5", "1e308", "-1e308", "1e999", "1e-320", "1e18", "4294967295", "NaN"),
    *("null", "true", "[]", "{}", '""'),
]
_FAULT = "A fault, from the input"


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

    broken_at = set()

    def attempt(data):
        """Carries on after a fault, so that one run finds them all."""
        try:
            target.attempt(data)
        except Error:
            pass
        except Exception as fault:
            if (place := traceback.format_tb(fault.__traceback__)[-1]) not in broken_at:
                broken_at.add(place)
                (path := folder / f"{name}-fault-{len(broken_at)}").write_bytes(data)
                print(f"{_FAULT} {path}", traceback.format_exc(), sep="\n", flush=True)

    def mutate(data, most, seed):
        """Half the time it swaps a whole token, which keeps the syntax and so reaches further."""
        rng, tokens = random.Random(seed), [*_TOKEN.finditer(data)]
        if not tokens or rng.random() < 0.5:
            return atheris.Mutate(data, most)
        old = rng.choice(tokens)
        words = rng.choice([_EDGES, target.WORDS, None])
        new = rng.choice(words).encode() if words else rng.choice(tokens)[0]
        return (data[: old.start()] + new + data[old.end() :])[:most]

    options = {
        "max_total_time": seconds,
        "timeout": 120,
        "rss_limit_mb": 2048,
        "max_len": 12_000,
        "dict": words,
        "artifact_prefix": folder / f"{name}-",
        "print_final_stats": 1,
    }
    atheris.Setup(
        [name, str(corpus), *(f"-{k}={v}" for k, v in options.items())],
        attempt,
        custom_mutator=mutate,
    )
    atheris.Fuzz()


def survives(name, seconds, folder):
    command = ["-m", "tests.fuzz", name, "--seconds", str(seconds), "--folder", str(folder)]
    before = os.times().children_user
    with (path := folder / f"{name}.log").open("w") as log:
        status = subprocess.call([sys.executable, *command, "--child"], stdout=log, stderr=log)
    text = path.read_text(errors="replace")
    status = status or _FAULT in text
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
