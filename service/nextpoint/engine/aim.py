"""Checks what a spec says is to be learned, and by which criterion and search."""

import math
from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from nextpoint.arrays import Floats
from nextpoint.criteria.assay import is_normal
from nextpoint.criteria.registry import CRITERIA
from nextpoint.criteria.situation import Aim
from nextpoint.criteria.worth import Criterion
from nextpoint.engine.checks import check_numbers, choice
from nextpoint.engine.criterion_settings import refuse_unused, settings_of, weight_root
from nextpoint.engine.search_choice import search_of
from nextpoint.model.families import FAMILIES
from nextpoint.model.messages import about, listing, suggestion
from nextpoint.model.model import Model
from nextpoint.model.structure import Structure
from nextpoint.search.task import Search
from nextpoint.space.pools import cover, grid_size
from nextpoint.space.sites import read_sites
from nextpoint.space.space import Space
from nextpoint_client.errors import InvalidInput, LimitExceeded
from nextpoint_client.v1.spec_pb2 import Design, Spec

MAX_OVER = 4096
# The places that stand for the whole space: with one input, and with more.
_EVEN_PLACES = 129, 1024
_FOR_COHORTS = "information", "fisher_log_det", "d_optimal", "a_optimal", "e_optimal"


class Method(NamedTuple):
    criterion: Criterion
    search: Search
    aim: Aim


def method_of(spec: Spec, model: Model, space: Space, theta: Floats) -> Method:
    """`theta` holds some draws from the prior."""
    design, structure = spec.design, model.structure
    name = design.criterion or "information"
    criterion = choice("criterion", name, CRITERIA)
    if spec.individual:
        _check_for_cohort(design, name)
    for key in ("targets", "over", "weights"):
        if getattr(design, key):
            refuse_unused(name, key, f"design.{key}")
    search = search_of(design, space)
    check_numbers(design, model.clock)
    with about("design.targets"):
        check_quantities(design.targets, structure)
    for key in ("sd", "relative_sd"):
        with about(f"design.stop.{key}"):
            check_quantities((b.name for b in getattr(design.stop, key)), structure)
    if objection := criterion.objection(structure, tuple(design.targets)):
        raise InvalidInput(f"design.criterion: {name} cannot be used here: {objection}")
    targets = tuple(dict.fromkeys(design.targets))
    if criterion.distinct_targets:
        targets = _independent_targets(model, targets, theta)
    settings, combinations = settings_of(design, name, structure, targets), None
    if design.weights:
        with about("design.weights"):
            combinations = weight_root(design, targets or structure.parameters)
    linearised = (design.at or not settings.prior) and name not in ("information", "entropy")
    if linearised and (objection := CRITERIA["fisher_log_det"].objection(structure, targets)):
        key = "at" if design.at else "criterion_settings.prior"
        raise InvalidInput(f"design.{key}: it cannot be used with {name} here: {objection}")
    over = _over(design, space, structure) if "over" in criterion.uses else None
    limits = _limits(spec, structure)
    return Method(
        criterion,
        search,
        Aim(targets, _at(design, structure), limits, settings, combinations, over),
    )


def _check_for_cohort(design: Design, name: str) -> None:
    if name not in _FOR_COHORTS:
        raise InvalidInput(
            f"design.criterion: {name} is for one set of parameters, and a cohort has a set for "
            f"each subject too; it has {listing(_FOR_COHORTS)}"
        )
    if design.weights and not design.targets:
        raise InvalidInput("design.weights: in a cohort they need `targets`, to name their rows")
    for key, _ in design.criterion_settings.ListFields():
        raise InvalidInput(
            f"design.criterion_settings.{key.name}: a cohort's criteria integrate out each "
            "subject's effects by linearising, and have no settings"
        )


def _over(design: Design, space: Space, structure: Structure) -> Floats:
    """A covariate that neither the row nor its candidate gives is left NaN, for the subject's."""
    blank = replace(space, covariates=np.full(len(structure.covariates), np.nan)).unrestricted()
    if not design.over:
        finite = space.table is not None or grid_size(space) <= MAX_OVER
        return cover(blank, MAX_OVER if finite else _EVEN_PLACES[len(space.axes) > 1])
    with about("design.over"):
        if len(design.over) > MAX_OVER:
            raise LimitExceeded(f"a formula model may have {MAX_OVER:,} rows at most")
        return read_sites(blank, design.over, structure.covariates)


def _limits(spec: Spec, structure: Structure) -> Floats | None:
    limits = np.tile([-math.inf, math.inf], (len(structure.responses), 1))
    for side, key in enumerate(("lloq", "uloq")):
        given = {entry.name: entry.value for entry in getattr(spec, key)}
        for index, (name, law) in enumerate(structure.likelihoods):
            if name not in given:
                continue
            if FAMILIES[law.family].discrete or FAMILIES[law.family].support_arguments:
                raise InvalidInput(f"{key}.{name}: a {law.family} response cannot have one")
            criterion = spec.design.criterion or "information"
            if criterion == "entropy":
                raise InvalidInput(
                    f"{key}.{name}: a censored reading is neither a count nor continuous, so it "
                    "has no entropy; use information"
                )
            if criterion.startswith("fisher") and not is_normal(law):
                raise InvalidInput(
                    f"{key}.{name}: under {criterion} it needs a normal or lognormal response"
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
