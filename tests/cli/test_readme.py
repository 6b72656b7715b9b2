import re
import shlex
import subprocess
import sys
from pathlib import Path

README = (Path(__file__).parents[2] / "README.md").read_text(encoding="utf-8")


def first_block(language):
    return re.search(f"```{language}\n(.*?)```", README, re.DOTALL)[1]


def test_the_first_example_works_as_pasted(cli, server_address):
    lines = (shlex.split(line, comments=True) for line in first_block("sh").splitlines())
    outputs = [cli.text(*arguments) for program, *arguments in lines if program == "nextpoint"]
    assert len(outputs) == 3
    program = first_block("python").replace("127.0.0.1:50051", server_address)
    printed = subprocess.check_output(
        [sys.executable, "-c", f"import random; random.seed(0)\n{program}"],
        cwd=cli.folder,
        text=True,
    )
    assert abs(float(re.search(r"mean=([\d.]+)", printed)[1]) - 0.12) < 0.02
