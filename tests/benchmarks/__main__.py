"""Times nextpoint beside its peers, in one run. Independent oracles score every design."""

import argparse
import os
import platform
import shutil
import tempfile
from pathlib import Path

from nextpoint_client import connect
from tests.benchmarks.bedside import Bedside
from tests.benchmarks.cohort_update import CohortUpdate
from tests.benchmarks.command_line import time_command
from tests.benchmarks.network import NetworkOfTen, NetworkOfTwenty
from tests.benchmarks.one_shot import PkFisher, PkStagedAtOnce
from tests.benchmarks.pk_stage import PkStage
from tests.benchmarks.placement import PLACEMENTS
from tests.benchmarks.profile import profile
from tests.benchmarks.resonance_cycle import ResonanceCycle
from tests.benchmarks.tables import print_job, print_profiles
from tests.benchmarks.timing import Stopwatch
from tests.benchmarks.warfarin_design import WarfarinDesign
from tests.servers import ServerProcess

_FORMULAS = (PkFisher, PkStagedAtOnce, PkStage, ResonanceCycle)
_FIELDS = (*PLACEMENTS, NetworkOfTen, NetworkOfTwenty)
_CLINICAL = (Bedside, WarfarinDesign, CohortUpdate)
JOBS = {job.name: job for job in (*_FORMULAS, *_FIELDS, *_CLINICAL)}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m tests.benchmarks", description=__doc__)
    parser.add_argument("jobs", nargs="*", metavar="JOB", help=f"of {', '.join(JOBS)}; default all")
    parser.add_argument("--repeats", type=int, default=20, help="timed repeats (default 20)")
    parser.add_argument("--no-command-line", action="store_true", help="skip whole processes")
    parser.add_argument(
        "--optbayesexpt",
        type=Path,
        default=os.environ.get("OPTBAYESEXPT") or None,
        metavar="FOLDER",
        help="the folder that holds the package optbayesexpt, to run it in place of its recorded"
        " figures (default $OPTBAYESEXPT)",
    )
    parser.add_argument(
        "--peer-python",
        type=Path,
        action="append",
        default=[],
        metavar="PROGRAM",
        help="another interpreter that has peers installed, such as sgptools, which needs NumPy 1;"
        " may be repeated",
    )
    parser.add_argument(
        "--poped",
        type=Path,
        default=os.environ.get("POPED_RSCRIPT") or None,
        metavar="PROGRAM",
        help="an Rscript that has the package PopED, for warfarin (default $POPED_RSCRIPT)",
    )
    arguments = parser.parse_args()
    programs = filter(None, [*arguments.peer_python, arguments.poped])
    if absent := [str(program) for program in programs if not shutil.which(program)]:
        parser.error(f"{absent[0]} is not a program")
    if unknown := set(arguments.jobs) - set(JOBS):
        parser.error(
            f"no job is called {', '.join(sorted(unknown))}; choose from {', '.join(JOBS)}"
        )
    if arguments.repeats < 2:
        parser.error("a spread needs 2 repeats or more")
    if arguments.optbayesexpt and not (arguments.optbayesexpt / "optbayesexpt").is_dir():
        parser.error(f"{arguments.optbayesexpt} does not hold the package optbayesexpt")
    return arguments


def main() -> None:
    arguments = parse_arguments()
    jobs = [
        JOBS[name](
            arguments.repeats, arguments.optbayesexpt, arguments.peer_python, arguments.poped
        )
        for name in arguments.jobs or JOBS
    ]
    print(
        f"# Benchmarks\n\n{os.cpu_count()} cores ({platform.machine()}), Python"
        f" {platform.python_version()}. Warm: the server has compiled the model's structure, under"
        " other prior numbers. The peers' times leave out imports and compiling.\n",
        flush=True,
    )
    for job in [job for job in jobs if job.missing()]:
        print(f"## {job.name}\n\nNot run: it needs {job.missing()}.\n")
        jobs.remove(job)
    if not jobs:
        return
    # Not the system's temporary folder, which may be in memory, where a commit costs nothing.
    with tempfile.TemporaryDirectory(prefix=".benchmark-", dir=".") as name:
        folder = Path(name).resolve()
        for job in jobs:
            # The server has gone, with any work in its background, before the others are timed.
            with (
                ServerProcess(folder / f"{job.name}.db") as server,
                connect(server.address) as client,
            ):
                ours = job.ours(client, Stopwatch())
            peers = job.peers()
            commands = [] if arguments.no_command_line else time_command(job.command())
            print_job(job, ours, commands, peers)
        print_profiles(profile(jobs, folder / "profile.db"))


if __name__ == "__main__":
    main()
