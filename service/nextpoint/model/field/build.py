"""Checks the `field` keys of a spec, and builds the field."""

from collections.abc import Collection, Sequence

import numpy as np
import scipy.linalg

from nextpoint.arrays import Floats, quietly
from nextpoint.model.families import FAMILIES
from nextpoint.model.field.bases import BASES, MOST_RANK
from nextpoint.model.field.field import Domain, Field, Scale, Trend
from nextpoint.model.field.formulas import Formulas
from nextpoint.model.field.kernels import SHAPES, Geometry
from nextpoint.model.messages import listing, suggestion
from nextpoint_client.errors import InvalidInput, LimitExceeded
from nextpoint_client.v1 import spec_pb2
from nextpoint_client.v1.spec_pb2 import Spec

DEFAULT_KERNEL = "matern32"
MOST_REGRESSORS = 100
MOST_MATRIX_ROWS = 4096
# A matrix may miss symmetry or definiteness by this much, in correlations, as printed ones do.
_ROUNDING = 1e-5


@quietly
def build_field(spec: Spec, covariates: Sequence[str], defaults: Floats, domain: Domain) -> Field:
    """`covariates` include those that only the candidates supply, whose defaults are NaN."""
    keys, formulas = spec.field, Formulas(spec, covariates)
    _check_choice("transform", keys.transform, ("log", "none"))
    _check_basis(keys)
    globe, assumptions = _globe(spec), []
    covariance: str | Floats
    lengths: list[Scale]
    if keys.covariance:
        covariance, lengths, length_of_input = _matrix(spec), [], [0]
    else:
        if not spec.inputs:
            raise InvalidInput("inputs: a field needs at least one, or a covariance matrix")
        _check_choice("kernel", keys.kernel, SHAPES)
        covariance = keys.kernel or DEFAULT_KERNEL
        lengths, length_of_input = _lengths(spec, formulas, globe)
        if not keys.kernel:
            assumptions.append(f"kernel: {covariance}")

    sd = formulas.scale("field.sd", keys.sd)
    if sd is None and (keys.covariance or keys.variance_scale):
        sd = 1.0
    noise, noise_text = None, keys.noise_sd
    if not noise_text and keys.covariance:
        noise_text = "0"
        assumptions.append("noise_sd: 0")
    elif noise_text and formulas.varies("field.noise_sd", noise_text):
        noise, noise_text = formulas.node("field.noise_sd", noise_text), "1"
    noise_sd = formulas.scale("field.noise_sd", noise_text, zero_allowed=True)
    # Who does not know a field's spread does not know its level either.
    if sd is None and not keys.trend:
        assumptions.append("trend: [1]")
    trend = _trend(keys, keys.trend or ["1"] * (sd is None), formulas)
    variance_scale = _variance_scale(keys, formulas)

    field = Field(
        structure=formulas.structure,
        constants=np.array(formulas.constants, float),
        defaults=defaults,
        clock=next((index for index, entry in enumerate(spec.inputs) if entry.clock), None),
        domain=domain,
        geometry=Geometry((domain.lows + domain.highs) / 2, globe, tuple(length_of_input)),
        covariance=covariance,
        scales=(*lengths, Scale("sd", sd), Scale("noise_sd", noise_sd)),
        noise=noise,
        trend=trend,
        logarithmic=keys.transform == "log",
        variance_scale=variance_scale,
        basis=keys.basis if keys.basis in (*BASES, "exact") else "nystrom" if keys.rank else "auto",
        rank=keys.rank or None,
        assumptions=tuple(assumptions),
    )
    field.regressors(domain.points)
    field.noise_factors(domain.points)
    return field


def _check_choice(key: str, name: str, known: Collection[str]) -> None:
    if name and name not in known:
        raise InvalidInput(
            f"field.{key}: {name[:60]!r} is unknown; there are {listing(known)}"
            f"{suggestion(name, known)}"
        )


def _check_basis(keys: spec_pb2.Field) -> None:
    _check_choice("basis", keys.basis, ("auto", *BASES, "exact"))
    if keys.HasField("rank") and not keys.rank:
        raise InvalidInput("field.rank: must be 1 or more")
    if keys.rank > MOST_RANK:
        raise LimitExceeded(f"field.rank: it may be {MOST_RANK:,} at most")
    if keys.rank and keys.basis == "exact":
        raise InvalidInput("field.rank: the exact basis has no rank; leave one of the two out")
    if keys.covariance and keys.basis in BASES and keys.basis != "nystrom":
        raise InvalidInput(f"field.basis: {keys.basis} needs coordinates, and a matrix has none")


def _globe(spec: Spec) -> tuple[int, int] | None:
    east = [index for index, entry in enumerate(spec.inputs) if entry.longitude]
    north = [index for index, entry in enumerate(spec.inputs) if entry.latitude]
    return (east[0], north[0]) if east and north else None


def _lengths(
    spec: Spec, formulas: Formulas, globe: tuple[int, int] | None
) -> tuple[list[Scale], list[int]]:
    """The lengths, and which of them each input has."""
    texts, names = list(spec.field.length), [entry.name for entry in spec.inputs]
    # Inputs with equal labels share a length.
    labels: list[object] = list(range(len(names)))
    if len(texts) == 1:
        labels = [0] * len(names)
    elif not texts:
        labels = [entry.unit or index for index, entry in enumerate(spec.inputs)]
    if globe:
        first, second = sorted(globe)
        labels[second] = labels[first]
        if len(texts) == len(names) and texts.pop(second) != texts[first]:
            raise InvalidInput(
                f"field.length: {names[first]} and {names[second]} must have the same, in metres"
            )
    groups = list(dict.fromkeys(labels))
    if texts and len(texts) != len(groups):
        raise InvalidInput(
            f"field.length: give one for all inputs or one for each of the {len(names)}, "
            f"not {len(spec.field.length)}"
        )
    lengths = []
    for group, text in zip(groups, texts or [""] * len(groups), strict=True):
        name = "length" if len(groups) == 1 else f"length[{names[labels.index(group)]}]"
        lengths.append(Scale(name, formulas.scale(f"field.{name}", text)))
    return lengths, [groups.index(label) for label in labels]


def _matrix(spec: Spec) -> Floats:
    rows = spec.field.covariance
    for key in ("kernel", "length"):
        if getattr(spec.field, key):
            raise InvalidInput(f"field.{key}: it cannot be used with a covariance matrix")
    if [entry.name for entry in spec.inputs] != ["site"]:
        raise InvalidInput("inputs: with a covariance matrix the one input is `site`")
    if len(rows) > MOST_MATRIX_ROWS:
        raise LimitExceeded(f"field.covariance: it may have {MOST_MATRIX_ROWS:,} rows at most")
    for site, row in enumerate(rows):
        if len(row.values) != len(rows):
            raise InvalidInput(
                f"field.covariance: it must be square, with {len(rows)} rows and columns; "
                f"the row of site {site} has {len(row.values)}"
            )
    matrix = np.array([row.values for row in rows])
    if not np.isfinite(matrix).all():
        raise InvalidInput("field.covariance: every entry must be a finite number")
    if (variances := matrix.diagonal()).min() <= 0:
        raise InvalidInput(
            f"field.covariance: the variance of site {variances.argmin()} must be more than zero"
        )
    units = np.outer(np.sqrt(variances), np.sqrt(variances))
    if (skew := np.abs(matrix - matrix.T) / units).max() > _ROUNDING:
        first, second = np.unravel_index(skew.argmax(), skew.shape)
        raise InvalidInput(
            f"field.covariance: it must be symmetric, and is not for sites {first} and {second}"
        )
    return _definite((matrix + matrix.T) / 2, units)


def _definite(matrix: Floats, units: Floats) -> Floats:
    """Mends a singular matrix that rounding has left slightly indefinite."""
    if not scipy.linalg.lapack.dpotrf(matrix)[1]:
        return matrix
    values, vectors = scipy.linalg.eigh(matrix / units, driver="evd")
    if values[0] < -_ROUNDING * values[-1]:
        raise InvalidInput(
            "field.covariance: it must be positive semidefinite, and its correlations have "
            f"the eigenvalue {values[0]:.3g}"
        )
    negative = vectors * np.sqrt(np.maximum(-values, 0))
    return matrix + units * (negative @ negative.T)


def _trend(keys: spec_pb2.Field, texts: Sequence[str], formulas: Formulas) -> Trend:
    if len(texts) > MOST_REGRESSORS:
        raise LimitExceeded(f"field.trend: there may be {MOST_REGRESSORS} regressors at most")
    names = tuple(" ".join(text.split()) for text in texts)
    if repeated := [name for name in names if names.count(name) > 1]:
        raise InvalidInput(f"field.trend: {repeated[0]} is there twice")

    def numbers(key: str) -> Floats | None:
        if not (given := getattr(keys, key)):
            return None
        if not names:
            raise InvalidInput(f"field.{key}: it needs a trend; `trend: [1]` is a constant")
        if len(given) not in (1, len(names)):
            raise InvalidInput(
                f"field.{key}: give one for all regressors or one for each of the {len(names)}, "
                f"not {len(given)}"
            )
        return np.resize([formulas.number(f"field.{key}", text) for text in given], len(names))

    mean, sd = numbers("trend_mean"), numbers("trend_sd")
    if sd is not None and sd.min() < 0:
        raise InvalidInput("field.trend_sd: must be zero or more")
    nodes = tuple(formulas.node("field.trend", text) for text in texts)
    return Trend(names, nodes, np.zeros(len(names)) if mean is None else mean, sd)


def _variance_scale(keys: spec_pb2.Field, formulas: Formulas) -> tuple[float, float] | None:
    if not keys.variance_scale:
        return None
    if keys.variance_scale.lstrip().startswith("inverse_gamma"):
        prior = formulas.distribution("field.variance_scale", keys.variance_scale)
        if prior.family is FAMILIES["inverse_gamma"]:
            return float(prior.arguments[0]), float(prior.arguments[1])
    raise InvalidInput(
        "field.variance_scale: write inverse_gamma(shape, scale); for any other prior, "
        "give it to sd and noise_sd"
    )
