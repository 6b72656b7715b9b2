"""A lab's set-up as docs/access.md prints it, with real processes."""

import json
import re
import shlex
import stat
import time
from pathlib import Path

import pytest
from typer.main import get_command
from typer.testing import CliRunner

from nextpoint.cli.main import _build_app, load_command
from nextpoint_client import Error, InvalidInput, connect
from tests.access.wire import Wire
from tests.loop import decay
from tests.servers import ServerProcess

MANUAL = (Path(__file__).parents[2] / "docs" / "access.md").read_text(encoding="utf-8")


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("NEXTPOINT_DB", f"sqlite:///{tmp_path}/lab.db")
    monkeypatch.setenv("NEXTPOINT_TLS_FOLDER", str(tmp_path / "tls"))
    app = _build_app()
    # The runner restores these, which the options of a command set.
    unset = dict.fromkeys(["NEXTPOINT_TOKEN", "NEXTPOINT_CA", "NEXTPOINT_CERTIFICATE"])

    def invoke(*words):
        result = CliRunner().invoke(app, list(map(str, words)), env=unset, catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return result.stdout

    return invoke


def test_a_lab_is_set_up_as_printed_and_its_log_is_discreet(run, tmp_path):
    lines = "".join(re.findall("```sh\n(.*?)```", MANUAL, re.DOTALL)).splitlines()
    advice, bench, listing, _ = [run(*shlex.split(line)[1:]) for line in lines]
    bench, manager = bench.strip(), re.search(r"NEXTPOINT_TOKEN=(\S+)", advice)[1]
    assert re.search(f"{bench[3:11]} +spectrometer +optics +measure +valid", listing)
    tls, ca = re.search(r"--tls (\S+)", advice)[1], re.search(r"Copy (\S+)", advice)[1]
    options = ["--tls", tls, "--client-ca", "tls/client-ca.pem", "--log-level", "info"]
    with (
        open("log", "w") as log,
        ServerProcess(tmp_path / "lab.db", arguments=options, stderr=log) as server,
    ):
        assert re.fullmatch(r"https://127\.0\.0\.1:\d+/", server.page)
        reach = "--server", server.address, "--ca", ca, "--certificate", "spectrometer.pem"
        assert run("health", *reach) == "ready\n"
        said = run("whoami", *reach, "--token", bench)
        assert said == "spectrometer may measure in the project optics.\n"
        wire = Wire(server, ca, "spectrometer.pem")
        with connect(
            server.address, token=manager, ca=ca, certificate="spectrometer.pem"
        ) as client:
            experiment = client.create(decay(budget=6))
            run("tell", experiment.id, "t=1", "y=8.675309", *reach, "--token", manager)
            with pytest.raises(InvalidInput, match=r"8\.675309"):
                experiment.tell([{"t": 1, "y": "8.675309 or so"}])
            with pytest.raises(Error):
                client.get(manager)
            assert wire.post("Tell", '{"rows": [8.675309', token=manager)[0] == 400
            assert wire.fetch(f"/?token={manager}", headers={"Origin": manager})[0] == 403
            assert "manager" in run("history", experiment.id, *reach, "--token", manager)
        assert "Revoked" in run("revoke", bench)
        with pytest.raises(Error, match="is revoked"):
            run("whoami", *reach, "--token", bench)
        made = [*tmp_path.glob("lab.db*"), *tmp_path.rglob("*.pem"), tmp_path / "tls"]
        assert {stat.S_IMODE(path.stat().st_mode) for path in made} == {0o600, 0o700}
    assert server.process.returncode == 0
    text = Path("log").read_text()
    for secret in ("675309", manager[12:], bench[12:]):
        assert secret not in text + listing
    entries = [json.loads(line) for line in text.splitlines()]
    assert (entries[0]["message"], entries[-1]["message"]) == ("started", "stopped")
    told = next(entry for entry in entries if entry.get("method") == "Tell")
    assert (told["caller"], told["experiment"], told["code"]) == ("manager", experiment.id, "OK")
    assert (entries[-2]["message"], entries[-2]["caller"]) == ("refused", "spectrometer")


def test_every_command_that_calls_a_server_takes_credentials():
    found = {
        name: {flag for parameter in load_command(name).params for flag in parameter.opts}
        for name in get_command(_build_app()).commands
    }
    calling = {name for name, flags in found.items() if "--server" in flags}
    assert {"ask", "watch", "whoami"} <= calling
    assert {name for name in calling if not {"--token", "--ca"} <= found[name]} == set()


def test_certificates_are_replaced_only_on_request(run):
    first = json.loads(run("secure", "lab.example.org", "192.0.2.7", "--json"))
    before = Path(first["tls"]).read_text()
    with pytest.raises(InvalidInput, match="--renew"):
        run("secure", "lab.example.org")
    assert Path(first["tls"]).read_text() == before
    assert json.loads(run("secure", "lab.example.org", "--renew", "--json"))["token"] is None
    assert Path(first["tls"]).read_text() != before
    assert len(json.loads(run("tokens", "--json"))["tokens"]) == 1


def test_days_set_the_expiry(run, lab):
    before = time.time()
    token = run("grant", "a", "--role", "read", "--days", 1.5).strip()
    assert before <= lab.tokens.find(token).expires - 1.5 * 86400 <= time.time()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("grant a --role read --db sqlite:///mistyped.db", "mistyped.db"),
        ("grant a --role read --days 0", "--days"),
        ("grant a --role read --days nan", "--days"),
        ("grant 'a\nb' --role read", "name"),
        ("grant local --role read", "name"),
        ("grant a --role read --project ''", "project"),
        ("revoke 00000000", "no token with that id"),
        ("secure lab.example.org:50051", "no port"),
        ("secure 0.0.0.0", "reach this machine"),
        ("certify a --out lab.db", "exists already"),
    ],
)
def test_a_mistake_is_refused_and_makes_nothing(run, lab, line, message):
    with pytest.raises(Error, match=message):
        run(*shlex.split(line))
    assert not lab.tokens.exist()
    assert not [*Path().rglob("*.pem"), *Path().glob("mistyped*")]
