"""From a spec to the problem of its kind."""

from nextpoint.arrays import quietly
from nextpoint.engine.loop_keys import check_kind, check_loop_keys
from nextpoint.engine.problem import Problem
from nextpoint_client.v1.spec_pb2 import Spec


@quietly
def build_problem(spec: Spec) -> Problem:
    """Raises a refusal that names the key. It compiles nothing."""
    check_kind(spec)
    problem = _of_its_kind(spec)
    check_loop_keys(problem)
    return problem


def _of_its_kind(spec: Spec) -> Problem:
    if spec.individual:
        from nextpoint.engine.cohort_build import build_cohort_problem

        return build_cohort_problem(spec)
    if spec.HasField("field"):
        from nextpoint.engine.field_build import build_field_problem

        return build_field_problem(spec)
    from nextpoint.engine.formula_build import build_formula_problem

    return build_formula_problem(spec)
