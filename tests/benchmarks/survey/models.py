"""Models that no other benchmark has, and invented readings of them."""

import numpy as np


def growth(**design):
    """A Gompertz curve."""
    return {
        "inputs": {"x": {"min": 0, "max": 30}},
        "parameters": {
            "top": "lognormal(log(10), 0.3)",
            "lag": "normal(8, 2)",
            "rate": "lognormal(log(0.3), 0.3)",
        },
        "responses": {"y": "normal(top * exp(-exp(-rate * (x - lag))), 0.5)"},
        "design": design,
    }


def growth_rows(count, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.uniform(0, 30, count).round(3)
    return _rows(x=x, y=rng.normal(11 * np.exp(-np.exp(-0.25 * (x - 9))), 0.5))


def harmonics(parameters, **design):
    terms = " + ".join(f"a{n} * cos({n} * x)" for n in range(parameters))
    return {
        "inputs": {"x": {"min": 0, "max": 3.1}},
        "parameters": {f"a{n}": f"normal(0, {1 / (n + 1)})" for n in range(parameters)},
        "responses": {"y": f"normal({terms}, 0.2)"},
        "design": design,
    }


def tanks(doses=1, **design):
    """Two tanks in series, whose equations are linear."""
    return {
        "inputs": {"t": {"min": 0, "max": 6 * doses + 24, "clock": True}},
        "parameters": {"k1": "lognormal(log(0.8), 0.3)", "k2": "lognormal(log(0.2), 0.3)"},
        "odes": {"upper": {"rate": "-k1 * upper"}, "lower": {"rate": "k1 * upper - k2 * lower"}},
        "doses": [{"time": 0, "amount": 10, "into": "upper", "every": 6, "count": doses}],
        "responses": {"y": "normal(lower, 0.3)"},
        "design": design,
    }


def colony(**design):
    """Logistic growth, as an equation that must be solved step by step."""
    return {
        "inputs": {"t": {"min": 0, "max": 20, "clock": True}},
        "parameters": {"r": "lognormal(log(0.5), 0.3)", "room": "lognormal(log(20), 0.3)"},
        "odes": {"n": {"rate": "r * n * (1 - n / room)", "initial": 1}},
        "responses": {"y": "normal(n, 0.5)"},
        "design": design,
    }


def colony_rows(count, seed=0):
    rng = np.random.default_rng(seed)
    t = np.sort(rng.uniform(0, 20, count))
    return _rows(t=t, y=rng.normal(22 / (1 + 21 * np.exp(-0.45 * t)), 0.5))


def herd(**design):
    """A cohort whose members each clear a bolus at their own rate."""
    return {
        "inputs": {"TIME": {"min": 0.5, "max": 24, "clock": True}},
        "parameters": {
            "tvk": "lognormal(log(0.2), 0.3)",
            "tvV": "lognormal(log(10), 0.3)",
            "spread": "lognormal(log(0.25), 0.3)",
        },
        "individual": {"k": "lognormal(log(tvk), spread)", "V": "lognormal(log(tvV), 0.2)"},
        "odes": {"body": {"rate": "-k * body"}},
        "doses": [{"time": 0, "amount": 100, "into": "body"}],
        "responses": {"DV": "normal(body / V, 0.3)"},
        "design": design,
    }


def herd_records(subjects, seed=0):
    """As NONMEM has them: a dose and four samples for each."""
    rng, records = np.random.default_rng(seed), []
    for subject in range(1, subjects + 1):
        rate, volume = rng.lognormal(np.log([0.22, 9]), [0.25, 0.2])
        records.append({"ID": subject, "TIME": 0, "AMT": 100, "DV": ".", "EVID": 1})
        for time in (1, 3, 6, 12):
            level = rng.normal(100 / volume * np.exp(-rate * time), 0.3)
            records.append({"ID": subject, "TIME": time, "AMT": 0, "DV": level, "EVID": 0})
    return records


def meadow(candidates=None, *, learned=False, **design):
    """A field with a sloping trend."""
    kernel = {"length": 25, "sd": 1, "noise_sd": 0.2}
    if learned:
        kernel = {key: f"lognormal(log({value}), 0.5)" for key, value in kernel.items()}
    trend = {"trend": [1, "east / 100", "north / 100"], "trend_sd": 2}
    return {
        "inputs": {"east": {"min": 0, "max": 100}, "north": {"min": 0, "max": 60}},
        "field": {"response": "z", "kernel": "matern32", **kernel, **trend},
        "design": design,
    } | ({"candidates": candidates} if candidates else {})


def meadow_rows(count, seed=0):
    rng = np.random.default_rng(seed)
    east, north = rng.uniform(0, 100, count), rng.uniform(0, 60, count)
    z = rng.normal(np.sin(east / 15) * np.cos(north / 20) + east / 100, 0.2)
    return _rows(east=east, north=north, z=z)


def _rows(**columns):
    lines = np.transpose([*columns.values()]).tolist()
    return [dict(zip(columns, line, strict=True)) for line in lines]
