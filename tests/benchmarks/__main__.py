"""Times nextpoint beside its peers, in one run. Independent oracles score every design."""

import argparse
import compileall
import os
import platform
import tempfile
from pathlib import Path

import nextpoint
import nextpoint_client
from tests.benchmarks import copies
from tests.benchmarks.bedside import Bedside
from tests.benchmarks.cohort_update import CohortUpdate
from tests.benchmarks.command_line import time_command
from tests.benchmarks.growth import long_run, tenfold
from tests.benchmarks.job import Job, fresh_server
from tests.benchmarks.network import NetworkOfTen, NetworkOfTwenty
from tests.benchmarks.one_shot import PkFisher, PkStagedAtOnce
from tests.benchmarks.pk_stage import PkStage
from tests.benchmarks.placement import PLACEMENTS
from tests.benchmarks.profile import profile
from tests.benchmarks.resonance_cycle import ResonanceCycle
from tests.benchmarks.restart import restart
from tests.benchmarks.start_up import start_up
from tests.benchmarks.tables import Race, print_profiles, print_race, print_targets
from tests.benchmarks.timing import LULL_SECONDS, Stopwatch
from tests.benchmarks.warfarin_design import WarfarinDesign

_FORMULAS = (PkFisher, PkStagedAtOnce, PkStage, ResonanceCycle)
_FIELDS = (*PLACEMENTS, NetworkOfTen, NetworkOfTwenty)
_CLINICAL = (Bedside, WarfarinDesign, CohortUpdate)
JOBS = {job.name: job for job in (*_FORMULAS, *_FIELDS, *_CLINICAL)}
# These have no peer. Each is given a folder, and prints its own table.
ALONE = {"start-up": start_up, "restart": restart, "long-run": long_run, "tenfold": tenfold}
NAMES = [*JOBS, *ALONE]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m tests.benchmarks", description=__doc__)
    parser.add_argument(
        "jobs", nargs="*", metavar="JOB", help=f"of {', '.join(NAMES)}; default all"
    )
    parser.add_argument("--repeats", type=int, default=20, help="timed repeats (default 20)")
    parser.add_argument("--no-command-line", action="store_true", help="skip whole processes")
    parser.add_argument("--no-peers", action="store_true", help="time nextpoint alone")
    parser.add_argument("--profile", action="store_true", help="also say where our time goes")
    copies.add_options(parser)
    arguments = parser.parse_args()
    if unknown := set(arguments.jobs) - set(NAMES):
        parser.error(
            f"no job is called {', '.join(sorted(unknown))}; choose from {', '.join(NAMES)}"
        )
    if arguments.repeats < 2:
        parser.error("a spread needs 2 repeats or more")
    return arguments


def race(job: Job, folder: Path, arguments: argparse.Namespace) -> Race:
    # The server has gone, with any work in its background, before the others are timed.
    with fresh_server(folder / f"{job.name}.db") as client:
        ours = job.ours(client, Stopwatch(LULL_SECONDS))
    peers = [] if arguments.no_peers else job.peers()
    commands = [] if arguments.no_command_line else time_command(job.command())
    print_race(result := Race(job, ours, commands, peers))
    return result


def main() -> None:
    arguments = parse_arguments()
    names, peers = arguments.jobs or NAMES, copies.named_in(arguments)
    jobs = [JOBS[name](arguments.repeats, peers) for name in names if name in JOBS]
    print(
        f"# Benchmarks\n\n{os.cpu_count()} cores ({platform.machine()}), Python"
        f" {platform.python_version()}. Warm: the server has compiled the model's structure, under"
        " other prior numbers. The peers' times leave out imports and compiling.\n",
        flush=True,
    )
    for job in [job for job in jobs if job.missing()]:
        print(f"## {job.name}\n\nNot run: it needs {job.missing()}.\n")
        jobs.remove(job)
    # An installed package has its bytecode, even where Python is told not to write any.
    for package in (nextpoint, nextpoint_client):
        compileall.compile_dir(package.__path__[0], quiet=1)
    # Not the system's temporary folder, which may be in memory, where a commit costs nothing.
    with tempfile.TemporaryDirectory(prefix=".benchmark-", dir=".") as path:
        folder = Path(path).resolve()
        if races := [race(job, folder, arguments) for job in jobs]:
            print_targets(races)
        for name in filter(ALONE.get, names):
            ALONE[name](folder)
        if jobs and arguments.profile:
            print_profiles(profile(jobs, folder / "profile.db"))


if __name__ == "__main__":
    main()
