"""Checks, imports, archives and purges the record of an experiment."""

import hashlib
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from functools import partial
from typing import NamedTuple

from nextpoint.engine.build import build_problem
from nextpoint.experiments.caller import CALLER
from nextpoint.experiments.draft import Draft
from nextpoint.experiments.keeper import CONTENDED, MOST_ATTEMPTS, Keeper
from nextpoint.experiments.signing import check_label, check_same, request_key, signed
from nextpoint.history import amendments, audit
from nextpoint.history.cells import subject_name
from nextpoint.history.chain import Link, Node, sealed_event
from nextpoint.history.events import Event, Purged, Shelved
from nextpoint.history.rereading import reread, spec_in
from nextpoint.history.state import History
from nextpoint.history.transcript import read_transcript
from nextpoint.model.messages import about
from nextpoint.store import retiring
from nextpoint.store.database import transaction
from nextpoint.store.store import Answer, StoredExperiment, all_links_in, experiment_in
from nextpoint_client.errors import (
    Conflict,
    Infeasible,
    InvalidInput,
    NotFound,
    Unavailable,
)
from nextpoint_client.v1.records_pb2 import PurgeSubjectRequest, PurgeSubjectResponse

_PURGE = b"purge"
_STATES = {"archived": "archived", "reopened": "open"}


class Verdict(NamedTuple):
    fault: str
    revision: int = 0
    head: str = ""
    origin: str = ""


def verify(keeper: Keeper, experiment_id: str, noted_head: str) -> Verdict:
    """Trusts no cache."""
    keeper.stored(experiment_id)
    try:
        with transaction(keeper.store.engine, read_only=True) as connection:
            stored = experiment_in(connection, id=experiment_id)
            assert stored is not None
            links = [stored.link, *all_links_in(connection, experiment_id)]
    except ValueError:
        return Verdict("its spec, or one of its changes, is not JSON")
    fault = audit.fault_in(links, noted_head)
    if not fault and (stored.name, stored.state, stored.purged) != _summary(links):
        fault = "its name or its state is not what its history says"
    return Verdict(fault, links[-1].revision, links[-1].hash, stored.origin)


def import_transcript(keeper: Keeper, content: bytes, request_id: str) -> str:
    """Returns the experiment's id."""
    wanted_id, links = read_transcript(content)
    if fault := audit.fault_in(links):
        raise InvalidInput(f"the export was changed after it was written: {fault}")
    for link in links:
        with about(f"revision {link.revision}"):
            check_label("actor", link.actor)
            check_label("version", link.version)
    spec = spec_in(links[0])
    check_label("name", spec.name)
    keeper.executor.admit(problem := build_problem(spec))
    try:
        history = keeper.executor.run(
            wanted_id, Draft(History(problem)), lambda _: reread(problem, links[1:])
        )
    except (Conflict, Infeasible, NotFound) as refusal:
        raise InvalidInput(f"the export's history contradicts itself: {refusal}") from None
    keeper.executor.run(wanted_id, draft := Draft(history), _explain)
    _, state, purged = _summary(links)
    now = datetime.now(UTC).isoformat(timespec="seconds")
    stored, is_new = keeper.add(
        links,
        request_id,
        hashlib.sha256(links[-1].hash.encode()).digest(),
        id=wanted_id,
        state=state,
        purged=purged,
        scrubbed=purged,
        origin=f"imported by {CALLER.get().name} at {now}, at revision {links[-1].revision}",
    )
    if is_new:
        loaded = keeper.shelf.add(stored, problem)
        keeper.shelf.keep(loaded, links[-1].revision, links[-1].hash, draft)
    return stored.id


def archive(keeper: Keeper, experiment_id: str, reopen: bool, reason: str) -> None:
    for stored, sign in _attempts(keeper, experiment_id):
        reason = amendments.checked_reason(reason, needed=False)
        event = Shelved(kind="reopened" if reopen else "archived", reason=reason)
        if stored.state == "purged":
            raise NotFound(f"the experiment {stored.id} was purged")
        state = _STATES[event["kind"]]
        if stored.state == state or retiring.shelve(
            keeper.store.engine, stored.id, sign(event), state
        ):
            return


def purge_experiment(keeper: Keeper, experiment_id: str, reason: str) -> None:
    """It builds no model, so it works on an experiment that can no longer be loaded."""
    for stored, sign in _attempts(keeper, experiment_id):
        reason = amendments.checked_reason(reason, needed=True)
        event = Purged(
            kind="purged",
            whole=True,
            points=[],
            observations=[],
            records=[],
            subject="",
            reason=reason,
        )
        if stored.state == "purged" or retiring.purge(
            keeper.store.engine, stored, sign(event), Answer(), sealed_event
        ):
            break
    _leave_no_trace(keeper, stored)


def purge_subject(keeper: Keeper, request: PurgeSubjectRequest) -> PurgeSubjectResponse:
    for stored, sign in _attempts(keeper, request.experiment_id):
        key, (_, state) = request_key(request.request_id), keeper.current(stored.id)
        # A digest of the request would let the name be guessed, so the history tells a retry.
        if answer := keeper.store.news(stored.id, state.revision, key)[1]:
            is_gone = subject_name(request.subject) not in state.history.courses
            check_same(answer.request_digest, _PURGE * is_gone, request.request_id)
            break
        event = amendments.purge(state.history, request.subject, request.reason)
        went = PurgeSubjectResponse(
            points=event["points"], observations=event["observations"], records=event["records"]
        )
        answer = Answer(key, _PURGE, went.SerializeToString())
        erase: Callable[[Node], Node] = partial(audit.without, gone=audit.gone_by([event]))
        if retiring.purge(keeper.store.engine, stored, sign(event), answer, erase):
            break
    _leave_no_trace(keeper, stored)
    assert answer is not None
    return PurgeSubjectResponse.FromString(answer.reply)


def _explain(draft: Draft) -> None:
    """Refuses readings that the model calls impossible."""
    draft.situation()


def _attempts(
    keeper: Keeper, experiment_id: str
) -> Iterator[tuple[StoredExperiment, Callable[[Event], Link]]]:
    """The head is read first. If its next revision is won, nothing read after it was stale."""
    stored = keeper.stored(experiment_id)
    for _ in range(MOST_ATTEMPTS):
        revision, head = keeper.store.head(stored)
        sign = partial(_link, revision + 1, head)
        yield keeper.stored(experiment_id), sign
    raise Unavailable(CONTENDED)


def _link(revision: int, previous: str, event: Event) -> Link:
    return signed(CALLER.get().name, revision, previous, [event], is_cohort=False)


def _leave_no_trace(keeper: Keeper, stored: StoredExperiment) -> None:
    keeper.shelf.forget(stored.id)
    retiring.scrub(keeper.store.engine, retiring.PATIENT_SECONDS)


def _summary(links: list[Link]) -> tuple[str, str, int]:
    """The name, the state and the latest purge, which the experiment's row repeats."""
    state, purged = "open", 0
    for link in links:
        for event in link.events:
            state = "purged" if event.get("whole") else _STATES.get(event["kind"], state)
            purged = link.revision if event["kind"] == "purged" else purged
    return links[0].events[0].get("spec", {}).get("name", ""), state, purged
