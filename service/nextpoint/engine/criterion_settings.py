"""Checks `design.criterion_settings` and `design.weights`."""

from collections.abc import Collection, Sequence

import numpy as np

from nextpoint.arrays import Floats
from nextpoint.criteria import exact
from nextpoint.criteria.registry import CRITERIA
from nextpoint.criteria.settings import (
    APPROXIMATIONS,
    EXPECTATIONS,
    POSTERIORS,
    QUADRATURES,
    Settings,
)
from nextpoint.model.messages import about, listing, suggestion
from nextpoint.model.parser import Name
from nextpoint.model.structure import Structure
from nextpoint.posterior.quadrature import MOST_AXES, MOST_NODES
from nextpoint_client.errors import InvalidInput, LimitExceeded
from nextpoint_client.v1.spec_pb2 import Design

_COUNTS = {"draws": (2, 4096), "nodes": (2, 256), "training_steps": (100, 1_000_000)}
_WHY_UNUSED = {
    "posterior": "the Fisher information does not depend on any posterior",
    "targets": "it is about the responses",
}
_LOCAL = "under `at` the model is linearised, and no posterior is found for any result"


def refuse_unused(name: str, key: str, path: str) -> None:
    if key not in CRITERIA[name].uses:
        takers = listing(other for other, each in CRITERIA.items() if key in each.uses)
        reason = f", since {_WHY_UNUSED[key]}" if key in _WHY_UNUSED else ""
        raise InvalidInput(f"{path}: {name} does not use it{reason}; it is for {takers}")


def settings_of(
    design: Design, name: str, structure: Structure, targets: Sequence[str]
) -> Settings:
    given = {key.name: value for key, value in design.criterion_settings.ListFields()}
    for key, value in given.items():
        path = f"design.criterion_settings.{key}"
        if key in ("posterior", "prior", "scales") and value != "auto":
            refuse_unused(name, key, path)
        with about(path):
            _check_value(key, value)
    if "scales" in given:
        given["scales"] = scales_of(design, targets or structure.parameters)
    settings = Settings(**given)
    kink = structure.irregularity or ""
    if not kink and structure.jumps([*structure.response_nodes, *map(Name, targets)]):
        kink = "a comparison makes a response or a target jump"
    with about("design.criterion_settings.expectation"):
        _check_expectation(design, name, settings, structure, kink)
    with about("design.criterion_settings.posterior"):
        if settings.posterior in APPROXIMATIONS and design.at:
            raise InvalidInput(_LOCAL)
        if settings.posterior in ("linearised", "laplace", "mixture") and kink:
            raise InvalidInput(f"{settings.posterior} needs a curvature, and {kink}")
    with about("design.criterion_settings.prior"):
        if not settings.prior and (kink or settings.follows_results):
            lack = kink or "no posterior to find"
            raise InvalidInput(f"without it there is only the Fisher information, and {lack}")
    _check_counts(design, settings, structure)
    return settings


def _check_value(key: str, value: str | int) -> None:
    if isinstance(value, str):
        known: Collection[str] = EXPECTATIONS if key == "expectation" else POSTERIORS
        if value not in known:
            hint = suggestion(value, known)
            raise InvalidInput(f"{value[:60]!r} is unknown; there are {listing(known)}{hint}")
    elif key in _COUNTS:
        least, most = _COUNTS[key]
        if not least <= value <= most:
            error = LimitExceeded if value > most else InvalidInput
            raise error(f"must be from {least} to {most:,}")


def _check_expectation(
    design: Design, name: str, settings: Settings, structure: Structure, kink: str
) -> None:
    expectation, posterior = settings.expectation, settings.posterior
    if expectation != "auto" and _certain(design, structure):
        raise InvalidInput("`at` fixes every parameter, so there is no mean to take")
    if expectation in (*QUADRATURES, "exact") and posterior in APPROXIMATIONS:
        raise InvalidInput(f"`posterior: {posterior}` simulates the results, on no nodes")
    if expectation in QUADRATURES:
        if len(structure.parameters) > MOST_AXES:
            raise InvalidInput(f"a product rule has too many nodes beyond {MOST_AXES} parameters")
        if kink:
            raise InvalidInput(f"quadrature needs a smooth integrand, and {kink}")
    if expectation != "exact":
        return
    if posterior == "linearised" or "posterior" not in CRITERIA[name].uses:
        raise InvalidInput(
            "the Fisher information is already a mean over the results, so there are none to "
            "sum over"
        )
    if objection := _LOCAL if design.at else exact.objection(structure):
        raise InvalidInput(objection)
    if name == "information" and design.targets:
        raise InvalidInput("nodes do not give the targets' marginal density; d_optimal needs none")


def _check_counts(design: Design, settings: Settings, structure: Structure) -> None:
    path, size = "design.criterion_settings", len(structure.parameters)
    if settings.nodes and settings.expectation != "gauss":
        raise InvalidInput(f"{path}.nodes: it needs `expectation: gauss`")
    if settings.nodes**size > MOST_NODES:
        raise LimitExceeded(
            f"{path}.nodes: {settings.nodes} for each of {size} parameters is more than "
            f"{MOST_NODES:,} in all"
        )
    if settings.draws and settings.expectation in (*QUADRATURES, "exact"):
        raise InvalidInput(f"{path}.draws: `expectation: {settings.expectation}` has none")
    if settings.draws and _certain(design, structure):
        raise InvalidInput(f"{path}.draws: `at` fixes every parameter")
    if settings.training_steps and settings.posterior != "network":
        raise InvalidInput(f"{path}.training_steps: it needs `posterior: network`")


def _certain(design: Design, structure: Structure) -> bool:
    return {entry.name for entry in design.at} >= set(structure.parameters)


def scales_of(design: Design, names: Sequence[str]) -> tuple[float, ...]:
    """In the order of the names."""
    given = {scale.name: scale.value for scale in design.criterion_settings.scales}
    with about("design.criterion_settings.scales"):
        for name, value in given.items():
            if name not in names:
                raise InvalidInput(
                    f"{name[:60]!r} is not one of {listing(names)}{suggestion(name, names)}"
                )
            if not 1e-150 < value < 1e150:
                raise InvalidInput(f"{name} must be from 1e-150 to 1e150")
        if len(given) < len(design.criterion_settings.scales):
            raise InvalidInput("a name is given twice")
        if missing := [name for name in names if name not in given]:
            raise InvalidInput(f"there is none for {listing(missing)}")
    return tuple(given[name] for name in names)


def weight_root(design: Design, names: Sequence[str]) -> Floats:
    """[combinations, names], whose Gram matrix is `design.weights`."""
    rows, size = [list(row.values) for row in design.weights], len(names)
    if len(rows) != size or any(len(row) != size for row in rows):
        raise InvalidInput(
            f"it must be {size} by {size}: a row and a column for each of {listing(names)}"
        )
    weights = np.array(rows)
    if not np.isfinite(weights).all() or not weights.any():
        raise InvalidInput("it must hold finite numbers, not all of them zero")
    # Coefficients differ in their units, so each weight is judged against its row's and column's.
    sizes = np.sqrt(np.abs(weights.diagonal()))
    sizes[sizes == 0] = 1e-9 * sizes.max() or 1
    scaled = weights / np.outer(sizes, sizes)
    if np.abs(scaled - scaled.T).max() > 1e-6:
        raise InvalidInput("it must be symmetric")
    values, axes = np.linalg.eigh(scaled)
    if values[0] < -1e-6 * size:
        raise InvalidInput("it must be positive semi-definite, or a variance would count as a gain")
    kept = values > 1e-12
    return np.sqrt(values[kept, None]) * axes.T[kept] * sizes
