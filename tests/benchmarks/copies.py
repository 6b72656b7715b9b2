"""Peers that do not install by name, from copies that the caller points to."""

import argparse
import os
import shutil
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

PEERS = Path(__file__).with_name("peers")


@dataclass(frozen=True)
class Copies:
    optbayesexpt: Path | None = None
    mesppy: Path | None = None
    rscript: Path | None = None
    # Other interpreters to look for peers in.
    pythons: Sequence[Path] = ()

    def has_r_package(self, name: str) -> bool:
        command = [self.rscript, "-e", f"library({name})"]
        return bool(self.rscript) and not subprocess.run(command, capture_output=True).returncode

    def designs_in_r(self, script: str, *arguments: object) -> tuple[list[float], np.ndarray]:
        """The seconds and the times of each repeat, which a script prints after "design"."""
        command = [self.rscript, PEERS / script, *map(str, arguments)]
        output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
        lines = [line.split()[1:] for line in output.splitlines() if line.startswith("design ")]
        runs = np.array(lines, float)
        return runs[:, 0].tolist(), np.sort(runs[:, 1:])


def add_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("peers that do not install by name")
    for peer, package in (("optbayesexpt", "optbayesexpt"), ("mesppy", "mesp")):
        group.add_argument(
            f"--{peer}",
            type=_folder_with(package),
            metavar="FOLDER",
            help=f"the folder that holds the package {package}",
        )
    group.add_argument(
        "--rscript", type=_program, metavar="PROGRAM", help="an Rscript that has PopED or acebayes"
    )
    group.add_argument(
        "--peer-python",
        type=_program,
        action="append",
        default=[],
        metavar="PROGRAM",
        help="another interpreter that has peers installed, and may be repeated. sgptools and"
        " MESPpy need NumPy 1, and MESPpy is run by the first",
    )


def named_in(arguments: argparse.Namespace) -> Copies:
    return Copies(
        arguments.optbayesexpt, arguments.mesppy, arguments.rscript, arguments.peer_python
    )


def _program(text: str) -> Path:
    if not shutil.which(text):
        raise argparse.ArgumentTypeError(f"{text} is not a program")
    return Path(text)


def _folder_with(package: str):
    def folder(text: str) -> Path:
        if not os.path.isdir(Path(text, package)):
            raise argparse.ArgumentTypeError(f"{text} does not hold the package {package}")
        return Path(text)

    return folder
