"""Models that the tests of the dynamics share, so that each is compiled once."""

from dataclasses import replace

import numpy as np

from nextpoint.engine.compiling import configure
from nextpoint.model.build import build_model
from nextpoint.model.parser import Name
from nextpoint_client.spec_file import load_spec


def spec_of(parameters, rates, doses=(), define=None, response="normal(c, 0.1 + 0.1 * c)", **keys):
    """`parameters` gives medians, or priors as text. `rates` gives text, or a state's keys."""
    return {
        "inputs": {"t": {"min": 0, "max": 72, "clock": True}},
        "parameters": {
            name: prior if isinstance(prior, str) else f"lognormal(log({prior}), 0.3)"
            for name, prior in parameters.items()
        },
        "odes": {name: {"rate": r} if isinstance(r, str) else r for name, r in rates.items()},
        "doses": list(doses),
        "define": define or {"c": "central"},
        "responses": {"y": response},
    } | keys


def oral(**keys):
    return spec_of(
        {"CL": 2, "V": 20, "ka": 1},
        {"gut": "-ka * gut", "central": "ka * gut - CL / V * central"},
        **{"doses": [{"time": 0, "amount": 100, "into": "gut"}], "define": {"c": "central / V"}}
        | keys,
    )


VANCOMYCIN = {
    "inputs": {"TIME": {"min": 0, "max": 96, "clock": True, "step": 0.25, "min_gap": 1}},
    "covariates": {"WT": 70, "CLCREAT": 65},
    "parameters": {
        "CL": "lognormal(log(4.5 * (CLCREAT / 120)^0.8), sqrt(0.147))",
        "Vc": "lognormal(log(58.4 * WT / 70), sqrt(0.510))",
        "Vp": "lognormal(log(38.4), sqrt(0.282))",
    },
    "odes": {
        "central": {"rate": "-(CL + Q) / Vc * central + Q / Vp * peripheral"},
        "peripheral": {"rate": "Q / Vc * central - Q / Vp * peripheral"},
    },
    "doses": [
        {"time": 0, "amount": 2000, "duration": 2, "into": "central"},
        {"time": 24.2, "amount": 1000, "duration": 2, "into": "central", "every": 24, "count": 3},
    ],
    "define": {"Q": 6.5, "c": "central / Vc", "auc24": "1000 / CL"},
    "responses": {"DV": "normal(c, 3.4 + 0.227 * c)"},
    "design": {"targets": ["auc24"], "budget": 4},
}


def model_of(spec, method=None):
    """With a `method`, a numerical solver takes the place of the one that was chosen."""
    configure()
    model = build_model(load_spec(spec))
    if method is None:
        return model
    dynamics = replace(model.structure.dynamics, linear=None, method=method)
    return replace(model, structure=replace(model.structure, dynamics=dynamics))


def states_of(model, theta, times):
    """[states, draws, times], with the covariates at their defaults."""
    theta = np.array(theta, float).reshape(len(model.structure.parameters), -1)
    conditions = np.array(np.broadcast_arrays(np.array(times, float), *model.defaults))
    scope = model.scope(theta, conditions[:, None])
    states = model.structure.dynamics.states
    return np.array([scope(Name(state)) for state in states])
