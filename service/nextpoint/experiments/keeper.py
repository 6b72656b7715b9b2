"""Keeps experiments in the store: load, compute outside any transaction, commit by revision.

Another project's experiment does not exist for a caller, whichever method is asked for it.
"""

import json
import secrets
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext, suppress
from typing import Protocol, TypeVar, cast

from google.protobuf import json_format
from google.protobuf.message import Message

from nextpoint.checkpoints import watched_by
from nextpoint.engine.build import build_problem
from nextpoint.experiments.ahead import Ahead
from nextpoint.experiments.caller import CALLER, LOCAL
from nextpoint.experiments.courtesy import Courtesy
from nextpoint.experiments.draft import Draft
from nextpoint.experiments.executor import Executor
from nextpoint.experiments.shelf import Loaded, Shelf, State
from nextpoint.experiments.signing import (
    MAX_LABEL,
    check_label,
    check_same,
    digest_of,
    request_key,
    signed,
)
from nextpoint.experiments.traffic import Traffic
from nextpoint.history.chain import SALT, SEAL, Link
from nextpoint.history.state import History
from nextpoint.store.recent import recently_changed
from nextpoint.store.store import Answer, Store, StoredExperiment
from nextpoint_client.errors import Conflict, Error, NotFound, Unavailable
from nextpoint_client.v1.service_pb2 import AskRequest, StepRequest
from nextpoint_client.v1.spec_pb2 import Spec

MOST_ATTEMPTS = 20
CONTENDED = "other servers keep changing this experiment; try again"
# A change that is so quick is cheaper to redo now and then than to check for news each time.
_BRISK_SECONDS = 0.02
# How many experiments a new server loads, of those that were changed in the last week.
_WARMED, _WARM_SECONDS = 8, 7 * 86400

Reply = TypeVar("Reply", bound=Message)
Result = TypeVar("Result")


class ChangeRequest(Protocol):
    @property
    def experiment_id(self) -> str: ...
    @property
    def request_id(self) -> str: ...


class Keeper:
    def __init__(self, store: Store, executor: Executor | None = None) -> None:
        self.store = store
        self.executor = executor or Executor()
        self._traffic = Traffic()
        self.shelf = Shelf(store, self._traffic)
        self._ahead = Ahead(self.executor, self._traffic)
        self._warmer = ThreadPoolExecutor(1, thread_name_prefix="warmer")

    def close(self) -> None:
        self._traffic.stopping.set()
        self.executor.close()
        self._ahead.close()
        self._warmer.shutdown()
        self.shelf.close()
        self.store.close()

    def warm(self) -> None:
        """Starts loading the experiments that are most likely to be used next."""
        self._warmer.submit(self._warm_recent)

    def _warm_recent(self) -> None:
        since = time.time() - _WARM_SECONDS
        for name, project in recently_changed(self.store.engine, since, _WARMED):
            if not self._traffic.wait_until_idle():
                return
            CALLER.set(LOCAL._replace(project=project))
            # A request for it will meet the same refusal.
            with suppress(Error), Courtesy(is_spare=True), watched_by(self._traffic.check_open):
                loaded, state, _ = self._caught_up(name, None)
                draft = self.shelf.draft(loaded, state)
                if loaded.state.history is draft.history and not loaded.forecast.job:
                    self._ahead.start(name, loaded.forecast, draft)

    def create(self, spec: Spec, request_id: str) -> str:
        """Returns the experiment's id."""
        check_label("name", spec.name)
        with self._traffic:
            self.executor.admit(problem := build_problem(spec))
        # A Python model's has its formulas written out, and what will show a changed package.
        kept = problem.spec if spec.model else spec
        document = json_format.MessageToDict(kept, preserving_proto_field_name=True)
        link = signed(CALLER.get().name, 0, "", [{"kind": "created", "spec": document}], False)
        stored, is_new = self.add([link], request_id, digest_of(spec))
        if is_new:
            loaded = self.shelf.add(stored, problem)
            self._ahead.start(stored.id, loaded.forecast, Draft(loaded.state.history))
        return stored.id

    def add(
        self, links: Sequence[Link], request_id: str, digest: bytes, **columns: str | int
    ) -> tuple[StoredExperiment, bool]:
        """Stores a chain as an experiment, under a new id unless `columns` has one that is free.
        Says whether it is new, or the request had been made before."""
        project, key, first = CALLER.get().project, request_key(request_id), links[0]
        (event,) = first.events
        stored = StoredExperiment(
            id=secrets.token_hex(6),
            project=project,
            name=event.get("spec", {}).get("name", ""),
            spec=json.dumps(event.get("spec", {})),
            created=first.created,
            actor=first.actor,
            version=first.version,
            salt=event.get(SALT, ""),
            seal=event.get(SEAL, ""),
            hash=first.hash,
            request_id=key,
            request_digest=digest,
        )._replace(**columns)  # type: ignore[arg-type]
        for _ in range(MOST_ATTEMPTS):
            if self.store.add_experiment(stored, links[1:]):
                return stored, True
            if key and (earlier := self.store.experiment(project=project, request_id=key)):
                check_same(earlier.request_digest, digest, request_id)
                return earlier, False
            stored = stored._replace(id=secrets.token_hex(6))
        raise Unavailable("the database refuses new experiments; has a newer server upgraded it?")

    def stored(self, experiment_id: str) -> StoredExperiment:
        """Its row as it is now, even if it was purged. No model is built."""
        found = self.store.experiment(id=experiment_id) if experiment_id.isalnum() else None
        return _own(found, experiment_id)

    def loaded(self, experiment_id: str) -> Loaded:
        """It may lag behind the database."""
        if loaded := self.shelf.get(experiment_id):
            _own(loaded.stored, experiment_id)
            return loaded
        if (stored := self.stored(experiment_id)).state == "purged":
            raise NotFound(f"the experiment {stored.id} was purged; its history says by whom")
        with self.shelf.loading.take(stored.id):
            return self.shelf.get(stored.id) or self.shelf.add(
                stored, build_problem(json_format.Parse(stored.spec, Spec()))
            )

    def current(self, experiment_id: str) -> tuple[StoredExperiment, State]:
        loaded, state, _ = self._caught_up(experiment_id, None)
        return loaded.stored, state

    def history_at(self, experiment_id: str, revision: int) -> History:
        """As it was just after a revision, less whatever has been purged since."""
        loaded, state, _ = self._caught_up(experiment_id, None)
        if revision > state.revision:
            raise NotFound(f"there is no revision {revision}; the latest is {state.revision}")
        if revision == state.revision:
            return state.history
        if (past := loaded.past) and past[0] == revision:
            return past[1]
        links = self.store.links(loaded.stored.id, after=0, most=revision)
        if any(SEAL in event for link in links for event in link.events):
            raise NotFound(f"the experiment {loaded.stored.id} was purged")
        history = History(state.history.problem).after(e for link in links for e in link.plain)
        loaded.past = revision, history
        return history

    def read(
        self, experiment_id: str, compute: Callable[[Draft], Result], revision: int | None = None
    ) -> Result:
        """Given a `revision`, the posterior is rebuilt from the history alone, and is not kept."""
        key = self.loaded(experiment_id).stored.id
        if revision is not None:
            # It has a turn of its own, so as not to hold up those who read the present.
            with self.shelf.reading.take(f"{key} in the past"), self._traffic:
                history = self.history_at(key, revision)
                return self.executor.run(key, Draft(history), compute)
        with self.shelf.reading.take(key), self._traffic:
            loaded, state, _ = self._caught_up(key, None)
            draft = self.shelf.draft(loaded, state)
            reply = self.executor.run(experiment_id, draft, compute)
            self.shelf.keep(loaded, state.revision, state.head, draft)
            return reply

    def change(
        self, request: ChangeRequest, reply_type: type[Reply], compute: Callable[[Draft], Reply]
    ) -> Reply:
        """Returns only once the change is on disk. A retry gets the first reply."""
        assert isinstance(request, Message)
        experiment_id = self.loaded(request.experiment_id).stored.id
        key, digest = request_key(request.request_id), digest_of(request)
        with self.shelf.changing.take(experiment_id), self._traffic:
            for attempt in range(MOST_ATTEMPTS):
                loaded, started = self.loaded(experiment_id), time.monotonic()
                state = known = loaded.state
                # An append that succeeds proves that nothing was missed, and that it is no retry.
                is_checked, loaded.is_brisk = not loaded.is_brisk, False
                if is_checked:
                    loaded, state, answer = self._caught_up(experiment_id, key)
                    if answer:
                        check_same(answer.request_digest, digest, request.request_id)
                        return reply_type.FromString(answer.reply)
                try:
                    draft, reply = self._computed(loaded, state, request, compute)
                except Error:
                    if is_checked or self._is_latest(experiment_id, state, key):
                        raise
                    continue
                is_quick = time.monotonic() < started + _BRISK_SECONDS
                if not (draft.events or is_checked or self._is_latest(experiment_id, state, key)):
                    continue
                answer = Answer(key, digest, reply.SerializeToString())
                if self._commit(loaded, state, draft, answer):
                    loaded.is_brisk = is_quick and not attempt and state is known
                    if not isinstance(request, (AskRequest, StepRequest)):
                        self._ahead.start(experiment_id, loaded.forecast, draft)
                    return reply
        raise Unavailable(CONTENDED)

    def _computed(
        self, loaded: Loaded, state: State, request: Message, compute: Callable[[Draft], Reply]
    ) -> tuple[Draft, Reply]:
        forecast = loaded.forecast
        if state.history.is_archived:
            raise Conflict("the experiment is archived; reopen it to change it")
        if not isinstance(request, AskRequest):
            forecast.drop()
        elif designed := self._ahead.take(forecast, state.history, request.options):
            return cast(tuple[Draft, Reply], designed)
        draft, started = self.shelf.draft(loaded, state), time.monotonic()
        reply = self.executor.run(loaded.stored.id, draft, compute)
        if isinstance(request, AskRequest):
            forecast.seconds = time.monotonic() - started
        return draft, reply

    def _is_latest(self, experiment_id: str, state: State, key: str | None) -> bool:
        """Whether nothing has been stored since, and the request is no retry."""
        return not any(self.store.news(experiment_id, state.revision, key))

    def _commit(self, loaded: Loaded, state: State, draft: Draft, answer: Answer) -> bool:
        """True once the draft's events are on disk. False if another writer came first."""
        revision, head = state.revision, state.head
        if draft.events:
            is_cohort = draft.history.problem.is_cohort
            link = signed(CALLER.get().name, revision + 1, head, draft.events, is_cohort)
            if not self.store.append(loaded.stored.id, link, answer):
                return False
            revision, head = link.revision, link.hash
        self.shelf.keep(loaded, revision, head, draft)
        return True

    def _caught_up(
        self, experiment_id: str, key: str | None
    ) -> tuple[Loaded, State, Answer | None]:
        for _ in range(MOST_ATTEMPTS):
            loaded = self.loaded(experiment_id)
            # Of several that come at once after a restart, one replays the whole history.
            is_unread = not loaded.state.revision
            with self.shelf.loading.take(experiment_id) if is_unread else nullcontext():
                state = loaded.state
                links, answer = self.store.news(experiment_id, state.revision, key)
                purges = (link.revision for link in links if link.events[0]["kind"] == "purged")
                if max(purges, default=0) > loaded.stored.purged:
                    self.shelf.forget(experiment_id)
                    continue
                if links:
                    history = state.history.after(event for link in links for event in link.plain)
                    state = State(links[-1].revision, history, state.belief, links[-1].hash)
                    self.shelf.advance(loaded, state)
                    loaded.forecast.drop()
            return loaded, state, answer
        raise Unavailable(CONTENDED)


def _own(stored: StoredExperiment | None, experiment_id: str) -> StoredExperiment:
    if stored is None or stored.project != CALLER.get().project:
        raise NotFound(f"there is no experiment {experiment_id[:MAX_LABEL]!r}")
    return stored
