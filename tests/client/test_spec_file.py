import json

import numpy as np
import pytest

from nextpoint_client import InvalidInput, LimitExceeded
from nextpoint_client.spec_file import load_spec, parse_spec
from nextpoint_client.v1.spec_pb2 import Spec

TEXT = """
name: study
seed: 18446744073709551615
inputs:
  t: {min: 0, max: 2.4e1, clock: true, windows: [{min: 1, max: 2}], unit: h}
  dose: {values: [1, 2]}
covariates: {weight: 70}
parameters:
  ke: lognormal(0, 1)
  V: normal(20, 1)
define: {amount: 400}
design: {budget: 15, targets: [ke], repeats: false, stop: {sd: {ke: 0.01}}}
"""
MAPPING = {
    "name": "study",
    "seed": 2**64 - 1,
    "inputs": {
        "t": {"min": 0, "max": 24, "clock": True, "windows": [{"min": 1, "max": 2}], "unit": "h"},
        "dose": {"values": [1, 2]},
    },
    "covariates": {"weight": 70},
    "parameters": {"ke": "lognormal(0, 1)", "V": "normal(20, 1)"},
    "define": {"amount": 400},
    "design": {"budget": 15, "targets": ["ke"], "repeats": False, "stop": {"sd": {"ke": 0.01}}},
}
SPEC = Spec(
    name="study",
    seed=2**64 - 1,
    inputs=[{"name": name, **keys} for name, keys in MAPPING["inputs"].items()],
    covariates=[{"name": "weight", "value": 70}],
    parameters=[{"name": "ke", "text": "lognormal(0, 1)"}, {"name": "V", "text": "normal(20, 1)"}],
    define=[{"name": "amount", "text": "400"}],
    design=MAPPING["design"] | {"stop": {"sd": [{"name": "ke", "value": 0.01}]}},
)


def test_yaml_json_and_a_mapping_give_one_message():
    assert parse_spec(TEXT) == SPEC
    assert parse_spec(TEXT.replace(" ", "\u00a0")) == SPEC
    assert parse_spec(json.dumps(MAPPING, indent="\t")) == SPEC
    assert load_spec(MAPPING) == SPEC


def test_names_stay_names():
    names = ["y", "n", "on", "no", "lambda", "k_π", "null", "True", "name"]
    text = "name: 007\nparameters:\n" + "".join(f"  {name}: normal(0, 1)\n" for name in names)
    spec = parse_spec(text + "design: {targets: [y, on]}")
    assert [parameter.name for parameter in spec.parameters] == names
    assert (spec.name, spec.design.targets) == ("007", ["y", "on"])


def test_a_mapping_may_hold_numpy_values():
    inputs = {"x": {"values": np.arange(2.0), "grid": np.int64(3)}}
    spec = load_spec({"inputs": inputs, "define": {"a": np.float64(0.1)}})
    assert (spec.inputs[0].values, spec.inputs[0].grid, spec.define[0].text) == ([0, 1], 3, "0.1")


def test_anchors_and_merges():
    spec = parse_spec("inputs:\n  x: &unit {min: 0, max: 1}\n  y: *unit\n  z: {max: 2, <<: *unit}")
    assert [(i.name, i.max) for i in spec.inputs] == [("x", 1), ("y", 1), ("z", 2)]
    assert all(i.HasField("min") for i in spec.inputs)


def test_candidates_are_read_beside_the_experiment_file(tmp_path):
    (tmp_path / "sites.csv").write_text("x;depth\n0,5;2\n")
    (tmp_path / "spec.yaml").write_text("candidates: sites.csv\n", encoding="utf-16")
    from_file = load_spec(tmp_path / "spec.yaml").candidates
    inline = parse_spec("candidates: [{x: 0.5, depth: 2}]").candidates
    for (row,) in (from_file, inline):
        assert {name: cell.number for name, cell in row.cells.items()} == {"x": 0.5, "depth": 2}


def test_text_never_opens_a_file(tmp_path):
    (tmp_path / "sites.csv").write_text("x\n1\n")
    with pytest.raises(InvalidInput, match="candidates: the server opens no files"):
        parse_spec(f"candidates: {tmp_path / 'sites.csv'}")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "expected keys such as"),
        ("paramters: {}", "paramters: unknown key. Did you mean `parameters`"),
        ("inputs: {t: {mingap: 1}}", "inputs.t.mingap: .*`min_gap`"),
        ("inputs: {t: {name: u}}", "inputs.t.name: unknown key"),
        ("inputs: {t: {min:0}}", "space after the colon"),
        ("inputs: {t: {windows: [{min: 1}, {mx: 2}]}}", r"inputs.t.windows\[1\].mx: .*`max`"),
        ("odes: {central: -k * central}", "odes.central: .*keys such as `rate:`"),
        ("doses: [{time: 2027-03-26 09:00}]", "time is a number, such as the hours since"),
        ("lloq: 0.5", "lloq: expected each response and its limit"),
        ("inputs: [t]", "inputs: expected a mapping.*got a list"),
        ("inputs: {t: {min: low}}", "inputs.t.min: expected a number, got 'low'"),
        ("inputs: {t: {min: true}}", "inputs.t.min: expected a number, got true"),
        ("inputs: {t: {min: 0,5, max: 2}}", "inputs.t.min: write 0,5 with a point"),
        ("inputs: {t: {clock: yes}}", "inputs.t.clock: expected true or false"),
        ("covariates: {w: }", "covariates.w: expected a number, got nothing"),
        ("define: {a: false}", "define.a: expected a formula, got false"),
        ("define:\n  a:", "define.a: expected a formula, got nothing"),
        ("design: {batch: 2.5}", "design.batch: expected a whole number"),
        ("design: {budget: -1}", "design.budget: expected a whole number"),
        ("design: {budget: 4294967296}", r"design.budget: .*below 2\^32"),
        ("design: {targets: ke}", "design.targets: expected a list"),
        ("candidates: []", "candidates: the table has no rows"),
        ("define: {a: 1, a: 2}", "define.a: this key is given twice"),
        ('{"define": {"a": 1, "a": 2}}', "define.a: this key is given twice"),
        ("parameters: {a: normal(0, 1), b: normal(0, 1)}", "parameters.a: .*cut at its comma"),
        ("inputs:\n\tt: {}", "line 2.*not tabs"),
        ("name: a\n---\nname: b", "several YAML documents"),
        ("name: !!python/name:math.pi", "Line 1: the tag .* is not allowed"),
        ("define: &loop {a: *loop}", r"alias \*loop"),
        ('name: "\\ud800"', "not valid Unicode"),
    ],
)
def test_a_wrong_structure_is_refused_by_its_key(text, message):
    with pytest.raises(InvalidInput, match=message):
        parse_spec(text)


def nested_aliases():
    levels = [f"a{n + 1}: &a{n + 1} [{', '.join([f'*a{n}'] * 9)}]" for n in range(12)]
    return "\n".join(["a0: &a0 1", *levels])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("#" * (2 << 20), "1 MiB"),
        ("[" * 100_000, "nested"),
        ("name: " + "[" * 100_000, "nested"),
        (nested_aliases(), "aliases"),
    ],
    ids=["size", "json depth", "yaml depth", "aliases"],
)
def test_limits(text, message):
    with pytest.raises(LimitExceeded, match=message):
        parse_spec(text)
