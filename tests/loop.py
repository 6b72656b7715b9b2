"""The loop in this process, with no server and no store, and specs that many tests share."""

from importlib.resources import files

import numpy as np

from nextpoint.engine.build import build_problem
from nextpoint.engine.compiling import configure
from nextpoint.experiments import offline
from nextpoint.experiments.draft import Draft
from nextpoint.history.state import History
from nextpoint_client.arguments import told_doses
from nextpoint_client.spec_file import load_spec
from nextpoint_client.tables import to_rows
from nextpoint_client.v1.service_pb2 import AskOptions, PredictRequest
from nextpoint_client.v1.spec_pb2 import Spec


def example(name):
    return str(files("nextpoint") / "examples" / f"{name}.yaml")


def line(x=None, noise=1, **design):
    """y = a + b x with normal priors, whose posterior `line_posterior` has in closed form."""
    return {
        "inputs": {"x": x or {"min": 0, "max": 10}},
        "parameters": {"a": "normal(0, 2)", "b": "normal(0, 2)"},
        "responses": {"y": f"normal(a + b * x, {noise})"},
        "design": design,
    }


def line_posterior(x, y, noise=1):
    regressors = np.column_stack([np.ones(len(x)), x])
    covariance = np.linalg.inv(np.eye(2) / 4 + regressors.T @ regressors / noise**2)
    return covariance @ regressors.T @ np.asarray(y) / noise**2, covariance


def decay(t=None, **design):
    """An exponential decay on a clock."""
    return {
        "inputs": {"t": {"min": 0, "max": 24, "clock": True, **(t or {})}},
        "parameters": {"c0": "lognormal(log(10), 0.2)", "k": "lognormal(log(0.2), 0.2)"},
        "responses": {"y": "normal(c0 * exp(-k * t), 0.2)"},
        "design": design,
    }


def single(prior, response, **others):
    return {"parameters": {"theta": prior}, "responses": {"y": response}, **others}


def problem_of(spec):
    configure()
    return build_problem(spec if isinstance(spec, Spec) else load_spec(spec))


class Loop:
    def __init__(self, spec):
        self.draft = Draft(History(problem_of(spec)))

    def tell(self, *rows, doses=()):
        return self.draft.tell(to_rows(rows), told_doses(doses))

    def predict(self, rows, response="", **others):
        request = PredictRequest(rows=to_rows(rows), response=response, **others)
        return self.draft.predict(request).predictions

    def ask(self, **options):
        return self.draft.ask(AskOptions(**options))

    def points(self, **options):
        """[points, inputs]"""
        return np.array([[i.value for i in point.inputs] for point in self.ask(**options).points])

    def summary(self, name="theta"):
        return next(each for each in self.draft.posterior().parameters if each.name == name)

    @property
    def diagnostics(self):
        return self.draft.posterior().diagnostics


def score(spec, points, data=()):
    return offline.score(load_spec(spec), to_rows(points), to_rows(data), lambda *_: None)


def assert_moments(summary, mean, sd, draws=1500):
    """Four standard errors for `draws` effective draws; the sd's allows for heavy tails."""
    assert abs(summary.mean - mean) < 4 * sd / draws**0.5, (summary, mean)
    assert abs(summary.sd - sd) < 4 * sd / draws**0.5, (summary, sd)


def grid_moments(grid, log_density):
    weights = np.exp(log_density - np.max(log_density))
    mean = np.average(grid, weights=weights)
    return mean, np.average((grid - mean) ** 2, weights=weights) ** 0.5
