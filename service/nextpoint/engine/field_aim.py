"""Checks what a spec asks of a field's design: the criterion, its targets and the search."""

from dataclasses import dataclass, replace

import numpy as np

from nextpoint.arrays import Floats
from nextpoint.criteria.field.aim import Criterion, Targets
from nextpoint.criteria.field.nodes import Expanse
from nextpoint.criteria.field.objective import CRITERIA
from nextpoint.engine.checks import choice
from nextpoint.engine.criterion_settings import scales_of, weight_root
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
    expanse: Expanse
    # Whether the spec chose those places, and the criterion is about them.
    focused: bool
    search: Search


def make_aim(design: Design, field: Field, space: Space, over: Floats) -> FieldAim:
    name = design.criterion or "entropy"
    criterion = choice("criterion", name, CRITERIA)
    search = field_search(design, space, tabulated=not isinstance(field.covariance, str))
    if design.weights and name != "a_optimal":
        raise InvalidInput(f"design.weights: only a_optimal has weights, and this is {name}")
    with about("design.targets"):
        targets = _targets(design, name, field)
    names = [f"trend[{field.trend.names[index]}]" for index in targets.coefficients]
    if design.weights:
        with about("design.weights"):
            targets = replace(
                targets, combinations=weight_root(design, names) @ targets.combinations
            )
    _check_settings(design, name)
    if design.criterion_settings.scales:
        shares = np.array(scales_of(design, names))[:, None] ** -0.5
        criterion = CRITERIA["fisher_trace"]
        targets = replace(targets, combinations=shares * targets.combinations)
    spatial = criterion.spatial and targets.field
    if design.over and not (spatial or design.stop.HasField("max_sd")):
        raise InvalidInput(
            "design.over: it matters only to mean_variance, max_variance, stop.max_sd, and to "
            "a_optimal and e_optimal with the field among their targets"
        )
    if name in ("d_optimal", "information") and targets.field and field.scales[-1].given == 0:
        raise InvalidInput(
            f"design.criterion: with a noise_sd of 0, {name} is infinite for every design; use "
            "entropy, which ranks designs as it does with a little noise, or `targets: [trend]`"
        )
    focused = spatial and bool(design.over)
    return FieldAim(name, criterion, targets, Expanse(field, over), focused, search)


def _check_settings(design: Design, name: str) -> None:
    for key, value in design.criterion_settings.ListFields():
        path = f"design.criterion_settings.{key.name}"
        if key.name == "scales" and name != "fisher_scaled":
            raise InvalidInput(f"{path}: only fisher_scaled has scales, and this is {name}")
        if key.name == "prior" and not value:
            raise InvalidInput(
                f"{path}: a field's kernel is a prior, without which no variance is finite; the "
                "Fisher criteria leave out that of the trend"
            )
        if key.name not in ("scales", "prior") and value != "auto":
            raise InvalidInput(
                f"{path}: a field's posterior has a closed form, whose covariance does not depend "
                "on the results, so there is nothing to approximate"
            )


def _targets(design: Design, criterion: str, field: Field) -> Targets:
    names, trend_only = list(design.targets), CRITERIA[criterion].trend_only or bool(design.weights)
    if names and not CRITERIA[criterion].targeted:
        takers = listing(name for name, each in CRITERIA.items() if each.targeted)
        raise InvalidInput(f"{criterion} has no targets; {takers} do")
    singles = [f"trend[{name}]" for name in field.trend.names]
    why = "design.weights" if design.weights else criterion
    because = f": {CRITERIA[criterion].trend_only}" if CRITERIA[criterion].trend_only else ""
    if not singles and (trend_only or "trend" in names):
        raise InvalidInput(
            f"{why if trend_only else 'trend'} needs regressors in field.trend{because}"
        )
    chosen: list[int] = []
    for name in names or (["trend"] if trend_only else ["trend", "field"]):
        if name not in (known := ["trend", "field", *singles]):
            raise InvalidInput(
                f"{name!r} is no target of a field; there are {listing(known)}"
                f"{suggestion(name, known)}"
            )
        chosen += [i for i, single in enumerate(singles) if name in ("trend", single)]
    if trend_only and "field" in names:
        raise InvalidInput(
            f"{why} is about the trend alone, so `field` cannot be a target{because}"
        )
    coefficients = np.array(list(dict.fromkeys(chosen)), np.intp)
    whole = "field" in names or not (names or trend_only)
    return Targets(whole, coefficients, np.eye(len(singles))[coefficients])
