"""Checks what a spec says is to be learned, and by which criterion and search."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from nextpoint.arrays import Floats
from nextpoint.criteria import registry as criteria
from nextpoint.criteria.assay import is_normal
from nextpoint.criteria.situation import Aim
from nextpoint.criteria.worth import Criterion
from nextpoint.engine.checks import check_numbers, choice
from nextpoint.engine.search_choice import search_of
from nextpoint.model.families import FAMILIES
from nextpoint.model.messages import about, suggestion
from nextpoint.model.model import Model
from nextpoint.model.structure import Structure
from nextpoint.search.task import Search
from nextpoint.space.space import Space
from nextpoint_client.errors import InvalidInput
from nextpoint_client.v1.spec_pb2 import Design, Spec


class Method(NamedTuple):
    criterion: Criterion
    search: Search
    aim: Aim


def method_of(spec: Spec, model: Model, space: Space, theta: Floats) -> Method:
    """`theta` holds some draws from the prior."""
    design, structure = spec.design, model.structure
    criterion = choice(
        "criterion", design.criterion or "information", criteria.CRITERIA, criteria.NOT_YET
    )
    search = search_of(design, space)
    check_numbers(design, model.clock)
    with about("design.targets"):
        check_quantities(design.targets, structure)
    for key in ("sd", "relative_sd"):
        with about(f"design.stop.{key}"):
            check_quantities((b.name for b in getattr(design.stop, key)), structure)
    if objection := criterion.objection(structure, tuple(design.targets)):
        raise InvalidInput(f"design.criterion: {design.criterion} cannot be used here: {objection}")
    targets = _independent_targets(model, design.targets, theta)
    return Method(criterion, search, Aim(targets, _at(design, structure), _limits(spec, structure)))


def _limits(spec: Spec, structure: Structure) -> Floats | None:
    limits = np.tile([-math.inf, math.inf], (len(structure.responses), 1))
    for side, key in enumerate(("lloq", "uloq")):
        given = {entry.name: entry.value for entry in getattr(spec, key)}
        for index, (name, law) in enumerate(structure.likelihoods):
            if name not in given:
                continue
            if FAMILIES[law.family].discrete or FAMILIES[law.family].support_arguments:
                raise InvalidInput(f"{key}.{name}: a {law.family} response cannot have one")
            if spec.design.criterion == "fisher_log_det" and not is_normal(law):
                raise InvalidInput(
                    f"{key}.{name}: under fisher_log_det it needs a normal or lognormal response"
                )
            limits[index, side] = given[name]
    return limits if np.isfinite(limits).any() else None


def check_quantities(names: Iterable[str], structure: Structure) -> None:
    known = structure.parameters + structure.quantities
    for name in names:
        if name in structure.defined and name not in known:
            raise InvalidInput(f"{name} must depend on a parameter, and on no input")
        if name not in known:
            raise InvalidInput(
                f"{name!r} is not a parameter or a defined quantity{suggestion(name, known)}"
            )


def _at(design: Design, structure: Structure) -> Floats:
    at = np.full(len(structure.parameters), np.nan)
    for entry in design.at:
        if entry.name not in structure.parameters:
            hint = suggestion(entry.name, structure.parameters)
            raise InvalidInput(f"design.at: {entry.name!r} is not a parameter{hint}")
        if not math.isfinite(entry.value):
            raise InvalidInput(f"design.at.{entry.name}: must be a finite number")
        at[structure.parameters.index(entry.name)] = entry.value
    return at


def _independent_targets(model: Model, names: Iterable[str], theta: Floats) -> tuple[str, ...]:
    """Leaves out a target that the others determine, as `ke` does a half-life."""
    structure = model.structure
    names = tuple(dict.fromkeys(names))
    if set(structure.parameters) <= set(names):
        return ()
    if set(names) <= set(structure.parameters):
        return names
    centre = theta[:, :1]
    steps = 1e-5 * np.diag(np.subtract(*np.quantile(theta, [0.75, 0.25], axis=1)))
    above, below = (model.quantities(model.defaults, centre + s, names) for s in (steps, -steps))
    kept: list[int] = []
    slopes = np.nan_to_num(above - below, posinf=0, neginf=0)
    slopes /= np.linalg.norm(slopes, axis=1, keepdims=True) + 1e-300
    for index in range(len(names)):
        rank = np.linalg.matrix_rank(slopes[[*kept, index]], tol=1e-6)
        if not slopes[index].any() or rank > slopes[kept].any(axis=1).sum():
            kept.append(index)
    return tuple(names[index] for index in kept)
