"""From a spec to the problem of its kind."""

from nextpoint.arrays import quietly
from nextpoint.engine.loop_keys import check_kind, check_loop_keys
from nextpoint.engine.problem import Problem
from nextpoint.model.model import Model
from nextpoint.model.size import check_size
from nextpoint.space.tables import candidate_headings
from nextpoint_client.errors import InvalidInput
from nextpoint_client.v1.spec_pb2 import Spec


@quietly
def build_problem(spec: Spec) -> Problem:
    """Raises a refusal that names the key. It compiles nothing but a model in Python, for which
    the problem's spec is the one to store: it says what that model was."""
    if spec.model:
        return _in_python(spec)
    if spec.HasField("model_record"):
        raise InvalidInput("model_record: it needs `model`")
    return _checked(spec)


def _checked(spec: Spec) -> Problem:
    check_kind(spec)
    check_size(spec)
    problem = _of_its_kind(spec)
    check_loop_keys(problem)
    return problem


def _in_python(spec: Spec) -> Problem:
    from nextpoint.model.plugins import record

    if spec.HasField("model_record"):
        record.check_keys(spec)
        record.verify(spec)
        return _checked(spec)
    problem = _checked(record.written_out(spec, candidate_headings(spec)))
    assert isinstance(problem.model, Model)
    record.check_used(problem.spec, problem.model)
    axes = problem.space.axes
    record.seal(problem.spec, problem.model, [a.low for a in axes], [a.high for a in axes])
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
