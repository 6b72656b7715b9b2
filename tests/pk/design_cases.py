"""The specs that the tests of design share, so that few model structures are compiled."""

import numpy as np

from tests.oracles.population import WARFARIN
from tests.pk.dynamics_cases import VANCOMYCIN


def _with(spec, design):
    changed = spec["design"] | design
    return spec | {"design": {key: value for key, value in changed.items() if value is not None}}


def warfarin(clearance=0.15, **design):
    """The comparison of Nyberg et al. 2015. None removes a design key."""
    medians = WARFARIN | {"tvCL": clearance}
    spec = {
        "inputs": {"TIME": {"min": 0.25, "max": 120, "clock": True, "min_gap": 0.25}},
        "parameters": {
            name: f"lognormal(log({median}), {0.3 if name in ('tvCL', 'tvV') else 0.5})"
            for name, median in medians.items()
        },
        "individual": {n: f"lognormal(log(tv{n}), sqrt(var{n}))" for n in ("CL", "V", "ka")},
        "odes": {"gut": {"rate": "-ka * gut"}, "central": {"rate": "ka * gut - CL / V * central"}},
        "doses": [{"time": 0, "amount": 70, "into": "gut"}],
        "define": {"c": "central / V"},
        "responses": {"DV": "normal(c, sqrt(varprop) * c)"},
        "design": {"criterion": "fisher_log_det", "at": WARFARIN, "subjects": 32},
    }
    return _with(spec, {"budget": 8, "batch": 8} | design)


def vancomycin(**design):
    return _with(VANCOMYCIN, design)


def growth(**design):
    """A linear mixed model, on which linearising is exact. The slope's mean depends on `arm`."""
    return {
        "inputs": {"t": {"min": 0, "max": 4, "clock": True}},
        "covariates": {"arm": 0},
        "parameters": dict.fromkeys(("start", "rate", "effect"), "normal(0, 2)"),
        "individual": {"a": "normal(start, 1)", "b": "normal(rate + effect * arm, 0.5)"},
        "correlations": [{"between": ["a", "b"], "value": 0.6}],
        "responses": {"y": "normal(a + b * t, 0.7)"},
        "design": design,
    }


def times_of(stage, group=None):
    """The schedule of the first subject, or of the group's first."""
    points = [point for point in stage.points if group in (None, point.group)]
    return np.array([p.inputs[0].value for p in points if p.subject == points[0].subject])


def figures(entries):
    return {entry.name: entry.value for entry in entries}
