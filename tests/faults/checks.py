"""Compares what clients were told with what the database has."""

import re
from collections import Counter


def check_all(client, calls):
    """Returns what was checked, in counts."""
    experiments, counts = client.list(), Counter()
    assert sorted(each.id for each in experiments) == sorted(calls), "experiments were doubled"
    for experiment in experiments:
        counts += check_experiment(experiment, calls[experiment.id])
    return counts


def check_experiment(experiment, calls):
    """Every call was sent until it was acknowledged, so the two sides must be equal."""
    told = [
        (number, row.get("point"), row["x"], row["z"])
        for call in calls
        for number, row in zip(call.observations, call.rows, strict=True)
    ]
    stored = [(o.id, o.point, o["x"], o["z"]) for o in experiment.observations()]
    assert sorted(told, key=lambda row: row[0]) == stored, "a row was lost or doubled"
    handed = sorted((point["point"], point["x"]) for call in calls for point in call.points)
    assert handed == [(p.id, p.inputs["x"]) for p in experiment.points()], "a point went twice"
    assert len({x for _, x in handed}) == len(handed), "a site was handed out twice"
    assert (verdict := experiment.verify()), verdict.fault
    changes = changes_of(experiment.history(), calls)
    check_one_order(calls, [change.revision for change in changes])
    return Counter(
        calls=len(calls),
        rows=len(told),
        points=len(handed),
        cut_short=sum(bool(call.cut_short) for call in calls),
        stored_before_cut=sum(
            change.time.timestamp() < (call.cut_short or 0)
            for call, change in zip(calls, changes, strict=True)
        ),
    )


def changes_of(events, calls):
    """The first event of each call, all of whose rows and points must be in one revision."""
    where = {
        name: event
        for event in events
        for name in re.findall(r"(?:^|; )((?:point|observation) \d+)", event.description)
    }
    found = []
    for call in calls:
        own = [where[f"observation {number}"] for number in call.observations]
        own += [where[f"point {point['point']}"] for point in call.points]
        assert len({event.revision for event in own}) == 1, "a call was stored in parts"
        found.append(own[0])
    return found


def check_one_order(calls, revisions):
    """Each call has a revision to itself, and one that ended before another began comes first."""
    assert sorted(revisions) == [*range(1, len(calls) + 1)], "a revision is not one call's"
    latest_start = 0.0
    for _, call in sorted(zip(revisions, calls, strict=True)):
        assert call.ended >= latest_start, "the history's order is not one that clients could see"
        latest_start = max(latest_start, call.started)
