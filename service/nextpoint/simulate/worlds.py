"""The spec that truths are drawn from, where it is not the one that the study believes."""

from collections.abc import Mapping

from nextpoint.engine.build import build_problem
from nextpoint.engine.problem import Problem
from nextpoint.model.families import FAMILIES
from nextpoint.model.messages import about, listing, suggestion
from nextpoint.model.parser import Call, parse
from nextpoint_client.errors import InvalidInput
from nextpoint_client.v1.spec_pb2 import Spec

_FIELD_KEYS = ("length", "sd", "noise_sd", "kernel", "trend_mean", "trend_sd", "variance_scale")


def true_world(believed: Problem, other: Spec | None, changes: Mapping[str, str]) -> Problem:
    """`changes` give some unknowns another prior, or one value."""
    if other is None and not changes:
        return believed
    with about("--truth"):
        spec = Spec()
        spec.CopyFrom(believed.spec if other is None else build_problem(other).spec)
        spec.ClearField("design")
        for name, text in changes.items():
            (_change_field if spec.HasField("field") else _change_formula)(spec, name, text)
        world = build_problem(spec)
        _check_alike(believed, world)
    return world


def stand_in_notes(believed: Problem, world: Problem) -> list[str]:
    """A field's missing priors follow its readings, so they cannot make the truths as they are."""
    field, stop = world.spec.field, believed.spec.design.stop
    if not world.spec.HasField("field") or field.covariance:
        return []
    if not field.sd and (stop.max_sd or stop.sd):
        raise InvalidInput(
            "design.stop: the spec does not say how much the field varies, on which this rule "
            "depends; give the truths an sd, as in --truth sd=2"
        )
    if missing := [key for key in ("length", "sd", "noise_sd") if not getattr(field, key)]:
        return [
            f"The spec gives no {listing(missing)}, so the truths' come from stand-in priors. "
            f"Set them with --truth {missing[0]}=..."
        ]
    return []


def _change_formula(spec: Spec, name: str, text: str) -> None:
    entries = {entry.name: entry for entry in (*spec.parameters, *spec.individual)}
    if name not in entries:
        raise InvalidInput(f"{name!r} is not a parameter{suggestion(name, entries)}")
    with about(name):
        node = parse(text)
    is_prior = isinstance(node, Call) and node.function in (*FAMILIES, "truncated")
    # It stays a parameter, so that its error is still reported.
    entries[name].text = text if is_prior else f"truncated(normal({text}, 1e-300), {text}, inf)"


def _change_field(spec: Spec, key: str, text: str) -> None:
    if key not in _FIELD_KEYS:
        raise InvalidInput(f"a field has {listing(_FIELD_KEYS)} to change, not {key!r}")
    if isinstance(getattr(spec.field, key), str):
        setattr(spec.field, key, text)
    else:
        getattr(spec.field, key)[:] = [text]


def _check_alike(believed: Problem, world: Problem) -> None:
    if believed.spec.HasField("field") != world.spec.HasField("field"):
        raise InvalidInput("either both files have a `field`, or neither")
    if believed.spec.field.transform != world.spec.field.transform:
        raise InvalidInput("field.transform must be the same in both files")
    if believed.is_cohort != world.is_cohort:
        raise InvalidInput("either both files have `individual`, or neither")
    ours, theirs = believed.model.structure, world.model.structure
    for key in ("inputs", "responses"):
        if set(wanted := getattr(ours, key)) != set(getattr(theirs, key)):
            raise InvalidInput(f"its {key} must be those of the study: {', '.join(wanted)}")
    for name, default in zip(theirs.covariates, world.model.defaults, strict=True):
        if name not in ours.covariates and default != default:
            raise InvalidInput(f"the study does not know the covariate {name}; give it a default")
