"""Checks what a spec asks of a field's design: the criterion, its targets and the search."""

from dataclasses import dataclass

import numpy as np

from nextpoint.arrays import Floats
from nextpoint.criteria import registry as formula_criteria
from nextpoint.criteria.field.aim import Criterion, Targets
from nextpoint.criteria.field.objective import CRITERIA
from nextpoint.engine.checks import choice
from nextpoint.engine.field_search import field_search
from nextpoint.model.field.field import Field
from nextpoint.model.messages import about, listing, suggestion
from nextpoint.search.task import Search
from nextpoint.space.space import Space
from nextpoint_client.errors import InvalidInput
from nextpoint_client.v1.spec_pb2 import Design


@dataclass(frozen=True, eq=False)
class FieldAim:
    name: str
    criterion: Criterion
    targets: Targets
    # [points, settings]: where the field matters.
    over: Floats
    # Whether the spec chose those places, and the criterion is about them.
    focused: bool
    search: Search


def make_aim(design: Design, field: Field, space: Space, over: Floats) -> FieldAim:
    name = design.criterion or "entropy"
    if name in formula_criteria.CRITERIA:
        raise InvalidInput(
            f"design.criterion: {name} is for formula models; a field has {listing(CRITERIA)}. "
            "The information gain is d_optimal"
        )
    criterion = choice("criterion", name, CRITERIA, formula_criteria.NOT_YET)
    search = field_search(design, space, tabulated=not isinstance(field.covariance, str))
    if design.weights and name != "a_optimal":
        raise InvalidInput(f"design.weights: only a_optimal has weights, and this is {name}")
    with about("design.targets"):
        targets = _targets(design, name, field)
    if design.weights:
        with about("design.weights"):
            targets = _weighted(targets, design, field)
    spatial = criterion.spatial and targets.field
    if design.over and not (spatial or design.stop.HasField("max_sd")):
        raise InvalidInput(
            "design.over: it matters only to mean_variance, max_variance, stop.max_sd, and to "
            "a_optimal and e_optimal with the field among their targets"
        )
    if name == "d_optimal" and targets.field and field.scales[-1].given == 0:
        raise InvalidInput(
            "design.criterion: with a noise_sd of 0, d_optimal is infinite for every design; use "
            "entropy, which ranks designs as it does with a little noise, or `targets: [trend]`"
        )
    return FieldAim(name, criterion, targets, over, spatial and bool(design.over), search)


def _targets(design: Design, criterion: str, field: Field) -> Targets:
    names, trend_only = list(design.targets), criterion == "fisher_trace" or bool(design.weights)
    if names and not CRITERIA[criterion].targeted:
        takers = listing(name for name, each in CRITERIA.items() if each.targeted)
        raise InvalidInput(f"{criterion} has no targets; {takers} do")
    singles = [f"trend[{name}]" for name in field.trend.names]
    why = "design.weights" if design.weights else criterion
    if not singles and (trend_only or "trend" in names):
        raise InvalidInput(f"{why if trend_only else 'trend'} needs regressors in field.trend")
    chosen: list[int] = []
    for name in names or (["trend"] if trend_only else ["trend", "field"]):
        if name not in (known := ["trend", "field", *singles]):
            raise InvalidInput(
                f"{name!r} is no target of a field; there are {listing(known)}"
                f"{suggestion(name, known)}"
            )
        chosen += [i for i, single in enumerate(singles) if name in ("trend", single)]
    if trend_only and "field" in names:
        raise InvalidInput(f"{why} is about the trend alone, so `field` cannot be a target")
    coefficients = np.array(list(dict.fromkeys(chosen)), np.intp)
    whole = "field" in names or not (names or trend_only)
    return Targets(whole, coefficients, np.eye(len(singles))[coefficients])


def _weighted(targets: Targets, design: Design, field: Field) -> Targets:
    rows, size = [list(row.values) for row in design.weights], len(targets.coefficients)
    if len(rows) != size or any(len(row) != size for row in rows):
        names = listing(field.trend.names[index] for index in targets.coefficients)
        raise InvalidInput(f"it must be {size} by {size}: a row and a column for each of {names}")
    weights = np.array(rows)
    if not np.isfinite(weights).all() or not weights.any():
        raise InvalidInput("it must hold finite numbers, not all of them zero")
    # Coefficients differ in their units, so each weight is judged against its row's and column's.
    sizes = np.sqrt(np.abs(weights.diagonal()))
    sizes[sizes == 0] = 1e-9 * sizes.max() or 1
    scaled = weights / np.outer(sizes, sizes)
    if np.abs(scaled - scaled.T).max() > 1e-6:
        raise InvalidInput("it must be symmetric")
    values, axes = np.linalg.eigh(scaled)
    if values[0] < -1e-6 * size:
        raise InvalidInput("it must be positive semi-definite, or a variance would count as a gain")
    kept = values > 1e-12
    root = np.sqrt(values[kept, None]) * axes.T[kept] * sizes
    return Targets(False, targets.coefficients, root @ targets.combinations)
