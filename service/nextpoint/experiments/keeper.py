"""Keeps experiments in the store: load, compute outside any transaction, commit by revision."""

import hashlib
import logging
import secrets
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import lru_cache
from importlib.metadata import version
from typing import NamedTuple, Protocol, TypeVar
from zipfile import BadZipFile

from google.protobuf import json_format
from google.protobuf.message import Message

from nextpoint.engine.build import build_problem
from nextpoint.engine.problem import Problem
from nextpoint.experiments.draft import Draft
from nextpoint.history.state import History
from nextpoint.store.store import Change, Store, StoredExperiment
from nextpoint_client.errors import Conflict, LimitExceeded, NotFound, Unavailable
from nextpoint_client.v1.spec_pb2 import Spec

MAX_LABEL = 200
_EXPERIMENTS_KEPT = 128
# A snapshot is saved once a restart would otherwise repeat this much work.
_SNAPSHOT_AFTER_SECONDS = 0.25
_MOST_ATTEMPTS = 20
_VERSION = version("nextpoint")

_log = logging.getLogger(__name__)
Reply = TypeVar("Reply", bound=Message)


class ChangeRequest(Protocol):
    @property
    def experiment_id(self) -> str: ...
    @property
    def request_id(self) -> str: ...


class State(NamedTuple):
    revision: int
    history: History
    # The posterior, in the form that its kind of model keeps; None until it is computed.
    belief: object


@dataclass
class Loaded:
    """A cache of one experiment. It is checked against the database before each use."""

    stored: StoredExperiment
    state: State
    unsaved_seconds: float = 0.0
    # Saves this process from racing itself; the database alone keeps the order.
    turn: threading.Lock = field(default_factory=threading.Lock)


class Keeper:
    def __init__(self, store: Store) -> None:
        self.store = store
        self._background = ThreadPoolExecutor(2, thread_name_prefix="background")
        self._loaded = lru_cache(maxsize=_EXPERIMENTS_KEPT)(self._load)
        self._just_created: dict[str, Loaded] = {}

    def close(self) -> None:
        self._background.shutdown(cancel_futures=True)
        self.store.close()

    def create(self, spec: Spec, request_id: str) -> str:
        """Returns the experiment's id."""
        _check_label("name", spec.name)
        _check_label("request_id", request_id)
        problem, digest = build_problem(spec), _digest(spec)
        text = json_format.MessageToJson(spec, preserving_proto_field_name=True, indent=None)
        while True:
            name = secrets.token_hex(6)
            stored = StoredExperiment(
                name, spec.name, text, time.time(), request_id or None, digest
            )
            if self.store.add_experiment(stored):
                break
            if earlier := self.store.experiment("request_id", request_id):
                _check_same(earlier.request_digest, digest, request_id)
                return earlier.id
        self._just_created[name] = self._fresh(stored, problem)
        self._loaded(name)
        return name

    def current(self, experiment_id: str) -> tuple[StoredExperiment, State]:
        loaded = self._loaded(experiment_id)
        return loaded.stored, self._catch_up(loaded, None)[0]

    def read(self, experiment_id: str, compute: Callable[[Draft], Reply]) -> Reply:
        loaded = self._loaded(experiment_id)
        state, _ = self._catch_up(loaded, None)
        draft = self._draft(loaded, state)
        reply = compute(draft)
        self._keep(loaded, state.revision, draft)
        return reply

    def change(
        self, request: ChangeRequest, reply_type: type[Reply], compute: Callable[[Draft], Reply]
    ) -> Reply:
        """Returns only once the change is on disk. A retry gets the first reply."""
        _check_label("request_id", request.request_id)
        loaded, request_id = self._loaded(request.experiment_id), request.request_id or None
        assert isinstance(request, Message)
        digest = _digest(request)
        with loaded.turn:
            for _ in range(_MOST_ATTEMPTS):
                state, answered = self._catch_up(loaded, request_id)
                if answered:
                    _check_same(answered.request_digest, digest, request.request_id)
                    return reply_type.FromString(answered.reply)
                draft = self._draft(loaded, state)
                reply = compute(draft)
                revision = state.revision + bool(draft.events)
                change = Change(
                    loaded.stored.id,
                    revision,
                    time.time(),
                    draft.events,
                    request_id,
                    digest,
                    reply.SerializeToString(),
                )
                if not draft.events or self.store.append(change):
                    self._keep(loaded, revision, draft)
                    return reply
        raise Unavailable("other servers keep changing this experiment; try again")

    def _load(self, experiment_id: str) -> Loaded:
        if loaded := self._just_created.pop(experiment_id, None):
            return loaded
        stored = self.store.experiment("id", experiment_id)
        if stored is None:
            raise NotFound(f"there is no experiment {experiment_id[:MAX_LABEL]!r}")
        return self._fresh(stored, build_problem(json_format.Parse(stored.spec, Spec())))

    def _fresh(self, stored: StoredExperiment, problem: Problem) -> Loaded:
        self._background.submit(problem.compile_ahead)
        return Loaded(stored, State(0, History(problem), None))

    def _catch_up(self, loaded: Loaded, request_id: str | None) -> tuple[State, Change | None]:
        state = loaded.state
        changes, answered = self.store.news(loaded.stored.id, state.revision, request_id)
        if changes:
            history = state.history.after(event for change in changes for event in change.events)
            loaded.state = state = State(changes[-1].revision, history, state.belief)
        return state, answered

    def _draft(self, loaded: Loaded, state: State) -> Draft:
        history, belief = state.history, state.belief
        if belief is None:
            history.problem.compile_ahead()
            if history.counted and (snapshot := self.store.snapshot(loaded.stored.id, _VERSION)):
                pending = history.settings_of(history.pending.values())
                try:
                    belief = history.problem.from_snapshot(snapshot, history.readings(), pending)
                except (BadZipFile, KeyError, ValueError):
                    _log.warning("The snapshot of %s is unreadable; refitting", loaded.stored.id)
        return Draft(history, belief)

    def _keep(self, loaded: Loaded, revision: int, draft: Draft) -> None:
        if revision >= loaded.state.revision:
            loaded.state = State(revision, draft.history, draft.belief)
        loaded.unsaved_seconds += draft.update_seconds
        if draft.belief and loaded.unsaved_seconds > _SNAPSHOT_AFTER_SECONDS:
            loaded.unsaved_seconds = 0.0
            self._background.submit(self._save, loaded.stored.id, draft)

    def _save(self, experiment_id: str, draft: Draft) -> None:
        snapshot = draft.history.problem.to_snapshot(draft.belief)
        try:
            self.store.save_snapshot(experiment_id, _VERSION, snapshot)
        except Unavailable as error:
            _log.warning("No snapshot of %s was saved: %s", experiment_id, error)


def _digest(message: Message) -> bytes:
    content = message.DESCRIPTOR.name.encode() + message.SerializeToString(deterministic=True)
    return hashlib.sha256(content).digest()


def _check_same(earlier: bytes, digest: bytes, request_id: str) -> None:
    if earlier != digest:
        raise Conflict(f"the request id {request_id!r} was used before, with other content")


def _check_label(key: str, text: str) -> None:
    if len(text) > MAX_LABEL:
        raise LimitExceeded(f"{key}: it may have {MAX_LABEL} characters at most")
