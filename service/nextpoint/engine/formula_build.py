"""Checks a spec whose model is formulas."""

import math
from collections.abc import Iterable

import numpy as np

from nextpoint.arrays import Floats
from nextpoint.criteria import registry as criteria
from nextpoint.criteria.situation import Aim
from nextpoint.engine.checks import check_numbers, check_room, choice, table_covariates
from nextpoint.engine.formula import FormulaProblem
from nextpoint.model.build import build_model
from nextpoint.model.chain import walk
from nextpoint.model.messages import about, suggestion
from nextpoint.model.model import Model
from nextpoint.model.structure import Structure
from nextpoint.search import registry as searches
from nextpoint.space.build import build_space
from nextpoint.space.pools import make_pool
from nextpoint_client.errors import InvalidInput
from nextpoint_client.v1.spec_pb2 import Design, Spec

_FOR_FIELDS = {"existing", "over", "weights", "cost", "cost_budget", "travel", "start", "max_sd"}


def build_formula_problem(spec: Spec) -> FormulaProblem:
    _refuse_field_keys(spec)
    keys = "parameters", "define", "responses"
    formulas = [(f"{key}.{f.name}", f.text) for key in keys for f in getattr(spec, key)]
    model = build_model(spec, table_covariates(spec, formulas))
    space = build_space(spec, model.structure.covariates, model.defaults)
    design = spec.design
    criterion = choice(
        "criterion", design.criterion or "information", criteria.CRITERIA, criteria.NOT_YET
    )
    if design.search == "branch_and_bound":
        raise InvalidInput("design.search: branch_and_bound is for fields, not for formula models")
    search = choice("search", design.search or "auto", searches.SEARCHES, searches.NOT_YET)
    if search.needs_coordinates and space.table is not None:
        raise InvalidInput(
            f"design.search: {design.search} moves points freely, which candidates do not allow"
        )
    check_numbers(design, model.clock)
    with about("design.targets"):
        _check_quantities(design.targets, model.structure)
    for key in ("sd", "relative_sd"):
        with about(f"design.stop.{key}"):
            _check_quantities((b.name for b in getattr(design.stop, key)), model.structure)
    if objection := criterion.objection(model.structure, tuple(design.targets)):
        raise InvalidInput(f"design.criterion: {design.criterion} cannot be used here: {objection}")

    rng = np.random.default_rng(0)
    theta = model.prior_draws(
        model.defaults, rng.uniform(1e-9, 1, (len(model.structure.priors), 256))
    )[0]
    aim = Aim(_independent_targets(model, design.targets, theta), _at(design, model.structure))
    problem = FormulaProblem(spec, model, space, criterion, search, aim)
    check_room(problem)
    probe = make_pool(problem.open_space, 24, rng).points
    probe = probe[:: -(-len(probe) // 32)]
    _check_responses(model, theta, probe, "responses")
    if design.at:
        _check_responses(model, np.where(np.isnan(aim.at), theta.T, aim.at).T, probe, "design.at")
    return problem


def _refuse_field_keys(spec: Spec) -> None:
    for path, part in (("", spec), ("design.", spec.design), ("design.stop.", spec.design.stop)):
        for key, _ in part.ListFields():
            if key.name in _FOR_FIELDS:
                raise InvalidInput(f"{path}{key.name}: it needs a `field` as the model")


def _check_quantities(names: Iterable[str], structure: Structure) -> None:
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


def _check_responses(model: Model, theta: Floats, probe: Floats, key: str) -> None:
    """Refuses a response whose distribution is invalid wherever it is tried."""
    count = len(model.structure.responses)
    unknown, levels = np.full((1, count), np.nan), np.full((1, count, 1), 0.5)
    first = next(walk(model, theta, probe[None], unknown, levels, None))
    responses = model.distributions(theta, first.conditions)
    for name, response in zip(model.structure.responses, responses, strict=True):
        if not np.any(response.valid()):
            broken = [rule for rule, holds in response.requirements() if not np.any(holds)]
            place = f"{key}.{name}" if key == "responses" else f"{key}: for {name}"
            cause = broken[0] if broken else "its arguments must be valid together"
            raise InvalidInput(f"{place}: {cause}, and at every point tried that is not so")
