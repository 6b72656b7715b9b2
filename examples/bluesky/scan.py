"""A Bluesky plan that lets nextpoint choose each motor position, on ophyd's simulated devices."""

from collections.abc import Generator
from pathlib import Path
from typing import Any

import numpy as np
from bluesky import Msg, RunEngine
from bluesky import plan_stubs as stubs
from bluesky.preprocessors import run_wrapper, stage_wrapper
from ophyd.sim import SynAxis, SynSignal

from nextpoint_client import Experiment, connect

Plan = Generator[Msg, Any, Any]


def adaptive_scan(experiment: Experiment, detector: Any, motor: Any) -> Plan:
    def steps() -> Plan:
        # After an aborted scan, its last point is still pending.
        points = experiment.pending() or experiment.ask().points
        while points:
            yield from stubs.mv(motor, points[0]["position"])
            reading = yield from stubs.trigger_and_read([detector, motor])
            row = {
                "point": points[0]["point"],
                # Where the motor really is, which may not be where it was sent.
                "position": reading[motor.name]["value"],
                "intensity": reading[detector.name]["value"],
            }
            points = experiment.step(row).points

    scan = run_wrapper(steps(), md={"plan_name": "adaptive_scan", "nextpoint": experiment.id})
    return (yield from stage_wrapper(scan, [detector, motor]))


def simulated_beamline() -> tuple[Any, Any]:
    motor, rng = SynAxis(name="motor"), np.random.default_rng(1)

    def intensity() -> float:
        return rng.normal(900 * np.exp(-(((motor.position - 1.3) / 0.4) ** 2) / 2), 20)

    return SynSignal(intensity, name="detector"), motor


if __name__ == "__main__":
    with connect() as client:
        experiment = client.create(Path(__file__).with_name("peak.yaml"))
        RunEngine()(adaptive_scan(experiment, *simulated_beamline()))
        centre = experiment.posterior().parameters["centre"]
        count = experiment.status().observation_count
        print(f"centre {centre.mean:.4f} ± {centre.sd:.4f} mm, from {count} positions")
