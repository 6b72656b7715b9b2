"""Harbisher's penalties: k for each unit by which a point is out of bounds or too near another."""

import numpy as np

from nextpoint.arrays import Floats
from nextpoint.search import estimates
from nextpoint.search.task import Task
from nextpoint.space.space import Space


def penalised(task: Task, inputs: Floats, designs: Floats, gradients: Floats) -> Floats:
    """The gradients of J − kP, or for the multiplicative form of J − |J| kP. `inputs` are where
    the points are, and `designs` the nearest places within the ranges."""
    found = [violation(task.space, each) for each in inputs]
    sizes, slopes = (task.settings.penalty * np.array(part) for part in zip(*found, strict=True))
    if task.settings.penalty_form != "multiplicative" or not sizes.any():
        return gradients - slopes
    utilities = np.nan_to_num(estimates.values(task, designs), neginf=0)[:, None, None]
    return gradients * (1 - np.sign(utilities) * sizes[:, None, None]) - np.abs(utilities) * slopes


def violation(space: Space, inputs: Floats) -> tuple[float, Floats]:
    """P and its [points, inputs] gradient. Windows and regions count as bounds. With gaps on
    several inputs, distances are in units of the smallest."""
    outside = inputs - space.nearest(inputs)
    for index, axis in enumerate(space.axes):
        if not axis.continuous:
            values = inputs[:, index]
            outside[:, index] = values - np.clip(values, axis.starts[0], axis.ends[-1])
    size, slopes = float(np.abs(outside).sum()), np.sign(outside)
    if not (gaps := space.spacing.extents(inputs.mean(axis=0))).any():
        return size, slopes
    per_gap, least = (
        np.divide(1, gaps, out=np.zeros_like(gaps), where=gaps > 0),
        gaps[gaps > 0].min(),
    )
    offsets = (inputs[:, None] - inputs) * per_gap
    # Points that coincide part in the order of their slots.
    order = np.arange(len(inputs))
    offsets += 1e-12 * np.sign(order[:, None] - order)[:, :, None] * (gaps > 0)
    distances = np.linalg.norm(offsets, axis=2) + np.eye(len(inputs))
    pushes = (offsets * ((distances < 1) / distances)[:, :, None]).sum(axis=1) * per_gap
    return size + least * np.maximum(1 - distances, 0).sum() / 2, slopes - least * pushes
