"""A wrong spec is refused with its key and the cause."""

import pytest

from nextpoint_client.errors import Infeasible, InvalidInput, LimitExceeded
from tests.loop import decay, line, problem_of


def changed(**changes):
    spec = line()
    for key, value in changes.items():
        spec[key] = spec.get(key, {}) | value if isinstance(value, dict) else value
    return spec


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"responses": {"y": "normal(a + bb * x, 1)"}}, "responses.y: 'bb' is not defined.*'b'"),
        ({"responses": {"y": "a + b"}}, "responses.y: expected a distribution"),
        ({"responses": {"y": "normal(a)"}}, r"write normal\(mean, sd\)"),
        ({"responses": {"y": "normal(ln(a), 1)"}}, "did you mean 'log'"),
        ({"responses": {"y": "normal(exp(a, b), 1)"}}, "exp takes 1"),
        ({"responses": {"y": "normal(a, -1)"}}, "responses.y: its sd must be positive"),
        ({"responses": {"y": "normal(x, 1)"}}, "nothing to learn"),
        ({"responses": {"z": "normal(y, 1)"}}, r"only be used inside previous\(\)"),
        ({"responses": {"y": "normal(a + previous(y, 0), 1)"}}, "clock: true"),
        ({"responses": {"y": "normal(previous(a, 0), 1)"}}, r"write previous\(name, first\)"),
        ({"parameters": {"a": "Normal(0, 1)"}}, "did you mean 'normal'"),
        ({"parameters": {"a": "normal(0, 0)"}}, "parameters.a: its sd must be positive"),
        ({"parameters": {"a": "normal(0, b)"}}, r"parameters.a: its sd .* \d+\.\d+% of the prior"),
        ({"parameters": {"a": "uniform(2, 1)"}}, "parameters.a: its lower limit"),
        ({"parameters": {"a": "normal(x, 1)"}}, "parameters.a: a prior cannot depend on x"),
        ({"parameters": {"a": "normal(log(0), 1)"}}, "parameters.a: 'log' of 0"),
        ({"parameters": {"a": "normal(normal(0, 1), 1)"}}, "a value is needed"),
        ({"parameters": {"x": "normal(0, 1)"}}, "parameters.x: .* already used in inputs"),
        ({"parameters": {"point": "normal(0, 1)"}}, "reserved"),
        ({"parameters": {"a b": "normal(0, 1)"}}, "not a valid name"),
        ({"define": {"u": "v + 1", "v": "u"}}, "define.[uv]: it depends on itself"),
        ({"inputs": {"x": {"min": 0}}}, "inputs.x: it needs min and max"),
        ({"inputs": {"x": {"min": 2, "max": 1}}}, "inputs.x: min .2. is above max"),
        ({"inputs": {"x": {"min": 0, "max": 1, "grid": 3, "step": 1}}}, "only one of"),
        ({"inputs": {"x": {"min": 0, "max": 1, "step": 0}}}, "step must be positive"),
        ({"inputs": {"x": {"min": 0, "max": 1, "values": [3]}}}, "nothing to choose"),
        ({"candidates": [{"x": 1}, {"x": "far"}]}, "candidates: row 2: x is 'far'"),
        ({"candidates": [{"x": 1}], "design": {"search": "sgd"}}, "design.search"),
        ({"design": {"criterion": "informaton"}}, "design.criterion: .*mean 'information'"),
        ({"design": {"criterion": "entopy"}}, "'entopy' is unknown"),
        ({"design": {"search": "aec"}}, "design.search: 'aec' is unknown"),
        ({"design": {"targets": ["x"]}}, "design.targets: 'x' is not a parameter"),
        ({"define": {"m": "a * x"}, "design": {"targets": ["m"]}}, "on no input"),
        ({"design": {"at": {"c": 1}}}, "design.at: 'c' is not a parameter"),
        ({"design": {"batch": 0}}, "design.batch"),
        ({"design": {"stop": {"sd": {"a": 0}}}}, "design.stop.sd"),
        ({"design": {"lead_time": 1}}, "design.lead_time"),
        (
            {"responses": {"y": "uniform(a, a + 1)"}, "design": {"criterion": "fisher_log_det"}},
            "no Fisher information, because the values that y can take",
        ),
    ],
)
def test_refusals(changes, message):
    with pytest.raises(InvalidInput, match=message):
        problem_of(changed(**changes))


@pytest.mark.parametrize(
    "changes",
    [
        {"parameters": {f"p{i}": "normal(0, 1)" for i in range(101)}},
        {"define": {f"d{i}": f"d{i + 1} + 1" for i in range(200)} | {"d200": "a"}},
        {"inputs": {"x": {"min": 0, "max": 1, "step": 1e-9}}},
        {"design": {"batch": 1001}},
    ],
)
def test_limits(changes):
    with pytest.raises(LimitExceeded):
        problem_of(changed(**changes))


@pytest.mark.parametrize("key", ["budget", "batch"])
def test_ten_samples_do_not_fit_in_an_hour(key):
    window = {"windows": [{"min": 3, "max": 4}], "min_gap": 0.25}
    with pytest.raises(Infeasible, match=f"design.{key}: 10 points are infeasible.*only 5 fit"):
        problem_of(decay(window, **{key: 10}))


def test_numbers_are_no_part_of_the_structure():
    other = changed(
        parameters={"a": "normal(-log(3), 2 * pi)"}, responses={"y": "normal(a+b*x, 7)"}
    )
    assert problem_of(other).model.kernels is problem_of(line()).model.kernels


def test_a_target_that_the_others_determine_is_left_out():
    spec = changed(define={"twice": "2 * b"}, design={"targets": ["b", "twice"]})
    assert problem_of(spec).aim.targets == ("b",)
