"""One compartment, whose levels have a closed form, and histories with no posterior."""

import json
import math

from nextpoint.history import views
from nextpoint.history.rows import read_batch
from nextpoint.history.state import History
from nextpoint_client.arguments import told_doses
from nextpoint_client.tables import parse_rows, to_rows
from tests.loop import problem_of

LONDON = {"unit": "h", "start": "2027-03-26 08:00", "time_zone": "Europe/London"}


def patient(clock=None, spread=1e-7, **others):
    """V is 10 and CL is WT / 70, to within `spread`. 100 is given at 0, 12, 24 and 36."""
    return {
        "inputs": {"TIME": {"min": 0, "max": 96, "clock": True, **(clock or {})}},
        "covariates": {"WT": 70},
        "parameters": {"k": f"lognormal(0, {spread})", "V": f"lognormal(log(10), {spread})"},
        "odes": {"central": {"rate": "-k * WT / 70 * c"}},
        "doses": [
            {"name": "iv", "time": 0, "amount": 100, "into": "central", "every": 12, "count": 4}
        ],
        "define": {"c": "central / V", "exposure": "auc(c, 0, 48)"},
        "responses": {"DV": "normal(c, 0.5)"},
        "design": {"budget": 3},
    } | others


def cohort(clock=None, **design):
    return patient(
        clock,
        parameters={"typical": "lognormal(0, 0.3)"},
        individual={"k": "lognormal(log(typical), 0.3)", "V": "lognormal(log(10), 0.2)"},
        design={"budget": 2, "batch": 2} | design,
    )


def oral_pkpd(**others):
    return patient(
        odes={"gut": {"rate": "-gut"}, "central": {"rate": "gut - k * WT / 70 * c"}},
        doses=[{"time": 0, "amount": 100, "into": "gut"}],
        responses={"conc": "normal(c, 0.5)", "effect": "normal(10 * c / (1 + c), 1)"},
        **others,
    )


def level(time, doses):
    """Just before any dose at that time."""
    return sum(amount / 10 * math.exp(-(time - at) / 10) for at, amount in doses if at < time)


class Chart:
    """Reads rows into a history, and computes nothing."""

    def __init__(self, spec):
        self.history = History(problem_of(spec))

    def tell(self, rows=(), doses=()):
        """`rows` may be the text of a file."""
        rows = parse_rows(rows, "data.csv") if isinstance(rows, str) else to_rows(rows)
        batch = read_batch(self.history, rows, told_doses(doses))
        self.record(batch.event)
        return batch.receipt

    def record(self, event):
        """As the store would give it back."""
        self.history = self.history.after([json.loads(json.dumps(event))] if event else [])

    def doses(self, subject=""):
        return [(dose.time, dose.amount.number) for dose in views.doses(self.history, subject)]

    def regimen(self, subject=""):
        return self.history.course(subject).subject.regimen

    @property
    def readings(self):
        return [self.history.observations[number] for number in self.history.counted]
