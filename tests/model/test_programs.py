"""The disk cache of compiled programs, the choice of device, and the stopwatch."""

import os
import subprocess
import sys
import time
from functools import partial

import numpy as np
import pytest

import nextpoint
from nextpoint.model import compiler, disk_cache
from nextpoint.model.backends import smooth_sqrt
from nextpoint.model.densities import constrain
from nextpoint.model.jax_backend import JAX, jax
from nextpoint.model.programs import Program
from nextpoint.stopwatch import working_time
from nextpoint_client.errors import InvalidInput
from tests.loop import line, problem_of


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("NEXTPOINT_CACHE", str(tmp_path))
    # Someone may have saved a source file since the tests began.
    monkeypatch.setattr(nextpoint, "IMPORTED_NS", time.time_ns())
    return tmp_path / "compiled"


@pytest.fixture
def work(monkeypatch):
    """What has been done since it was last called."""
    done = []

    def noted(name, function):
        return lambda *arguments: done.append(name) or function(*arguments)

    monkeypatch.setattr(compiler, "_lowered", noted("traced", compiler._lowered))
    monkeypatch.setattr(
        jax.stages.Lowered, "compile", noted("compiled", jax.stages.Lowered.compile)
    )
    return lambda: [done.pop(0) for _ in list(done)]


def first_parameter(prior):
    spec = line()
    spec["parameters"]["a"] = prior
    model = problem_of(spec).model
    program = Program(partial(constrain, model.structure), (len(model.constants),), (0,), (2,))
    return program(model.constants, np.zeros(0), np.ones(2))[0][0]


def test_a_known_structure_is_neither_traced_nor_compiled(folder, work, monkeypatch):
    assert (first_parameter("normal(0, 2)"), work()) == (1, ["traced", "compiled"])
    assert (first_parameter("normal(5, 1)"), work()) == (1, [])
    assert first_parameter("lognormal(0, 2)") == pytest.approx(np.e)
    assert work() == ["traced", "compiled"]
    assert folder.stat().st_mode & 0o777 == 0o700

    monkeypatch.setattr(compiler, "_source_edition", lambda: "another")
    assert (first_parameter("normal(0, 2)"), work()) == (1, ["traced"])
    monkeypatch.setattr(compiler.jaxlib, "__version__", "another")
    assert (first_parameter("normal(0, 2)"), work()) == (1, ["traced", "compiled"])


def test_source_that_changed_under_the_process_is_not_trusted(folder, work, monkeypatch):
    monkeypatch.setattr(nextpoint, "IMPORTED_NS", 0)
    first_parameter("normal(0, 2)"), work()
    assert (first_parameter("normal(0, 2)"), work()) == (1, ["traced"])


def test_closures_are_told_apart_by_what_they_compute(folder, work):
    tables = [np.arange(500.0), np.arange(500.0) % 499, np.float64(3), np.float64(4), np.float64(3)]
    sums = [Program(lambda x, t=t: (x * t).sum(), ())(np.float64(2)) for t in tables]
    assert sums == [2 * table.sum() for table in tables]
    assert work().count("compiled") == 4
    assert Program(partial(smooth_sqrt, JAX.xp), ())(np.float64(4)) == 2


@pytest.mark.parametrize(
    "damage", [lambda x: x[:-1], lambda x: x[:40] + b"?" + x[41:], lambda x: b""]
)
def test_a_damaged_entry_costs_a_compile(folder, work, damage):
    first_parameter("normal(0, 2)"), work()
    for path in folder.iterdir():
        path.write_bytes(damage(path.read_bytes()))
    assert (first_parameter("normal(0, 2)"), work()) == (1, ["traced", "compiled"])
    assert (first_parameter("normal(0, 2)"), work()) == (1, [])


def test_a_folder_that_is_anothers_or_cannot_be_made_is_not_used(folder, monkeypatch):
    disk_cache.store("key", b"content")
    monkeypatch.setenv("NEXTPOINT_CACHE", str(folder / "key"))
    assert first_parameter("normal(0, 2)") == 1
    monkeypatch.setenv("NEXTPOINT_CACHE", str(folder.parent))
    assert disk_cache.load("key") == b"content"
    monkeypatch.setattr(os, "getuid", lambda: folder.stat().st_uid + 1)
    assert disk_cache.load("key") is None


def test_the_least_recently_used_entries_make_room(folder, monkeypatch):
    monkeypatch.setattr(disk_cache, "MOST_BYTES", 3500)
    for age, key in enumerate("abc"):
        disk_cache.store(key, bytes(1000))
        os.utime(folder / key, (age, age))
    disk_cache.load("a")
    disk_cache.store("d", bytes(1000))
    assert sorted(path.name for path in folder.iterdir()) == ["a", "c", "d"]


def test_compiling_is_not_counted_as_working(folder, monkeypatch):
    now = [0.0]
    monkeypatch.setattr(time, "monotonic", lambda: now[0])

    def slow_to_trace(x):
        now[0] += 100
        return x

    start = working_time()
    Program(slow_to_trace, ())(np.float64(1))
    now[0] += 1
    assert working_time() - start == pytest.approx(1)


CHOICES = """
import os, numpy as np
from nextpoint.model import devices
from nextpoint.model.jax_backend import jax
from nextpoint.model.programs import Program

devices.found_accelerator = lambda: jax.devices()[1]
pairs = lambda x: jax.numpy.exp(-((x[:, None] - x) ** 2)).sum(axis=1)
for wish in "auto", "auto", "cpu", "accelerator":
    os.environ["NEXTPOINT_DEVICE"] = wish
    for size in 100, 20_000:
        compiled = Program(pairs, (size,)).compile()
        print(*(device.id for device in compiled.output_shardings.device_set))
assert (Program(pairs, (100,))(np.zeros(100)) == 100).all()
assert os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] == "false"
"""


def test_only_heavy_programs_go_to_an_accelerator_unless_told(folder):
    """A second processor device stands in for it."""
    variables = os.environ | {"JAX_NUM_CPU_DEVICES": "2"}
    chosen = subprocess.check_output([sys.executable, "-c", CHOICES], env=variables, text=True)
    assert "".join(chosen.split()) == "01" + "01" + "00" + "11"


@pytest.mark.parametrize(("wish", "refusal"), [("gpu", "may be"), ("accelerator", "finds none")])
def test_a_device_that_cannot_be_had_is_refused(monkeypatch, wish, refusal):
    monkeypatch.setenv("NEXTPOINT_DEVICE", wish)
    monkeypatch.setattr("nextpoint.model.devices.found_accelerator", lambda: None)
    with pytest.raises(InvalidInput, match=refusal):
        Program(abs, ()).compile()


def test_programs_that_call_back_into_python_are_not_mistaken_for_each_other():
    def calling(function):
        return Program(
            lambda x: jax.pure_callback(function, jax.ShapeDtypeStruct((2,), float), x), (2,)
        )

    assert calling(np.square)(np.array([3.0, 4.0])).tolist() == [9, 16]
    assert calling(np.negative)(np.array([3.0, 4.0])).tolist() == [-3, -4]
