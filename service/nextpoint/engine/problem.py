"""A whole spec, checked: the model, the space and the way to design."""

import math
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

import numpy as np

from nextpoint.arrays import Floats, quietly
from nextpoint.criteria import registry as criteria
from nextpoint.criteria.situation import Aim
from nextpoint.criteria.worth import Criterion
from nextpoint.model.build import build_model
from nextpoint.model.cells import all_columns
from nextpoint.model.chain import walk
from nextpoint.model.messages import about, listing, suggestion
from nextpoint.model.model import Model
from nextpoint.model.parser import Name, nodes_of, parse
from nextpoint.model.structure import Structure
from nextpoint.posterior.particles import PARTICLES, Particles, from_prior
from nextpoint.search import registry as searches
from nextpoint.search.task import Search
from nextpoint.space.build import build_space
from nextpoint.space.pools import make_pool, packing
from nextpoint.space.space import Space
from nextpoint_client.errors import Infeasible, InvalidInput, LimitExceeded
from nextpoint_client.v1.spec_pb2 import Design, NamedNumber, Spec

MAX_PLAN = 1000
DEFAULT_TIME_LIMIT = 60.0

Entry = TypeVar("Entry")


@dataclass(frozen=True, eq=False)
class Problem:
    spec: Spec
    model: Model
    space: Space
    criterion: Criterion
    search: Search
    aim: Aim

    @property
    def budget(self) -> int | None:
        return self.spec.design.budget or None

    @cached_property
    def open_space(self) -> Space:
        """The space before anything has happened."""
        return self.space.restricted({}, self.space.taken, self.space.taken, self.model.defaults)

    def prior(self, covariates: Floats) -> Particles:
        return from_prior(self.model, covariates, PARTICLES, np.random.default_rng(self.spec.seed))


@quietly
def build_problem(spec: Spec) -> Problem:
    """Raises a refusal that names the key. It compiles nothing."""
    model = build_model(spec, _table_covariates(spec))
    space = build_space(spec, model.structure.covariates, model.defaults)
    design = spec.design
    criterion = _choice(
        "criterion", design.criterion or "information", criteria.CRITERIA, criteria.NOT_YET
    )
    search = _choice("search", design.search or "auto", searches.SEARCHES, searches.NOT_YET)
    if search.needs_coordinates and space.table is not None:
        raise InvalidInput(
            f"design.search: {design.search} moves points freely, which candidates do not allow"
        )
    _check_numbers(design, model)
    with about("design.targets"):
        _check_quantities(design.targets, model.structure)
    for key in ("sd", "relative_sd"):
        with about(f"design.stop.{key}"):
            _check_bounds(getattr(design.stop, key), model.structure)
    if objection := criterion.objection(model.structure, tuple(design.targets)):
        raise InvalidInput(f"design.criterion: {design.criterion} cannot be used here: {objection}")

    rng = np.random.default_rng(0)
    theta = model.prior_draws(
        model.defaults, rng.uniform(1e-9, 1, (len(model.structure.priors), 256))
    )[0]
    aim = Aim(_independent_targets(model, design.targets, theta), _at(design, model.structure))
    problem = Problem(spec, model, space, criterion, search, aim)
    _check_room(problem)
    probe = make_pool(problem.open_space, 24, rng).points
    probe = probe[:: -(-len(probe) // 32)]
    _check_responses(model, theta, probe, "responses")
    if design.at:
        _check_responses(model, np.where(np.isnan(aim.at), theta.T, aim.at).T, probe, "design.at")
    return problem


def _table_covariates(spec: Spec) -> list[str]:
    """The candidates' further columns that some formula uses."""
    if not spec.candidates:
        return []
    declared = [*spec.inputs, *spec.covariates, *spec.parameters, *spec.define, *spec.responses]
    used: set[str] = set()
    for key in ("parameters", "define", "responses"):
        for formula in getattr(spec, key):
            with about(f"{key}.{formula.name}"):
                used.update(n.name for n in nodes_of(parse(formula.text)) if isinstance(n, Name))
    columns = {column.strip().casefold() for column in all_columns(spec.candidates)}
    undeclared = used - {entry.name for entry in declared} - {"pi"}  # type: ignore[attr-defined]
    return sorted(name for name in undeclared if name.casefold() in columns)


def _choice(key: str, name: str, known: Mapping[str, Entry], not_yet: Collection[str]) -> Entry:
    if name in known:
        return known[name]
    problem = "is not supported yet" if name in not_yet else "is unknown"
    hint = "" if name in not_yet else suggestion(name, known)
    raise InvalidInput(f"design.{key}: {name!r} {problem}; there are {listing(known)}{hint}")


def _check_numbers(design: Design, model: Model) -> None:
    for key in ("batch", "budget", "time_limit"):
        if design.HasField(key) and not 0 < getattr(design, key) < math.inf:
            raise InvalidInput(f"design.{key}: must be more than zero")
    if design.stop.HasField("gain") and not 0 < design.stop.gain < math.inf:
        raise InvalidInput("design.stop.gain: must be more than zero")
    if not 0 <= design.lead_time < math.inf:
        raise InvalidInput("design.lead_time: must be zero or more")
    if design.lead_time and model.clock is None:
        raise InvalidInput("design.lead_time: it needs an input with `clock: true`")
    if design.batch > MAX_PLAN:
        raise LimitExceeded(f"design.batch: a stage may have {MAX_PLAN:,} points at most")
    if design.budget > MAX_PLAN and model.clock is not None:
        raise LimitExceeded(
            f"design.budget: under a clock the whole budget is planned, {MAX_PLAN:,} points at most"
        )


def _check_quantities(names: Iterable[str], structure: Structure) -> None:
    known = structure.parameters + structure.quantities
    for name in names:
        if name in structure.defined and name not in known:
            raise InvalidInput(f"{name} must depend on a parameter, and on no input")
        if name not in known:
            raise InvalidInput(
                f"{name!r} is not a parameter or a defined quantity{suggestion(name, known)}"
            )


def _check_bounds(bounds: Collection[NamedNumber], structure: Structure) -> None:
    _check_quantities((bound.name for bound in bounds), structure)
    for bound in bounds:
        if not 0 < bound.value < math.inf:
            raise InvalidInput(f"the bound for {bound.name} must be more than zero")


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


def _check_room(problem: Problem) -> None:
    batch, budget = problem.spec.design.batch or 1, problem.budget
    key, wanted = ("budget", budget) if budget else ("batch", batch)
    wanted = min(wanted, MAX_PLAN)
    if (room := len(packing(problem.open_space, wanted))) < wanted:
        raise Infeasible(f"design.{key}: {no_room(problem.open_space, wanted, room)}")


def no_room(space: Space, wanted: int, room: int) -> str:
    exact = np.count_nonzero(space.gaps) <= 1
    verdict = f"only {room} fit" if exact else f"room was found for only {room}"
    return f"{wanted} points are infeasible within the inputs' limits and gaps; {verdict}"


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
