"""Checks the keys on subjects, deadlines and limits, which the loop applies to any model."""

import math

from nextpoint.engine.problem import Problem
from nextpoint.model.messages import about, suggestion
from nextpoint.space.hours import during
from nextpoint_client.errors import Infeasible, InvalidInput, LimitExceeded
from nextpoint_client.v1.spec_pb2 import Spec

MAX_COHORT = 1000
MAX_GROUPS = 20
# A dose that is not in the plan is called this, and then the id of its record.
EXTRA = "extra"


def check_kind(spec: Spec) -> None:
    """Refuses a key that this kind of model would ignore."""
    given = {key.name for key, _ in spec.ListFields()}
    given |= {f"design.{key.name}" for key, _ in spec.design.ListFields()}
    if "field" in given:
        for key in ("individual", "odes", "doses", "lloq", "uloq", "design.window"):
            if key in given:
                raise InvalidInput(f"{key}: it cannot be used with a `field`")
    for key in ("correlations", "design.subjects", "design.groups", "design.information"):
        if key in given and "individual" not in given:
            raise InvalidInput(f"{key}: it needs `individual`, which says how subjects differ")
    if "doses" in given and "odes" not in given:
        raise InvalidInput("doses: they need `odes` to go into")
    if {"design.subjects", "design.groups"} <= given:
        raise InvalidInput("design.groups: each has its own `subjects`; drop design.subjects")


def check_loop_keys(problem: Problem) -> None:
    spec, structure = problem.spec, problem.model.structure
    _check_cohort(problem)
    _check_dose_names(spec)
    lower = {entry.name: entry.value for entry in spec.lloq}
    for key in ("lloq", "uloq"):
        for limit in getattr(spec, key):
            with about(f"{key}.{limit.name}"):
                if limit.name not in structure.responses:
                    hint = suggestion(limit.name, structure.responses)
                    raise InvalidInput(f"it is not a response{hint}")
                if not math.isfinite(limit.value):
                    raise InvalidInput("must be a finite number")
                if key == "uloq" and limit.value <= lower.get(limit.name, -math.inf):
                    raise InvalidInput("must be above the `lloq`")
                if objection := problem.needs_exact(limit.name):
                    raise InvalidInput(f"it censors readings, but {objection}")
    if spec.design.HasField("window"):
        with about("design.window"):
            check_window(problem, spec.design.window)
    _check_times(problem)


def check_window(problem: Problem, efficiency: float) -> None:
    if problem.spec.HasField("field"):
        raise InvalidInput("it cannot be used with a `field`")
    if problem.model.clock is None:
        raise InvalidInput("it needs an input with `clock: true`")
    if problem.space.table is not None:
        raise InvalidInput("it cannot be used with `candidates`, which allow no times in between")
    if not 0 < efficiency < 1:
        raise InvalidInput("give the efficiency to keep, between 0 and 1, such as 0.9")


def _check_dose_names(spec: Spec) -> None:
    names = [dose.name or str(position) for position, dose in enumerate(spec.doses, 1)]
    for index, name in enumerate(names):
        with about(f"doses[{index}].name"):
            if ":" in name or name.startswith(EXTRA) or name != name.strip():
                raise InvalidInput(f"it may not have a colon, or start with a space or {EXTRA!r}")
            if names.index(name) < index:
                raise InvalidInput(f"{name!r} is the name of an earlier dose")


def _check_cohort(problem: Problem) -> None:
    design, known = problem.spec.design, problem.model.structure.covariates
    if design.HasField("subjects") and not design.subjects:
        raise InvalidInput("design.subjects: must be more than zero")
    if len(design.groups) > MAX_GROUPS:
        raise LimitExceeded(f"design.groups: there may be {MAX_GROUPS} at most")
    if design.subjects + sum(group.subjects for group in design.groups) > MAX_COHORT:
        key = "groups" if design.groups else "subjects"
        raise LimitExceeded(f"design.{key}: a cohort may have {MAX_COHORT:,} subjects at most")
    for index, group in enumerate(design.groups):
        with about(f"design.groups[{index}]"):
            if not group.subjects:
                raise InvalidInput("subjects must be more than zero")
            for entry in group.covariates:
                if entry.name not in known:
                    hint = suggestion(entry.name, known)
                    raise InvalidInput(f"{entry.name!r} is not a covariate{hint}")
                if not math.isfinite(entry.value):
                    raise InvalidInput(f"{entry.name} must be a finite number")


def _check_times(problem: Problem) -> None:
    design, clock, calendar = problem.spec.design, problem.model.clock, problem.calendar
    if clock is None:
        if design.HasField("deadline"):
            raise InvalidInput("design.deadline: it needs an input with `clock: true`")
        return
    space, axis = problem.open_space, problem.space.axes[clock]
    if design.HasField("deadline"):
        if not math.isfinite(design.deadline):
            raise InvalidInput("design.deadline: must be a finite number")
        if not len(axis.within(axis.low, design.deadline).starts):
            raise Infeasible(f"design.deadline: {axis.name} has no allowed value by then")
    if calendar and not calendar.start and not problem.follows_subjects:
        raise InvalidInput(f"inputs.{axis.name}.time_zone: it needs a `start`")
    if calendar and calendar.start and calendar.hours:
        hours = calendar.open_times(calendar.start, axis.low, axis.high)
        if during(space, clock, hours).empty:
            raise Infeasible(f"inputs.{axis.name}.hours: no allowed time lies within them")
