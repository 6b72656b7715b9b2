import jax.monitoring
import numpy as np
import pytest
from scipy import stats

from nextpoint.api.server import start_server
from nextpoint.engine.belief import believe, from_snapshot, to_snapshot
from nextpoint_client import connect
from nextpoint_client.spec_file import load_spec
from tests.loop import Loop, assert_moments, example, line, line_posterior, problem_of


def test_five_thousand_steps_stay_calibrated():
    loop, rng, x, y = Loop(line()), np.random.default_rng(3), [], []
    for step in range(1, 5001):
        x.append(loop.points()[0, 0])
        y.append(1 - 0.5 * x[-1] + rng.normal())
        loop.tell({"point": step, "y": y[-1]})
        if step % 1000 == 0:
            mean, covariance = line_posterior(x, y)
            assert loop.diagnostics.method == "particles"
            for name, centre, variance in zip("ab", mean, np.diag(covariance), strict=True):
                assert_moments(loop.summary(name), centre, variance**0.5)
    assert stats.mode(x).count == pytest.approx(2500, abs=250)


def test_a_snapshot_resumes_to_the_same_particles():
    loop = Loop(line())
    loop.tell({"x": 1, "y": 30})
    snapshot = to_snapshot(loop.draft.belief)
    loop.tell({"x": 9, "y": 31})
    problem, (data, particles) = loop.draft.history.problem, loop.draft.belief
    resumed = from_snapshot(snapshot, data)
    assert [*resumed.data.batch_ends] == [1]
    for start in (resumed, None):
        rebuilt = believe(problem, data, start).particles
        np.testing.assert_array_equal(rebuilt.theta, particles.theta)
        np.testing.assert_array_equal(rebuilt.log_weights, particles.log_weights)
        assert rebuilt.surprises == particles.surprises != ()

    other = Loop(line())
    other.tell({"x": 1, "y": 31})
    assert from_snapshot(snapshot, other.draft.belief.data) is None


def test_nothing_is_compiled_after_compiling_ahead(tmp_path, monkeypatch):
    """The server runs in this process, so that JAX's own events can be heard."""
    monkeypatch.setenv("NEXTPOINT_CACHE", str(tmp_path))
    events = []

    def listen(event, *_, **__):
        if "compile" in event:
            events.append(event)

    def run(experiment, stage, centre):
        for _ in range(200):
            x = stage.points[0]["x"]
            counts = rng.normal(50_000 - 1000 / (1 + ((x - centre) / 0.1) ** 2), 500)
            stage = experiment.step([{**stage.points[0], "counts": counts}])
        experiment.tell([{"x": 2, "counts": "<51000"}, *[{"x": 4.5, "counts": 50_000}] * 300])
        assert experiment.posterior().parameters["centre"].mean == pytest.approx(centre, abs=0.05)
        assert len(experiment.ask(count=20).points) == 20
        assert experiment.predict([{"x": 3}])[0].sd > 0

    spec, rng = load_spec(example("resonance")), np.random.default_rng(0)
    spec.design.ClearField("stop")
    # A structure of its own, so that it is seen to compile.
    spec.define.add(name="offset", text="centre - 3")
    jax.monitoring.register_event_duration_secs_listener(listen)
    server = start_server(0, f"sqlite:///{tmp_path}/experiments.db")
    try:
        with connect(f"127.0.0.1:{server.port}") as client:
            problem_of(spec).compile_ahead()
            assert events
            events.clear()
            first = client.create(spec)
            run(first, first.ask(), centre=2.6)
            spec.parameters[0].text, spec.covariates[0].value = "uniform(2.2, 3.9)", 520
            second = client.create(spec)
            run(second, second.ask(), centre=3.4)
    finally:
        server.stop()
        jax.monitoring.unregister_event_duration_listener(listen)
    assert events == []
