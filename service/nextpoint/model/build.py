"""Checks the model keys of a spec, and separates its structure from its numbers."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from graphlib import CycleError

import numpy as np

from nextpoint.arrays import Floats
from nextpoint.model.cells import all_columns
from nextpoint.model.dynamics.build import check_uses, read_dynamics
from nextpoint.model.dynamics.method import analysed
from nextpoint.model.dynamics.regimen import Regimen
from nextpoint.model.messages import about, listing
from nextpoint.model.model import Model
from nextpoint.model.parser import Call, Name, Node, Traced, check_depth
from nextpoint.model.reader import FormulaReader as FormulaReader
from nextpoint.model.structure import Structure, shared
from nextpoint_client.errors import InvalidInput, LimitExceeded
from nextpoint_client.v1.spec_pb2 import Spec

RESERVED = ("point", "subject", "pi")
MOST = {
    "inputs": 20,
    "covariates": 100,
    "parameters": 100,
    "odes": 20,
    "define": 500,
    "responses": 20,
}


def build_model(spec: Spec, table_covariates: Sequence[str] = ()) -> Model:
    """`table_covariates` are further covariates, without defaults, that the candidates supply."""
    kinds = declared_names(spec) | dict.fromkeys(table_covariates, "covariates")
    for key in ("parameters", "responses"):
        if not getattr(spec, key):
            raise InvalidInput(f"{key}: the model needs at least one")
    reader = FormulaReader(kinds, _calls(spec) if spec.model else None)
    structure = Structure(
        inputs=tuple(entry.name for entry in spec.inputs),
        covariates=(*(entry.name for entry in spec.covariates), *table_covariates),
        priors=tuple((f.name, reader.law(f"parameters.{f.name}", f.text)) for f in spec.parameters),
        definitions=tuple((f.name, reader.value(f"define.{f.name}", f.text)) for f in spec.define),
        likelihoods=tuple(
            (f.name, reader.law(f"responses.{f.name}", f.text)) for f in spec.responses
        ),
    )
    structure, plan = shared(structure), Regimen()
    if spec.odes:
        dynamics, plan, written = read_dynamics(spec, reader)
        check_definitions(structure := replace(structure, dynamics=dynamics), kinds)
        check_uses(structure, written)
    _check_dependencies(structure, kinds)
    clock = next((index for index, entry in enumerate(spec.inputs) if entry.clock), None)
    if structure.lagged and clock is None:
        raise InvalidInput("inputs: previous() needs an order; give one input `clock: true`")
    for entry in spec.covariates:
        if not math.isfinite(entry.value):
            raise InvalidInput(f"covariates.{entry.name}: must be a finite number")
    defaults = [entry.value for entry in spec.covariates] + [math.nan] * len(table_covariates)
    constants = np.array(reader.constants, float)
    model = Model(structure, constants, np.array(defaults, float), clock, plan)
    for name in table_covariates:
        if name in model.subject_covariates:
            raise InvalidInput(
                f"covariates: {name} is used apart from any point, so it needs a default here"
            )
    return _with_dynamics(model, spec) if spec.odes else model


def _calls(spec: Spec) -> Mapping[str, Traced]:
    from nextpoint.model.plugins.tracing import traced

    return traced(spec.model, spec.model_record.arguments).calls


def declared_names(spec: Spec) -> dict[str, str]:
    """The key under which each name is declared."""
    kinds: dict[str, str] = {}
    for key, most in MOST.items():
        entries = getattr(spec, key)
        if len(entries) > most:
            raise LimitExceeded(f"{key}: there may be {most} at most, not {len(entries)}")
        for entry in entries:
            check_name(key, entry.name, kinds)
            kinds[entry.name] = key
    return kinds


def check_name(key: str, name: str, kinds: dict[str, str]) -> None:
    if not name.isidentifier():
        raise InvalidInput(
            f"{key}: {name!r} is not a valid name; use letters, digits and underscores"
        )
    if name in RESERVED:
        raise InvalidInput(f"{key}.{name}: {listing(RESERVED)} are reserved names")
    if name in kinds:
        raise InvalidInput(f"{key}.{name}: that name is already used in {kinds[name]}")


def check_definitions(structure: Structure, kinds: dict[str, str]) -> None:
    """Refuses cycles, and nesting too deep to evaluate."""
    try:
        order = structure.evaluation_order
    except CycleError as error:
        cycle = [name for name in error.args[1][:0:-1] if name in kinds]
        cycle.append(cycle[0])
        raise InvalidInput(
            f"{kinds[cycle[0]]}.{cycle[0]}: it depends on itself ({' uses '.join(cycle)})"
        ) from None

    depths: dict[str, int] = {}

    def depth(node: Node) -> int:
        if isinstance(node, Call):
            return 1 + max(map(depth, node.arguments))
        return 1 + depths.get(node.name, 0) if isinstance(node, Name) else 1

    for name in order:
        if name in structure.defined:
            with about(f"define.{name}"):
                depths[name] = check_depth(depth(structure.defined[name]))


def _check_dependencies(structure: Structure, kinds: dict[str, str]) -> None:
    check_definitions(structure, kinds)
    local = set(structure.conditions) - set(structure.covariates)
    for name, law in structure.priors:
        if used := structure.reach(law.arguments + law.limits) & local:
            raise InvalidInput(
                f"parameters.{name}: a prior cannot depend on {min(used)}, "
                "which changes from point to point"
            )
    if not structure.varies(*structure.response_nodes):
        raise InvalidInput("responses: none depends on a parameter, so there is nothing to learn")


def _with_dynamics(model: Model, spec: Spec) -> Model:
    def trial() -> dict[str, Floats]:
        structure, rng = model.structure, np.random.default_rng(0)
        levels = rng.uniform(1e-9, 1, (len(structure.parameters), 512))
        # A setting with no range here comes from candidates.
        ranges = [[entry.min, entry.max or 1.0, *entry.values] for entry in spec.inputs]
        # The space refuses an end that is not finite, but only later.
        finite = (np.nan_to_num(ends).clip(-1e300, 1e300) for ends in ranges)
        inputs = [rng.uniform(ends.min(), ends.max(), 512) for ends in finite]
        settings = *inputs, *np.nan_to_num(model.defaults, nan=1.0)
        values = *model.prior_draws(model.defaults, levels)[0], *settings
        return dict(zip(structure.parameters + structure.settings, values, strict=True))

    # A covariate that the candidates supply belongs to each point, and has no history.
    columns = [*(c.name for c in spec.candidate_columns), *all_columns(spec.candidates)]
    supplied = {column.strip().casefold() for column in columns}
    tracked = [entry.name for entry in spec.covariates if entry.name.casefold() not in supplied]
    dynamics = analysed(model.structure, model.constants, tracked, model.plan, trial())
    model = replace(model, structure=replace(model.structure, dynamics=dynamics))
    with about("doses"):
        return model.given(model.plan, model.defaults)
