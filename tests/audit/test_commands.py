"""The commands of docs/audit.md and docs/storage.md, as a user types them."""

import sys
from subprocess import CompletedProcess

import pytest

from nextpoint.cli.main import main
from tests.cli.conftest import CommandLine
from tests.databases import execute
from tests.faults.forked import Server
from tests.faults.load import SPEC


class InProcess(CommandLine):
    """Spares each command the start of a process."""

    def __init__(self, monkeypatch, capsys):
        self.monkeypatch, self.capsys = monkeypatch, capsys

    def run(self, *arguments):
        self.monkeypatch.setattr(sys, "argv", ["nextpoint", *arguments])
        with pytest.raises(SystemExit) as ending:
            main()
        return CompletedProcess(arguments, ending.value.code, *self.capsys.readouterr())


def test_from_export_to_purge(tmp_path, monkeypatch, capsys):
    cli, url = InProcess(monkeypatch, capsys), f"sqlite:///{tmp_path}/lab.db"
    with Server(url, retry_seconds=60) as server:
        client = server.client
        monkeypatch.chdir(tmp_path)
        monkeypatch.setenv("NEXTPOINT_SERVER", server.address)
        monkeypatch.setenv("NEXTPOINT_DB", url)
        experiment = client.create(SPEC)
        experiment.tell({"x": 0.5, "z": 1.25})
        (tmp_path / "study.jsonl").write_text(cli.text("export", experiment.id))
        copy = client.get(cli.text("import", "study.jsonl").strip())
        assert copy.history() == experiment.history()
        assert cli.json("posterior", copy.id, "--revision", "0")["observation_count"] == 0
        assert cli.json("backup", "monday.db") == {"experiments": 2}
        assert "in use already" in cli.refusal("restore", "monday.db")

        why = "--reason", "consent withdrawn"
        assert "either --subject" in cli.refusal("purge", copy.id, *why, "--yes")
        assert "Add --yes" in cli.refusal("purge", copy.id, *why, "--all")
        assert copy.observations()
        cli.text("purge", copy.id, *why, "--all", "--yes")
        assert cli.json("archive", experiment.id)["state"] == experiment.status().state

        execute(
            url, "UPDATE changes SET actor = 'Dana' WHERE experiment_id = :id", id=experiment.id
        )
        verdicts = cli.run("verify")
        assert verdicts.returncode == 1
        assert {line.partition(",")[0] for line in verdicts.stdout.splitlines()} == {
            f"{experiment.id}: BROKEN: revision 1 does not match its hash",
            f"{copy.id}: verified to revision 2",
        }
    assert "verified to revision 1" in cli.text("verify", "study.jsonl")
