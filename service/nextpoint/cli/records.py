"""The commands that copy, check and retire what is on record."""

import sys
import warnings
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from nextpoint.cli.options import AsJson, ExperimentId, Reason, RequestId, Server, Subject
from nextpoint.cli.output import print_error, print_json, print_line, print_notes
from nextpoint.cli.progress import progress
from nextpoint.cli.reports import posterior_notes, print_posterior
from nextpoint.cli.serve import Database
from nextpoint.report.wording import counted
from nextpoint_client import InvalidInput, UnreliablePosteriorWarning, connect
from nextpoint_client.client import DEFAULT_ADDRESS
from nextpoint_client.export_files import read_export
from nextpoint_client.records import Verdict


def export(
    experiment_id: ExperimentId,
    out: Annotated[
        Path | None, Option(metavar="FILE", help="A new file, in place of standard output.")
    ] = None,
    server: Server = DEFAULT_ADDRESS,
    as_json: AsJson = False,
) -> None:
    if as_json and not out:
        raise InvalidInput("--json needs --out, since the export is many lines of JSON.")
    with connect(server) as client:
        content = client.get(experiment_id).export(out)
    if as_json:
        print_json({"file": str(out)})
    elif out:
        print_line(f"Wrote {out}.")
    else:
        sys.stdout.buffer.write(content)


def import_(
    file: Annotated[Path, Argument(metavar="FILE", help="What `export` wrote.")],
    request_id: RequestId = None,
    server: Server = DEFAULT_ADDRESS,
    as_json: AsJson = False,
) -> None:
    with connect(server) as client, progress("Checking the history"):
        experiment = client.import_(file, request_id=request_id)
    if as_json:
        print_json({"id": experiment.id, "name": experiment.name})
    else:
        print_line(experiment.id)


def verify(
    source: Annotated[
        str | None,
        Argument(metavar="[ID | FILE]", help="An experiment or an export; by default all."),
    ] = None,
    head: Annotated[
        str, Option(metavar="HASH", help="A hash noted earlier, which the chain must still have.")
    ] = "",
    server: Server = DEFAULT_ADDRESS,
    as_json: AsJson = False,
) -> None:
    if head and not source:
        raise InvalidInput("--head goes with one experiment or file.")
    if source and (not source.isalnum() or Path(source).is_file()):
        verdicts = {source: _verify_file(Path(source), head)}
    else:
        with connect(server) as client:
            chosen = [client.get(source)] if source else client.list(include_archived=True)
            verdicts = {experiment.id: experiment.verify(head) for experiment in chosen}
    if as_json:
        entries = [{"id": name, **asdict(verdict)} for name, verdict in verdicts.items()]
        print_json({"verified": all(verdicts.values()), "experiments": entries})
    for name, verdict in () if as_json else verdicts.items():
        sound = f"verified to revision {verdict.revision}, whose hash is {verdict.head}"
        origin = f" ({verdict.origin})" if verdict.origin else ""
        print_line(f"{name}: {sound if verdict else f'BROKEN: {verdict.fault}'}{origin}")
    if not verdicts and not as_json:
        print_line("There are no experiments to verify.")
    if not all(verdicts.values()):
        raise Exit(1)


def posterior(
    experiment_id: ExperimentId,
    revision: Annotated[
        int | None,
        Option(
            metavar="N", min=0, help="As `history` lists it; 0 is the prior. By default the last."
        ),
    ] = None,
    subject: Subject = None,
    server: Server = DEFAULT_ADDRESS,
    as_json: AsJson = False,
) -> None:
    with connect(server) as client, progress("Rebuilding the posterior"):
        experiment = client.get(experiment_id)
        revision = experiment.status().revision if revision is None else revision
        # The notes say the same.
        with warnings.catch_warnings(action="ignore", category=UnreliablePosteriorWarning):
            found = experiment.posterior(subject, revision=revision)
    if as_json:
        print_json({"revision": revision, **asdict(found)}, posterior_notes(found))
    else:
        print_line(f"After revision {revision}: {counted(found.observation_count, 'observation')}.")
        print_posterior(found)
        print_notes(posterior_notes(found))


def archive(
    experiment_id: ExperimentId,
    reopen: Annotated[bool, Option("--reopen", help="Undo it.")] = False,
    reason: Reason = "",
    server: Server = DEFAULT_ADDRESS,
    as_json: AsJson = False,
) -> None:
    with connect(server) as client:
        experiment = client.get(experiment_id)
        (experiment.reopen if reopen else experiment.archive)(reason)
    state = "open" if reopen else "archived"
    if as_json:
        print_json({"id": experiment.id, "state": state})
    else:
        print_line(f"{experiment.id} is {state}.")


def purge(
    experiment_id: ExperimentId,
    reason: Annotated[str, Option(help="Why. It stays on record, so leave names out.")],
    subject: Subject = None,
    whole: Annotated[bool, Option("--all", help="The whole experiment, with its spec.")] = False,
    yes: Annotated[bool, Option("--yes", help="Do not ask first.")] = False,
    request_id: RequestId = None,
    server: Server = DEFAULT_ADDRESS,
    as_json: AsJson = False,
) -> None:
    if whole == (subject is not None):
        raise InvalidInput("Give either --subject NAME, or --all for the whole experiment.")
    what = f"the experiment {experiment_id}" if whole else f"subject {subject} of {experiment_id}"
    with connect(server) as client:
        experiment = client.get(experiment_id)
        if not yes:
            _confirm(f"This deletes the data of {what}, and cannot be undone.")
        if subject is None:
            experiment.purge(reason=reason)
            went = {}
        else:
            went = asdict(experiment.purge_subject(subject, reason, request_id=request_id))
    if as_json:
        print_json({"id": experiment.id, **went})
    else:
        counts = "".join(f", {counted(len(ids), of[:-1])}" for of, ids in went.items())
        print_line(f"Purged {what}{counts}. Backups and exports keep what they had.")


def backup(
    file: Annotated[Path, Argument(metavar="FILE", help="A new SQLite file.")],
    db: Database = None,
    as_json: AsJson = False,
) -> None:
    from nextpoint.store.copying import back_up

    _report_copy(back_up(db, file), "Backed up", as_json)


def restore(
    file: Annotated[Path, Argument(metavar="FILE", help="What `backup` wrote.")],
    db: Database = None,
    as_json: AsJson = False,
) -> None:
    from nextpoint.store.copying import restore

    _report_copy(restore(file, db), "Restored", as_json)


def _report_copy(count: int, verb: str, as_json: bool) -> None:
    if as_json:
        print_json({"experiments": count})
    else:
        print_line(f"{verb} {counted(count, 'experiment')}.")


def _verify_file(path: Path, head: str) -> Verdict:
    from nextpoint.history.audit import fault_in
    from nextpoint.history.transcript import read_transcript

    links = read_transcript(read_export(path)).links
    return Verdict(fault_in(links, head), links[-1].revision, links[-1].hash)


def _confirm(warning: str) -> None:
    if not sys.stdin.isatty():
        raise InvalidInput(f"{warning} Add --yes to go ahead.")
    print_error(f"{warning} Type yes to go ahead.")
    if sys.stdin.readline().strip().lower() != "yes":
        raise InvalidInput("Nothing was purged.")
