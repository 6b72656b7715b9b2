"""Models and readings of any size, which are not those of the jobs with peers."""

import numpy as np


def waves(parameters: int, **design: object) -> dict:
    """A damped Fourier series: linear in every parameter but the damping."""
    terms = [f"a{k} * cos({k} * x)" for k in range(parameters - 1)]
    amplitudes = {f"a{k}": "normal(1, 1)" for k in range(parameters - 1)}
    return {
        "inputs": {"x": {"min": 0, "max": 3}},
        "parameters": {"damping": "lognormal(log(0.3), 0.3)", **amplitudes},
        "responses": {"y": f"normal(exp(-damping * x) * ({' + '.join(terms)}), 0.3)"},
        "design": design,
    }


def wave_readings(parameters: int, count: int) -> list[dict]:
    rng = np.random.default_rng(0)
    x, amplitudes = rng.uniform(0, 3, count), rng.normal(1, 1, parameters - 1)
    level = np.exp(-0.35 * x) * (np.cos(np.outer(x, np.arange(parameters - 1))) @ amplitudes)
    return rows(x=x, y=rng.normal(level, 0.3))


def terrain(candidates: int, is_learned: bool = False, **design: object) -> dict:
    axis = {"min": 0, "max": 10, "grid": round(candidates**0.5)}
    scales = {} if is_learned else {"length": 1.5, "sd": 1, "noise_sd": 0.2}
    return {
        "inputs": {"east": axis, "north": axis},
        "field": {"response": "height", "kernel": "matern32", **scales},
        "design": design,
    }


def terrain_readings(count: int) -> list[dict]:
    rng = np.random.default_rng(0)
    places = rng.uniform(0, 10, (count, 2))
    # Random features with a Matérn 3/2's spectrum, which is a t with 3 degrees of freedom.
    frequencies = rng.normal(size=(2, 400)) / np.sqrt(rng.chisquare(3, 400) / 3) / 1.5
    height = np.cos(places @ frequencies + rng.uniform(0, 2 * np.pi, 400)).sum(axis=1) / 200**0.5
    return rows(east=places[:, 0], north=places[:, 1], height=rng.normal(height, 0.2))


def cohort_readings(subjects: int) -> list[dict]:
    """Five for each subject of the `cohort` example."""
    rng, times, found = np.random.default_rng(0), np.array([0.5, 1.5, 4, 12, 30]), []
    for subject in range(subjects):
        clearance, volume, ka = rng.lognormal(np.log([2.8, 33, 1.4]), [0.3, 0.2, 0.5])
        ke = clearance / volume
        level = 320 / volume * ka / (ka - ke) * (np.exp(-ke * times) - np.exp(-ka * times))
        found += [
            r | {"subject": f"s{subject}"} for r in rows(TIME=times, DV=rng.normal(level, 0.5))
        ]
    return found


def rows(**columns: np.ndarray) -> list[dict]:
    cells = zip(*(each.tolist() for each in columns.values()), strict=True)
    return [dict(zip(columns, row, strict=True)) for row in cells]
