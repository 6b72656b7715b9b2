import re
import subprocess

import pytest

from tests.manual.reader import ROOT, environment, number_after, run_script, script_of


@pytest.mark.study
def test_the_readme_works_as_printed_in_a_new_clone(tmp_path):
    """It installs the dependencies, so it is no part of `make test`. CI runs it."""
    clone = tmp_path / "clone"
    subprocess.run(["git", "clone", "--quiet", ROOT, clone], check=True)
    variables = environment(tmp_path) | {"PYTHONPATH": ""}
    output = run_script(script_of("README.md", clone), clone, variables)
    assert "Stage 5" in output
    assert abs(number_after("mean=", output) - 0.12) < 0.02


def test_every_link_leads_somewhere():
    def anchors(page):
        headings = re.findall(r"(?m)^#+ (.*)", page.read_text(encoding="utf-8"))
        return {re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings}

    broken = []
    for page in [ROOT / "README.md", *(ROOT / "docs").rglob("*.md")]:
        text = re.sub(r"(?s)```.*?```|`[^`]*`", "", page.read_text(encoding="utf-8"))
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {path}#{anchor}")
    assert not broken
