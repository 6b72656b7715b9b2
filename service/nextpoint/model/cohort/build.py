"""Checks the keys that make a model a cohort's: `individual` and `correlations`."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from nextpoint.arrays import Floats
from nextpoint.model.backends import NUMPY
from nextpoint.model.build import FormulaReader, build_model, check_name, declared_names
from nextpoint.model.cohort.cohort import Cohort, Hierarchy, named_as_declared
from nextpoint.model.messages import about, suggestion
from nextpoint.model.parser import Node
from nextpoint_client.errors import InvalidInput, LimitExceeded
from nextpoint_client.v1.spec_pb2 import Spec

MAX_INDIVIDUAL = 20
_TRIAL_DRAWS = 1024
# A prior with less room than this for its correlations is taken for a mistake.
_LEAST_CONSISTENT = 0.02


def build_cohort(spec: Spec, table_covariates: Sequence[str] = ()) -> Cohort:
    if len(spec.individual) > MAX_INDIVIDUAL:
        raise LimitExceeded(
            f"individual: there may be {MAX_INDIVIDUAL} at most, not {len(spec.individual)}"
        )
    if not spec.parameters:
        raise InvalidInput("parameters: a cohort needs at least one, for its population")
    single = Spec()
    single.CopyFrom(spec)
    single.ClearField("individual")
    kinds = declared_names(single)
    for entry in spec.individual:
        check_name("individual", entry.name, kinds)
        kinds[entry.name] = "individual"
    single.parameters.extend(spec.individual)
    with named_as_declared([entry.name for entry in spec.individual]):
        flat = build_model(single, table_covariates)
        reader = FormulaReader(kinds)
        reader.constants.extend(flat.constants)
        hierarchy = Hierarchy(flat.structure, len(spec.parameters), _correlations(spec, reader))
        cohort = Cohort(hierarchy, replace(flat, constants=np.array(reader.constants, float)))
        _check_levels(hierarchy)
    theta = cohort.trial_draws(flat.defaults, _TRIAL_DRAWS)
    _check_correlations(cohort, theta[: len(spec.parameters)])
    return cohort


def _correlations(spec: Spec, reader: FormulaReader) -> tuple[tuple[tuple[int, int], Node], ...]:
    names = [entry.name for entry in spec.individual]
    found: dict[tuple[int, int], Node] = {}
    for number, entry in enumerate(spec.correlations, 1):
        with about(key := f"correlations.{number}"):
            if len(entry.between) != 2 or len(set(entry.between)) != 2:
                raise InvalidInput("`between` takes two different names from `individual`")
            for name in entry.between:
                if name not in names:
                    raise InvalidInput(f"{name!r} is not in `individual`{suggestion(name, names)}")
            earlier, later = sorted(map(names.index, entry.between))
            if (later, earlier) in found:
                raise InvalidInput(f"{names[earlier]} and {names[later]} are listed twice")
            if not entry.value.strip():
                raise InvalidInput("it needs a `value`")
        found[later, earlier] = reader.value(f"{key}.value", entry.value)
    return tuple(found.items())


def _check_levels(hierarchy: Hierarchy) -> None:
    """What belongs to the population cannot depend on a subject."""
    structure = hierarchy.structure
    if structure.lagged:
        raise InvalidInput(
            "individual: previous() cannot be used in a cohort; write the dependence as `odes`"
        )
    for name in structure.discrete_parameters:
        key = "individual" if name in hierarchy.individual else "parameters"
        raise InvalidInput(
            f"{key}.{name}: in a cohort a parameter cannot be a count; for classes of "
            "subjects, draw u from uniform(0, 1) and write where(u < share, a, b)"
        )
    priors = structure.priors[: hierarchy.population_count]
    shared = [(f"parameters.{name}", law.arguments + law.limits) for name, law in priors]
    shared += [(f"correlations.{i}", (n,)) for i, (_, n) in enumerate(hierarchy.correlations, 1)]
    allowed = {*hierarchy.population, *structure.defined}
    for key, nodes in shared:
        if used := structure.reach(nodes) - allowed:
            raise InvalidInput(
                f"{key}: it belongs to the population, so it cannot depend on {min(used)}, which "
                "differs between subjects; use that under `individual` or `define`"
            )


def _check_correlations(cohort: Cohort, theta: Floats) -> None:
    hierarchy, flat = cohort.hierarchy, cohort.flat
    scope = hierarchy.scope(NUMPY, flat.constants, flat.defaults, theta)
    for number, (_, node) in enumerate(hierarchy.correlations, 1):
        if not np.all(inside := np.abs(scope(node)) < 1):
            rarely = f", and for {1 - np.mean(inside):.1%} of the prior it does not"
            raise InvalidInput(
                f"correlations.{number}: it must lie between -1 and 1{rarely * np.ndim(inside)}"
            )
    if np.mean(hierarchy.correlation_root(scope)[-1][-1] > 0) < _LEAST_CONSISTENT:
        raise InvalidInput(
            "correlations: no effects can have them all (their matrix is not positive definite)"
        )
