"""Follows a page of the manual as a reader would: each block in order, as it is printed."""

import os
import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
_BLOCK = re.compile(r'^```(\w+)(?: title="(.+?)")?\n(.*?)^```', re.DOTALL | re.MULTILINE)
# The reader's other terminal. The ports are free ones, which the later commands are told.
SERVE = """
coproc SERVER { exec nextpoint serve; }
trap "kill $SERVER_PID; wait" EXIT
read -r _ _ NEXTPOINT_SERVER <&"${SERVER[0]}"
read -r _ _ _ _ page <&"${SERVER[0]}"
export NEXTPOINT_SERVER
"""


def environment(folder):
    return os.environ | {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "NEXTPOINT_PORT": "0",
        "NEXTPOINT_HTTP_PORT": "0",
        "NEXTPOINT_DB": f"sqlite:///{folder / 'experiments.db'}",
    }


def script_of(page, folder):
    lines = []
    for language, title, text in _BLOCK.findall((ROOT / page).read_text(encoding="utf-8")):
        if title:
            (folder / title).write_text(text, encoding="utf-8")
        elif language == "python":
            lines.append(f"python - <<'END'\nimport random; random.seed(0)\n{text}END")
        else:
            assert language == "sh", f"{page} has a block that is not run"
            # The status of `export id=$(...)` is that of `export`.
            text = re.sub(r"(?m)^export (\w+)(=.*)", r"\1\2\nexport \1", text)
            lines.append(SERVE if text == "nextpoint serve\n" else text)
    return "\n".join(lines)


def run_script(script, folder, variables):
    result = subprocess.run(
        ["bash", "-euo", "pipefail", "-c", script],
        cwd=folder,
        env=variables,
        capture_output=True,
        text=True,
        timeout=1500,
    )
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def follow(page, folder):
    return run_script(script_of(page, folder), folder, environment(folder))


def number_after(words, output):
    return float(re.search(rf"{words}(-?[\d.]+)", output)[1])
