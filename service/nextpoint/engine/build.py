"""From a spec to the problem of its kind."""

from nextpoint.arrays import quietly
from nextpoint.engine.problem import Problem
from nextpoint_client.v1.spec_pb2 import Spec


@quietly
def build_problem(spec: Spec) -> Problem:
    """Raises a refusal that names the key. It compiles nothing."""
    if spec.HasField("field"):
        from nextpoint.engine.field_build import build_field_problem

        return build_field_problem(spec)
    from nextpoint.engine.formula_build import build_formula_problem

    return build_formula_problem(spec)
