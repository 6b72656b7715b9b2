"""Checks a spec that has `individual`."""

from nextpoint.engine.cohort import CohortProblem
from nextpoint.engine.cohort_plan import cohort_planner
from nextpoint.engine.formula_build import check_problem, covariates_of_table, refuse_field_keys
from nextpoint.model.cohort.build import build_cohort
from nextpoint.space.build import build_space
from nextpoint_client.v1.spec_pb2 import Spec


def build_cohort_problem(spec: Spec) -> CohortProblem:
    refuse_field_keys(spec)
    cohort = build_cohort(spec, covariates_of_table(spec))
    space = build_space(spec, cohort.flat.structure.covariates, cohort.flat.defaults)
    problem = CohortProblem(spec, cohort.flat, space, cohort_planner(spec, cohort, space))
    check_problem(
        problem, problem.planner.method.aim, cohort.trial_draws(cohort.flat.defaults, 256)
    )
    return problem
