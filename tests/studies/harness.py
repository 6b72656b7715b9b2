"""What a user would write around the client: specs, data files and the loop."""

import csv
from collections.abc import Callable, Iterator, Mapping
from importlib import resources
from pathlib import Path

import numpy as np
from ruamel.yaml import YAML

from tests.oracles import pk, resonance

# Takes a reading's position in the experiment and its point, and gives the responses.
Instrument = Callable[[int, Mapping[str, float]], Mapping[str, float]]


def example(name: str, seed: int = 0, **design: object) -> dict:
    """A shipped example with some design keys changed. None removes a key."""
    path = resources.files("nextpoint") / "examples" / f"{name}.yaml"
    spec = YAML(typ="safe").load(path.read_text(encoding="utf-8"))
    changed = spec.get("design", {}) | design
    kept = {key: value for key, value in changed.items() if value is not None}
    return spec | {"seed": seed, "design": kept}


def with_probabilities(spec: dict, cuts: Mapping[str, tuple[str, float]]) -> dict:
    """Defines, for each `name: (quantity, value)`, one whose mean is P(quantity < value)."""
    indicators = {
        name: f"where({quantity} < {float(value)}, 1, 0)"
        for name, (quantity, value) in cuts.items()
    }
    return spec | {"define": spec.get("define", {}) | indicators}


def read_table(path: Path) -> list[dict[str, str]]:
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def read_numbers(path: Path) -> list[dict[str, float]]:
    return [{name: float(cell) for name, cell in row.items()} for row in read_table(path)]


def column(rows, name: str) -> np.ndarray:
    return np.array([row[name] for row in rows])


def measure(points, instrument: Instrument, taken: int) -> list[dict]:
    return [{**point, **instrument(index, point)} for index, point in enumerate(points, taken)]


def stages(experiment, instrument: Instrument) -> Iterator[list[dict]]:
    """Runs the loop until it is done, giving each stage's rows once they have been told."""
    stage, taken = experiment.ask(), 0
    while not stage.done:
        assert stage.points, "Nothing is pending, so there is nothing to wait for."
        rows = measure(stage.points, instrument, taken)
        stage, taken = experiment.step(rows), taken + len(rows)
        yield rows


def run_to_end(experiment, instrument: Instrument) -> list[dict]:
    return [row for rows in stages(experiment, instrument) for row in rows]


def pk_assay(patient: pk.Patient) -> Instrument:
    return lambda index, point: {"conc": float(patient.readings([point["t"]], first=index)[0])}


def spectrometer(truth, errors: np.ndarray) -> Instrument:
    """Measures one resonance, whose `truth` is its centre, depth and background."""
    return lambda index, point: {
        "counts": float(resonance.signal(point["x"], *truth) + resonance.NOISE * errors[index])
    }
