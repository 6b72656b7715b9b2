"""Experiments and their changes as the messages that users see."""

import json
from datetime import UTC, datetime

from google.protobuf.timestamp_pb2 import Timestamp

from nextpoint.experiments.keeper import Keeper
from nextpoint.history import views
from nextpoint.history.chain import SEAL, Link
from nextpoint.history.wording import describe
from nextpoint.store.store import Listed, StoredExperiment
from nextpoint_client.v1 import results_pb2 as results
from nextpoint_client.v1.spec_pb2 import Input


def listed(entry: Listed) -> results.Experiment:
    return results.Experiment(
        id=entry.id,
        name=entry.name,
        create_time=timestamp(entry.created),
        revision=entry.revision,
        state=results.ExperimentState.Value(f"EXPERIMENT_STATE_{entry.state.upper()}"),
        creator=entry.actor,
        origin=entry.origin,
    )


def experiment_message(
    keeper: Keeper, experiment_id: str, brief: bool = False
) -> results.Experiment:
    row = keeper.stored(experiment_id)
    entry = Listed(row.id, row.name, row.created, row.actor, row.state, row.origin, 0)
    if brief or row.state == "purged":
        return listed(entry._replace(revision=keeper.store.head(row)[0]))
    _, state = keeper.current(experiment_id)
    history = state.history
    details = results.Experiment(
        spec=history.problem.spec,
        observation_count=len(history.counted),
        pending_count=len(history.pending),
        budget_spent=history.spent,
        cost_spent=history.cost_spent if history.problem.space.cost else None,
        subjects=views.subjects(history),
        narrowed=[Input(name=n, min=low, max=high) for n, (low, high) in history.ranges.items()],
    )
    details.MergeFrom(listed(entry._replace(revision=state.revision)))
    return details


def seed_of(stored: StoredExperiment) -> int:
    return int(json.loads(stored.spec).get("seed", 0))


def event_messages(link: Link, seed: int) -> list[results.Event]:
    return [
        results.Event(
            revision=link.revision,
            time=timestamp(link.created),
            kind=event["kind"],
            description=describe(event),
            actor=link.actor,
            version=link.version,
            seed=seed if event["kind"] == "asked" and SEAL not in event else None,
            hash=link.hash,
        )
        for event in link.plain
    ]


def timestamp(seconds: float) -> Timestamp:
    stamp = Timestamp()
    stamp.FromDatetime(datetime.fromtimestamp(seconds, UTC))
    return stamp
