"""Checks a spec whose model is formulas."""

import numpy as np

from nextpoint.arrays import Floats
from nextpoint.criteria.situation import Aim
from nextpoint.engine.aim import method_of
from nextpoint.engine.checks import check_room, table_covariates
from nextpoint.engine.formula import FormulaProblem
from nextpoint.engine.problem import Problem
from nextpoint.model.build import build_model
from nextpoint.model.chain import walk
from nextpoint.model.model import Model
from nextpoint.space.build import build_space
from nextpoint.space.pools import make_pool
from nextpoint_client.errors import InvalidInput
from nextpoint_client.v1.spec_pb2 import Spec

_FOR_FIELDS = {"existing", "cost", "cost_budget", "travel", "start", "max_sd"}


def build_formula_problem(spec: Spec) -> FormulaProblem:
    refuse_field_keys(spec)
    model = build_model(spec, covariates_of_table(spec))
    space = build_space(spec, model.structure.covariates, model.defaults)
    levels = np.random.default_rng(0).uniform(1e-9, 1, (len(model.structure.priors), 256))
    theta = model.prior_draws(model.defaults, levels)[0]
    problem = FormulaProblem(spec, model, space, *method_of(spec, model, space, theta))
    check_problem(problem, problem.aim, theta)
    return problem


def refuse_field_keys(spec: Spec) -> None:
    for path, part in (("", spec), ("design.", spec.design), ("design.stop.", spec.design.stop)):
        for key, _ in part.ListFields():
            if key.name in _FOR_FIELDS:
                raise InvalidInput(f"{path}{key.name}: it needs a `field` as the model")


def covariates_of_table(spec: Spec) -> list[str]:
    keys = "parameters", "individual", "define", "responses"
    formulas = [(f"{key}.{f.name}", f.text) for key in keys for f in getattr(spec, key)]
    formulas += [(f"odes.{o.name}", text) for o in spec.odes for text in (o.rate, o.initial)]
    for number, dose in enumerate(spec.doses, 1):
        texts = dose.amount, dose.duration, dose.lag, dose.fraction
        formulas += [(f"doses.{dose.name or number}", text) for text in texts]
    declared = {f.name for f in spec.individual} | {ode.name for ode in spec.odes}
    used = table_covariates(spec, [(key, text) for key, text in formulas if text.strip()])
    return [name for name in used if name not in declared]


def check_problem(problem: Problem, aim: Aim, theta: Floats) -> None:
    """That the budget fits, and that the responses are defined. `theta` holds prior draws."""
    model = problem.model
    assert isinstance(model, Model)
    check_room(problem)
    probe = make_pool(problem.open_space, 24, np.random.default_rng(0)).points
    probe = probe[:: -(-len(probe) // 32)]
    _check_responses(model, theta, probe, "responses")
    if not np.isnan(aim.at).all():
        _check_responses(model, np.where(np.isnan(aim.at), theta.T, aim.at).T, probe, "design.at")


def _check_responses(model: Model, theta: Floats, probe: Floats, key: str) -> None:
    """Refuses a response whose distribution is invalid wherever it is tried."""
    count = len(model.structure.responses)
    unknown, levels = np.full((1, count), np.nan), np.full((1, count, 1), 0.5)
    first = next(walk(model, theta, probe[None], unknown, levels, None))
    if model.structure.dynamics and len(model.plan.doses):
        late = first.conditions[..., probe[:, model.clock] > model.plan.doses[0].time]
        if late.size and model.unsolved(theta, late[..., :1]).all():
            raise InvalidInput(
                f"{'odes' if key == 'responses' else key}: the equations could not be solved for "
                "any draw; look for a rate that is undefined, a negative lag or a dose that never "
                "reaches a steady state"
            )
    responses = model.distributions(theta, first.conditions)
    if model.structure.dynamics and not model.plan.doses:
        # The doses will come with the data; until then, proportional error has no spread.
        return
    for name, response in zip(model.structure.responses, responses, strict=True):
        if not np.any(response.valid()):
            broken = [rule for rule, holds in response.requirements() if not np.any(holds)]
            place = f"{key}.{name}" if key == "responses" else f"{key}: for {name}"
            cause = broken[0] if broken else "its arguments must be valid together"
            raise InvalidInput(f"{place}: {cause}, and at every point tried that is not so")
