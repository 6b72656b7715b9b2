"""What the searches that start from random designs have in common: a schedule and trees may
narrow their chart first, and point exchange may follow them."""

from collections.abc import Callable

from nextpoint.search.ace import exchange_points
from nextpoint.search.chart import Chart, Free, NoStart
from nextpoint.search.estimates import simulates
from nextpoint.search.task import Found, Search, Task
from nextpoint_client.v1.searches_pb2 import SearchSettings

_EXCHANGES = 100
_SHARED = ("trees", "tree_designs", "tree_share", "exchanges", "draws", "test_draws")


def charted(
    search: Callable[[Task, Chart], Found],
    uses: tuple[str, ...],
    needs_coordinates: bool = False,
) -> Search:
    def run(task: Task) -> Found:
        settings, fallback = task.settings, task.fallback
        # With no inputs there is only one design.
        if not (task.space.axes or (task.space.table is not None and fallback.size)):
            return Found(fallback, task.objective.value(fallback))
        try:
            found = search(task, _chart(task))
        except NoStart:
            kind = f"{settings.schedule} schedule" if settings.schedule else "random design"
            note = f"No {kind} that was tried obeys the constraints; this design merely fits."
            return Found(fallback, task.objective.value(fallback), notes=(note,))
        found = exchange_points(task, found, exchanges_of(settings))
        return found._replace(notes=_idle_draws(task))

    return Search(run, needs_coordinates, (*uses, *_SHARED))


def exchanges_of(settings: SearchSettings) -> int:
    """None of these searches is good at moving a point from one cluster to another."""
    if settings.HasField("exchanges"):
        return settings.exchanges
    return 0 if settings.schedule else _EXCHANGES


def _idle_draws(task: Task) -> tuple[str, ...]:
    """Only the stage's own objective tells whether it has any to take."""
    if simulates(task):
        return ()
    return tuple(
        f"search_settings.{key} had no effect, since this stage's utility needs no fresh draws."
        for key in ("draws", "test_draws")
        if task.settings.HasField(key)
    )


def _chart(task: Task) -> Chart:
    chart: Chart
    if task.settings.schedule:
        from nextpoint.search.schedules import Schedule

        chart = Schedule(task)
    else:
        chart = Free(task)
    if task.settings.trees:
        from nextpoint.search.trees import narrowed

        return narrowed(chart)
    return chart
