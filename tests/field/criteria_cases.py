"""Every field criterion by dense linear algebra, from the joint normal of trend and field."""

import itertools
from dataclasses import dataclass

import numpy as np

from nextpoint.engine.plan import make_task
from nextpoint.engine.room import make_room, stage_space
from nextpoint.history.standing import standing_of
from tests.field.model_cases import correlation
from tests.loop import Loop

LENGTH, SD, TREND_SD = 0.35, 1.2, 2.0
WEIGHTS = [[1, 0.5, 0], [0.5, 2, -1], [0, -1, 3]]
AIMS = {
    "entropy": {"criterion": "entropy"},
    "mean": {"criterion": "mean_variance"},
    "max": {"criterion": "max_variance"},
    "a": {"criterion": "a_optimal"},
    "a-field": {"criterion": "a_optimal", "targets": ["field"]},
    "a-weights": {"criterion": "a_optimal", "weights": WEIGHTS},
    "c": {"criterion": "a_optimal", "targets": ["trend[x]"]},
    "d": {"criterion": "d_optimal"},
    "d-trend": {"criterion": "d_optimal", "targets": ["trend"]},
    "d-slopes": {"criterion": "d_optimal", "targets": ["trend[x]", "trend[y]"]},
    "d-field": {"criterion": "d_optimal", "targets": ["field"]},
    "d-field-slope": {"criterion": "d_optimal", "targets": ["field", "trend[y]"]},
    "e": {"criterion": "e_optimal"},
    "e-trend": {"criterion": "e_optimal", "targets": ["trend"]},
    "fisher": {"criterion": "fisher_trace"},
}
FIELD = {
    "response": "z",
    "kernel": "matern32",
    "length": LENGTH,
    "sd": SD,
    "noise_sd": "0.1 + 0.3 * x",
    "trend": ["1", "x", "y"],
    "trend_sd": TREND_SD,
}


@dataclass
class Survey:
    """Some candidates, of which the first two have been read."""

    sites: np.ndarray
    aim: dict
    read: tuple = (0, 1)

    @staticmethod
    def random(count, aim, seed=0):
        return Survey(np.random.default_rng(seed).random((count, 2)), aim)

    def spec(self, **design):
        return {
            "inputs": {"x": {}, "y": {}},
            "candidates": rows(self.sites),
            "field": FIELD,
            "design": self.aim | design,
        }

    def loop(self, **design):
        loop = Loop(self.spec(**design))
        if self.read:
            loop.tell(*({**row, "z": row["x"]} for row in rows(self.sites[list(self.read)])))
        return loop

    def positions(self, points):
        return [int(np.abs(self.sites - point).sum(axis=1).argmin()) for point in points]

    def best(self, size, allowed=lambda subset: True):
        unread = sorted(set(range(len(self.sites))) - set(self.read))
        return max(map(self.utility, filter(allowed, itertools.combinations(unread, size))))

    def utility(self, chosen):
        count, name = len(self.sites), self.aim["criterion"]
        kernel = SD**2 * correlation("matern32", self.sites, self.sites, LENGTH)
        prior = np.block(
            [[TREND_SD**2 * np.eye(3), np.zeros((3, count))], [np.zeros((count, 3)), kernel]]
        )
        surface = np.column_stack([np.ones(count), self.sites, np.eye(count)])
        noise = (0.1 + 0.3 * self.sites[:, 0]) ** 2
        new, every = list(chosen), [*self.read, *chosen]

        def given(read):
            gained = surface[read].T / noise[read] @ surface[read]
            return np.linalg.inv(np.linalg.inv(prior) + gained)

        before, after = given(list(self.read)), given(every)
        if name == "entropy":
            return log_det(surface[new] @ before @ surface[new].T + np.diag(noise[new]))
        if name.endswith("variance"):
            variances = np.diag(surface @ after @ surface.T)
            return -(variances.mean() if name == "mean_variance" else variances.max())
        if name == "fisher_trace":
            errors = kernel[np.ix_(every, every)] + np.diag(noise[every])
            return np.trace(surface[every, :3].T @ np.linalg.solve(errors, surface[every, :3]))
        if "weights" in self.aim:
            return -np.trace(self.aim["weights"] @ after[:3, :3])
        names = {"trend": [0, 1, 2], "trend[x]": [1], "trend[y]": [2], "field": range(3, count + 3)}
        kept = [i for target in self.aim.get("targets", ["trend", "field"]) for i in names[target]]
        # The field's full Karhunen–Loève coefficients are a rotation of its values over √count.
        scales = np.where(np.array(kept) < 3, 1, count**-0.5)
        before, after = (c[np.ix_(kept, kept)] * np.outer(scales, scales) for c in (before, after))
        if name == "d_optimal":
            return (log_det(before) - log_det(after)) / 2
        return -(np.trace(after) if name == "a_optimal" else np.linalg.eigvalsh(after)[-1])


def rows(points):
    return [{"x": x, "y": y} for x, y in points.tolist()]


def log_det(matrix):
    return np.linalg.slogdet(matrix).logabsdet


def task_of(loop, size):
    """What the search is given for the loop's next stage."""
    history, situation = loop.draft.history, loop.draft.situation()
    problem, standing = history.problem, standing_of(history, None, {})
    room = make_room(stage_space(problem, situation, standing), standing, size, np.inf)
    return make_task(problem, situation, room, standing)


def guides(objective, design):
    return itertools.takewhile(bool, (objective.guide(level, design) for level in range(9)))
