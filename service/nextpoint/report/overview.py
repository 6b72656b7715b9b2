"""Where an experiment stands, in a message whose size does not grow with it."""

import math
from itertools import islice

from nextpoint.history.state import History
from nextpoint.history.views import point_message
from nextpoint.report.cells import inputs_named
from nextpoint.report.tables import kinds_of
from nextpoint.report.wording import counted
from nextpoint_client.v1.spec_pb2 import Input, NamedNumber
from nextpoint_client.v1.views_pb2 import GetOverviewResponse

_MOST_PENDING = 100


def overview(history: History, revision: int) -> GetOverviewResponse:
    problem = history.problem
    spec, structure = problem.spec, problem.model.structure
    covariates = dict(zip(structure.covariates, problem.model.defaults.tolist(), strict=True))
    if problem.follows_subjects and not problem.is_cohort:
        covariates |= history.course("").covariates_at(math.inf)
    pending = [*islice(history.pending.values(), _MOST_PENDING)]
    return GetOverviewResponse(
        name=spec.name,
        revision=revision,
        kind="cohort" if problem.is_cohort else "field" if spec.HasField("field") else "formula",
        facts=facts(history),
        inputs=[
            Input(name=entry.name, unit=entry.unit, clock=entry.clock)
            for entry in inputs_named(spec.inputs, structure.inputs)
        ],
        responses=structure.responses,
        covariates=[NamedNumber(name=name, value=value) for name, value in covariates.items()],
        pending=[point_message(history, point, "pending") for point in pending],
        pending_sites=[
            ", ".join(problem.site_names.at(point["inputs"]).values()) for point in pending
        ],
        pending_count=len(history.pending),
        tables=kinds_of(history),
        subject_count=len(subject_names(history)),
        archived=history.is_archived,
    )


def subject_names(history: History) -> list[str]:
    return [name for name in history.courses if name]


def facts(history: History) -> list[str]:
    problem = history.problem
    found = [counted(len(subject_names(history)), "subject")] * problem.is_cohort
    found += [counted(len(history.counted), "result"), f"{len(history.pending)} pending"]
    if problem.budget and problem.is_cohort:
        found.append(f"a budget of {problem.budget} for each subject")
    elif problem.budget:
        found.append(f"{history.spent} of the budget of {problem.budget} spent")
    if problem.space.cost:
        funds = problem.space.funds
        found.append(f"cost {history.cost_spent:.6g}" + f" of {funds:.6g}" * (funds < math.inf))
    return found + ["archived"] * history.is_archived
