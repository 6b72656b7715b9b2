"""Checks a spec whose model is a field."""

import math
from dataclasses import replace

import numpy as np

from nextpoint.arrays import Floats
from nextpoint.engine import field_plan, field_summary
from nextpoint.engine.checks import check_numbers, check_room, table_covariates
from nextpoint.engine.field import FieldProblem
from nextpoint.model.build import declared_names
from nextpoint.model.data import Readings
from nextpoint.model.field.build import build_field
from nextpoint.model.field.field import Domain, Field
from nextpoint.model.field.formulas import Formulas
from nextpoint.model.messages import about, listing
from nextpoint.space.build import build_space
from nextpoint.space.packing import packing
from nextpoint.space.pools import cover, every_point
from nextpoint.space.sites import read_sites
from nextpoint.space.space import Space
from nextpoint.space.tables import candidate_headings
from nextpoint_client.errors import Infeasible, InvalidInput, LimitExceeded
from nextpoint_client.geojson import DEFAULT_PLANE
from nextpoint_client.headings import name_and_unit
from nextpoint_client.v1.spec_pb2 import Spec

MAX_EXISTING = 2000
_COVER = 4096


def build_field_problem(given: Spec) -> FieldProblem:
    spec = _completed(given)
    design, keys = spec.design, spec.field
    formulas = [(f"define.{f.name}", f.text) for f in spec.define]
    formulas += [("field.trend", text) for text in keys.trend]
    formulas += [("field.noise_sd", keys.noise_sd), ("design.cost", design.cost)]
    supplied = table_covariates(spec, [formula for formula in formulas if formula[1]])
    covariates = (*(entry.name for entry in spec.covariates), *supplied)
    defaults = np.array([entry.value for entry in spec.covariates] + [math.nan] * len(supplied))
    space = build_space(spec, covariates, defaults)
    whole = space.unrestricted()
    if not len(sample := cover(whole, _COVER)):
        raise Infeasible("region: none of the inputs' allowed values is inside it")
    everywhere = every_point(whole)
    over = everywhere = sample if everywhere is None else everywhere
    lows, highs = np.array([(axis.starts[0], axis.ends[-1]) for axis in space.axes]).T
    field = build_field(spec, covariates, defaults, Domain(sample, lows, highs, everywhere))
    check_numbers(design, field.clock)
    _check_stop(spec, field)

    with about("existing"):
        if len(spec.existing) > MAX_EXISTING:
            raise LimitExceeded(f"there may be {MAX_EXISTING:,} at most")
        existing = _checked(field, read_sites(space, spec.existing, covariates))
    if keys.covariance:
        with about("forbidden"):
            # A row of a matrix has no cell around it.
            sites = _in_matrix(field, read_sites(space, spec.forbidden.sites, ()))
            space = replace(space, forbidden=sites)
    if whole.table is not None:
        with about("candidates"):
            _checked(field, everywhere)
    if design.over:
        with about("design.over"):
            over = _checked(field, read_sites(space, design.over, covariates))
    space = replace(space, taken=existing[:, : len(space.axes)])
    space = _with_travel(spec, field, _with_cost(spec, field, space, everywhere))
    problem = FieldProblem(
        spec, field, space, field_plan.make_aim(design, field, space, over), existing
    )
    check_room(problem)
    _check_search(problem)
    return problem


def _completed(given: Spec) -> Spec:
    """A copy, with the inputs that a matrix or a region implies, and a field's own defaults."""
    for key in ("parameters", "responses"):
        if getattr(given, key):
            raise InvalidInput(f"{key}: a `field` takes its place; give one or the other")
    if given.design.at:
        raise InvalidInput("design.at: a field has no parameters to fix; give its keys numbers")
    spec = Spec()
    spec.CopyFrom(given)
    spec.design.repeats = given.design.repeats
    if spec.field.covariance:
        _complete_site(spec)
    elif not spec.inputs and (spec.region or _has_degrees(spec)):
        spec.inputs.add(name=DEFAULT_PLANE[0], longitude=True)
        spec.inputs.add(name=DEFAULT_PLANE[1], latitude=True)
    if not spec.inputs:
        if columns := sorted(candidate_headings(spec)):
            raise InvalidInput(
                f"candidates: say which of {listing(columns)} are the coordinates, as in "
                "`inputs: {x: {}, y: {}}` or "
                "`inputs: {lon: {longitude: true}, lat: {latitude: true}}`"
            )
        raise InvalidInput("inputs: a field needs some, or a region, or a covariance matrix")
    declared_names(spec)
    return spec


def _has_degrees(spec: Spec) -> bool:
    return {name_and_unit(heading)[0] for heading in candidate_headings(spec)} >= {*DEFAULT_PLANE}


def _complete_site(spec: Spec) -> None:
    if not spec.inputs:
        spec.inputs.add(name="site")
    site, sites = spec.inputs[0], range(len(spec.field.covariance))
    if [entry.name for entry in spec.inputs] != ["site"]:
        raise InvalidInput("inputs: with a covariance matrix the one input is `site`")
    for key, _ in site.ListFields():
        if key.name in ("grid", "step", "clock"):
            raise InvalidInput(f"inputs.site.{key.name}: the sites are the rows of the matrix")
    if not set(site.values) <= set(sites):
        raise InvalidInput(f"inputs.site.values: each must be a whole number up to {sites[-1]}")
    site.values[:] = list(site.values or sites)


def _checked(field: Field, sites: Floats) -> Floats:
    """Refuses sites at which the model is not defined."""
    field.regressors(sites)
    field.noise_factors(sites)
    return _in_matrix(field, sites)


def _in_matrix(field: Field, sites: Floats) -> Floats:
    if isinstance(field.covariance, str):
        return sites
    if (unknown := ~np.isin(sites[:, 0], np.arange(len(field.covariance)))).any():
        raise InvalidInput(
            f"the matrix has no site {sites[unknown.argmax(), 0]:g}; they count from 0"
        )
    return sites


def _check_stop(spec: Spec, field: Field) -> None:
    known = field_summary.quantities(field)
    for key in ("sd", "relative_sd"):
        for bound in getattr(spec.design.stop, key):
            if bound.name not in known:
                learned = f"it learns {listing(known)}" if known else "it learns no parameter"
                raise InvalidInput(
                    f"design.stop.{key}: the field has no {bound.name!r}; {learned}, and max_sd "
                    "bounds the map"
                )


def _with_cost(spec: Spec, field: Field, space: Space, everywhere: Floats) -> Space:
    design = spec.design
    if not design.cost:
        if design.cost_budget:
            raise InvalidInput("design.cost_budget: it needs design.cost, what a site costs")
        return space
    formulas = Formulas(spec, field.structure.covariates)
    nodes = (formulas.node("design.cost", design.cost),)
    priced = replace(field, structure=formulas.structure, constants=np.array(formulas.constants))

    def cost(points: Floats) -> Floats:
        costs = priced.evaluate(nodes, points)[0]
        return np.where(costs >= 0, costs, np.inf)

    allowed = everywhere[space.clear(everywhere)]
    if (wrong := np.isinf(cost(allowed))).any():
        where = field.describe(allowed[wrong.argmax()])
        raise InvalidInput(
            f"design.cost: it must be a number of zero or more, and is not at {where}"
        )
    # Costs of 0.1 and 0.2 fit a budget of 0.3.
    return replace(space, cost=cost, funds=design.cost_budget * (1 + 1e-13) or math.inf)


def _with_travel(spec: Spec, field: Field, space: Space) -> Space:
    design, names = spec.design, field.structure.inputs
    if not design.travel:
        if design.start:
            raise InvalidInput("design.start: it needs design.travel, how far a sensor may move")
        return space
    if field.clock is not None:
        raise InvalidInput("design.travel: it cannot be used with a clock; its stages are the time")
    if spec.field.covariance:
        raise InvalidInput("design.travel: the sites of a covariance matrix have no distances")
    sensors = design.batch or len(design.start) or 1
    if len(design.start) not in (0, 1, sensors):
        raise InvalidInput(
            f"design.start: give one row for all sensors, or one for each of the {sensors} that "
            f"design.batch moves, not {len(design.start)}"
        )
    design.batch = sensors
    check_numbers(design, field.clock)
    origins = np.full((sensors, len(names)), np.nan)
    if design.start:
        with about("design.start"):
            origins[:] = read_sites(space, design.start, ())
    return replace(space, origins=origins, travel=design.travel)


def _check_search(problem: FieldProblem) -> None:
    if problem.spec.design.search in ("", "auto"):
        return
    space, field = problem.open_space, problem.model
    none = np.zeros((0, len(field.structure.settings)))
    readings = Readings(none, none[:, :1], none[:, :1], (), field.defaults)
    prior = problem.believe(readings, none, None)
    batch = problem.spec.design.batch or 1
    fallback = packing(space, min(batch, problem.budget or batch))
    field_plan.check_search(problem.aim, prior, space, fallback)
