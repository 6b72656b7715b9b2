"""Writes a model in Python into its spec, and later checks that it is still the same model."""

from collections.abc import Collection, Sequence

import numpy as np

from nextpoint.arrays import Floats
from nextpoint.model.backends import NUMPY
from nextpoint.model.messages import about, suggestion
from nextpoint.model.model import Model
from nextpoint.model.parser import Name, parse
from nextpoint.model.plugins.graph import Part
from nextpoint.model.plugins.tracing import installed, traced
from nextpoint.model.structure import names_in
from nextpoint_client.errors import InvalidInput, LimitExceeded
from nextpoint_client.v1.plugin_pb2 import ModelRecord
from nextpoint_client.v1.spec_pb2 import Formula, Spec

_PROBES = 2048
# Another release of JAX may round otherwise.
_TOLERANCE = 1e-8


def check_keys(spec: Spec, *others: str) -> None:
    for field, _ in spec.ListFields():
        if field.name in ("field", "odes", "doses", *others):
            raise InvalidInput(
                f"{field.name}: it cannot be used with `model`, whose function says how readings "
                "come about"
            )


def written_out(spec: Spec, columns: Collection[str]) -> Spec:
    """With the function's sites as formulas. `columns` are those of the candidates."""
    check_keys(spec, "responses")
    known = {e.name for key in ("inputs", "covariates", "define") for e in getattr(spec, key)}
    columns = {column.strip().casefold() for column in columns}
    with about("model"):
        model, arguments = installed(spec.model), []
        for name, argument in model.arguments.items():
            if name in known or (name.casefold() in columns and argument.default is not None):
                arguments.append(name)
            elif argument.default is argument.empty:
                raise InvalidInput(
                    f"{spec.model} needs {name}; put it under inputs, covariates or define"
                )
        formulas = traced(spec.model, arguments).formulas
    whole = Spec(model_record=ModelRecord(package=model.package, arguments=arguments))
    whole.MergeFrom(spec)
    whole.ClearField("parameters")
    # The spec may give a parameter another prior, a value, or a value for each subject.
    own = {entry.name: entry for entry in spec.parameters}
    replaced = {entry.name for entry in (*spec.define, *spec.individual)}
    for key, name, text in formulas:
        if key != "parameters":
            getattr(whole, key).add(name=name, text=text)
        elif name in own or name not in replaced:
            whole.parameters.append(own.pop(name, Formula(name=name, text=text)))
    whole.parameters.extend(own.values())
    return whole


def check_used(spec: Spec, model: Model) -> None:
    """A misspelt name would leave the function's own prior or default silently in force."""
    structure, function = model.structure, installed(spec.model)
    nodes = [node for _, law in structure.priors for node in law.arguments + law.limits]
    used = structure.reach([*nodes, *structure.response_nodes, *structure.defined.values()])
    sites = [name for _, name, _ in traced(spec.model, spec.model_record.arguments).formulas]
    for entry in spec.correlations:
        used |= names_in([parse(entry.value)])
    known = [*sites, *function.arguments]
    for key in ("inputs", "covariates", "parameters", "individual"):
        for entry in getattr(spec, key):
            if entry.name not in {*used, *known} and not (key == "inputs" and entry.clock):
                hint = suggestion(entry.name, known)
                raise InvalidInput(f"{key}.{entry.name}: {spec.model} has no use for it{hint}")


def seal(spec: Spec, model: Model, lows: Sequence[float], highs: Sequence[float]) -> None:
    """Notes what the function computes across the prior and the inputs' ranges."""
    record, structure, rng = spec.model_record, model.structure, np.random.default_rng(0)
    found = traced(spec.model, record.arguments)
    theta = model.prior_draws(model.defaults, rng.uniform(1e-9, 1, (len(structure.priors), 512)))[0]
    conditions = rng.uniform(0.5, 1.5, (len(structure.conditions), 512))
    conditions[: len(lows)] = rng.uniform(lows, highs, (512, len(lows))).T
    conditions[len(lows) : len(structure.settings)] *= np.nan_to_num(model.defaults, nan=1)[:, None]
    scope = structure.scope(NUMPY, model.constants, theta, conditions)
    for name in sorted(found.whole.names):
        values = np.nan_to_num(scope(Name(name)), posinf=0, neginf=0)
        record.ranges.extend(np.quantile(values, [0.002, 0.998]))
    record.outline = found.outline
    record.checks.extend(_checks(found.whole, record.ranges))


def verify(spec: Spec) -> None:
    """A release that computes the same is the same model."""
    record = spec.model_record
    try:
        found, now = traced(spec.model, record.arguments), installed(spec.model).package
        fault = f"the one in {now} computes something else"
        if found.outline == record.outline and len(record.ranges) == 2 * len(found.whole.names):
            checks = _checks(found.whole, record.ranges)
            if len(checks) == len(record.checks) and np.allclose(
                checks, record.checks, rtol=0, atol=_TOLERANCE
            ):
                return
    except (InvalidInput, LimitExceeded) as refusal:
        fault = str(refusal)
    raise InvalidInput(
        f"model: this experiment began with {spec.model[:60]!r} of {record.package[:100]}, but now "
        f"{fault}. Its history is kept: install that package as it was, and restart the server"
    )


def _checks(whole: Part, ranges: Sequence[float]) -> Floats:
    """For each result, its typical size and a random average of its values in that unit."""
    rng, ends = np.random.default_rng(0), np.reshape(ranges, (-1, 2))
    draws = ends[:, :1] + np.diff(ends) * rng.random((len(ends), _PROBES))
    given = dict(zip(sorted(whole.names), draws, strict=True))
    values = np.nan_to_num(whole(NUMPY, [given[name] for name in whole.names])).clip(-1e300, 1e300)
    sizes = np.quantile(np.abs(values), 0.9, axis=1) + 1e-300
    shares = values / (np.abs(values) + sizes[:, None])
    return np.concatenate([np.log(sizes), shares @ rng.random(_PROBES) / _PROBES])
