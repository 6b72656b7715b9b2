"""Every criterion with every search, on a formula model and on a field, as the manual has it."""

import re
from pathlib import Path

import numpy as np
import pytest

from nextpoint.criteria.field.objective import CRITERIA as FIELD_CRITERIA
from nextpoint.criteria.objective import values_of
from nextpoint.criteria.registry import CRITERIA
from nextpoint.search.sites import SEARCHES
from nextpoint_client.errors import InvalidInput
from tests.field.sites import field, square
from tests.loop import Loop, decay
from tests.search.cases import first_task, quickly

MANUAL = (Path(__file__).parents[2] / "docs" / "searches.md").read_text()
MARKS = {
    (True, True): "both",
    (True, False): "formula",
    (False, True): "field",
    (False, False): "–",
}
# The reasons, each of which the manual explains.
REASONS = "exact log det of a submatrix|it has bounds only for"


def formula_spec(**design):
    return decay({"min": 0.5, "min_gap": 0.5}, budget=3, batch=3, **design)


def field_spec(**design):
    spec = field(square(grid=6), batch=4, **design)
    spec["field"] |= {"trend": ["x - 0.5", "y - 0.5"], "trend_sd": 1}
    return spec


def formula_allows(points):
    return (
        len(points) == 3
        and points.min() >= 0.5
        and points.max() <= 24
        and np.diff(points[:, 0]).min() >= 0.5
    )


def field_allows(points):
    return (
        len(np.unique(points, axis=0)) == 4
        and np.isin(points.round(12), [0, 0.2, 0.4, 0.6, 0.8, 1]).all()
    )


def outcomes(spec_of, allows, criterion):
    """For each search, whether it works. Other draws than the searches' own judge their designs."""
    task = first_task(spec_of(criterion=criterion) | {"seed": 99})
    pool, size = task.pool.points, len(task.fallback)
    tries = [np.sort(task.rng.choice(len(pool), size, replace=False)) for _ in range(25)]
    randoms = np.array([pool[each] for each in tries if allows(pool[each])])
    usual = np.median(values_of(task.objective, randoms))
    for search in SEARCHES:
        try:
            points = Loop(spec_of(criterion=criterion, **quickly(search))).points()
        except InvalidInput as refusal:
            assert re.search(REASONS, str(refusal)), refusal  # noqa: PT017
            yield False
        else:
            assert allows(points), (search, points)
            assert task.objective.value(points) > usual, (search, points)
            yield True


def manual_row(first):
    (line,) = (
        line
        for line in MANUAL.split("## Criteria")[1].splitlines()
        if line.startswith(f"| {first} |")
    )
    return [cell.strip(" `") for cell in line.split("|")[2:-1]]


@pytest.mark.parametrize("criterion", CRITERIA | FIELD_CRITERIA)
def test_each_pair_beats_a_random_design_or_is_refused_for_a_reason(criterion):
    works = zip(
        outcomes(formula_spec, formula_allows, criterion),
        outcomes(field_spec, field_allows, criterion),
        strict=True,
    )
    found = {search: MARKS[pair] for search, pair in zip(SEARCHES, works, strict=True)}
    assert found == dict(zip(manual_row("Criterion"), manual_row(f"`{criterion}`"), strict=True))
