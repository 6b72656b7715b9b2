import pytest

from nextpoint_client import InvalidInput
from nextpoint_client.spec_lines import line_of, pointing_at

TEXT = """# a comment
inputs:
  t: {min: 0,
      max: 1}
doses:
  - {time: 0}
  - name: late
    time: 5
parameters:
  k_π: normal(0, 1)
"""


@pytest.mark.parametrize(
    ("key", "line"),
    [
        ("inputs.t.max", 4),
        ("inputs.t.grid", 3),
        ("parameters.k_π", 10),
        ("doses.1.amount", 6),
        ("doses[1].time", 8),
        ("doses.late.time", 8),
        ("design.batch", None),
        ("line 3", None),
    ],
)
def test_a_key_finds_its_line(key, line):
    assert line_of(TEXT, f"{key}: it is wrong") == line


def test_a_refusal_is_given_its_line_once(tmp_path):
    (path := tmp_path / "a.yaml").write_text(TEXT, encoding="utf-8")
    with pytest.raises(InvalidInput) as refusal, pointing_at(path), pointing_at(path):
        raise InvalidInput("inputs.t.max: it is wrong")
    assert str(refusal.value) == f"{path}, line 4: inputs.t.max: it is wrong"
