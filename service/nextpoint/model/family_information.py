"""The Fisher information of families about their own arguments: the upper triangle, by rows."""

from nextpoint.model.backends import Value

Triangle = list[list[Value]]

# B₂, B₄, ...
_BERNOULLI = 1 / 6, -1 / 30, 1 / 42, -1 / 30, 5 / 66, -691 / 2730
_SHIFTS = 8


def cauchy(location: Value, scale: Value) -> Triangle:
    return [[0.5 / scale**2, 0.0], [0.5 / scale**2]]


def student(df: Value, location: Value, scale: Value) -> Triangle:
    both = (df + 1) * (df + 3)
    about_df = (_trigamma(df / 2) - _trigamma((df + 1) / 2)) / 4 - (df + 5) / (2 * df * both)
    return [
        [about_df, 0.0, -2 / (both * scale)],
        [(df + 1) / ((df + 3) * scale**2), 0.0],
        [2 * df / ((df + 3) * scale**2)],
    ]


def gamma(shape: Value, rate: Value) -> Triangle:
    """Also that of its reciprocal."""
    return [[_trigamma(shape), -1 / rate], [shape / rate**2]]


def beta(first: Value, second: Value) -> Triangle:
    whole = _trigamma(first + second)
    return [[_trigamma(first) - whole, -whole], [_trigamma(second) - whole]]


def _trigamma(x: Value) -> Value:
    """Plain arithmetic, so every backend has it and its slope: a recurrence, then the series."""
    inverse = 1 / (x + _SHIFTS)
    series: Value = 0.0
    for number in reversed(_BERNOULLI):
        series = (series + number) * inverse**2
    return sum(1 / (x + k) ** 2 for k in range(_SHIFTS)) + inverse * (1 + inverse / 2 + series)
