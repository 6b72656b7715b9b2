"""What the fuzzer has found, and that its seeds still reach the end of each parser."""

import importlib

import pytest

from nextpoint.examples import EXAMPLES
from nextpoint_client.errors import InvalidInput
from tests.fuzz import imports, specs
from tests.fuzz.__main__ import TARGETS


@pytest.mark.parametrize("name", TARGETS)
def test_the_seeds_are_read_and_noise_is_refused(name):
    target = importlib.import_module(f"tests.fuzz.{name}")
    # The first specs are the examples, which have tests of their own.
    for seed in target.SEEDS[len(EXAMPLES) if name == "specs" else 0 :]:
        target.attempt(seed)
    with pytest.raises(InvalidInput):
        target.attempt(b"0)(\n\0)(")


@pytest.mark.parametrize(
    ("example", "old", "new", "cause"),
    [
        ("one-compartment", "max: 72", "max: 1e999", "inputs.TIME: max must be a finite number"),
    ],
)
def test_a_spec_is_refused_by_name(example, old, new, cause):
    text = EXAMPLES[example].read_text()
    with pytest.raises(InvalidInput, match=cause):
        specs.attempt(text.replace(old, new).encode())


def test_an_export_with_half_a_character_is_refused():
    with pytest.raises(InvalidInput):
        imports.attempt(imports.SEEDS[0].replace(b'"parameters"', b'"\\ud800"'))
