"""A simulation as one picture: error against samples, coverage, and the samples needed."""

import io
import math

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from nextpoint.simulate.simulation import Simulation

# Told apart without colour vision too.
_STYLES = {"adaptive": ("#0072B2", "o"), "fixed": ("#D55E00", "s"), "even": ("#009E73", "^")}
_COLUMNS, _MOST_QUANTITIES = 3, 16


@matplotlib.rc_context(
    {"text.parse_math": False, "axes.spines.top": False, "axes.spines.right": False}
)
def picture(simulation: Simulation, title: str, kind: str) -> bytes:
    """`kind` is png, svg or pdf."""
    adaptive = simulation.plans["adaptive"]
    names = list(adaptive.quantities)[:_MOST_QUANTITIES]
    count = len(names) + 1 + bool(adaptive.stopped)
    rows, columns = math.ceil(count / _COLUMNS), min(count, _COLUMNS)
    figure = Figure(figsize=(4 * columns, 3.2 * rows + 0.6), layout="constrained")
    panels = [figure.add_subplot(rows, columns, place + 1) for place in range(count)]
    for name, panel in zip(names, panels, strict=False):
        _errors(panel, simulation, name)
    _coverage(panels[len(names)], simulation, names)
    if adaptive.stopped:
        _samples(panels[-1], simulation)
    figure.suptitle(f"{title}: {simulation.runs} truths; bars are two Monte Carlo errors")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=3)
    content = io.BytesIO()
    figure.savefig(content, format=kind, dpi=130)
    return content.getvalue()


def _errors(panel: Axes, simulation: Simulation, name: str) -> None:
    for plan, own in simulation.plans.items():
        curve, (colour, marker) = own.quantities[name].rmse_by_stage, _STYLES[plan]
        values, bars = [each.value for each in curve], [2 * each.error for each in curve]
        panel.errorbar(own.samples_by_stage, values, bars, color=colour, marker=marker, label=plan)
    panel.set(title=name, xlabel="samples, on average", ylabel="root mean square error")
    panel.set_ylim(bottom=0)


def _coverage(panel: Axes, simulation: Simulation, names: list[str]) -> None:
    panel.axvline(95, color="0.6", linewidth=1)
    for shift, (plan, own) in enumerate(simulation.plans.items(), -1):
        shares, (colour, marker) = [own.quantities[n].coverage for n in names], _STYLES[plan]
        values, bars = [100 * s.value for s in shares], [200 * s.error for s in shares]
        places = np.arange(len(names)) + shift / 5
        panel.errorbar(values, places, xerr=bars, color=colour, marker=marker, linestyle="")
    panel.set_yticks(range(len(names)), names)
    panel.set(title="coverage", xlabel="% of truths in the 95% interval")
    panel.set_xlim(right=101)
    panel.invert_yaxis()


def _samples(panel: Axes, simulation: Simulation) -> None:
    most = max(max(own.samples_by_run) for own in simulation.plans.values())
    for plan, own in simulation.plans.items():
        assert own.stopped
        needed = sorted(own.samples_by_run)[: round(own.stopped.value * simulation.runs)]
        shares = 100 * np.array([*range(len(needed) + 1), len(needed)]) / simulation.runs
        panel.step([0, *needed, most], shares, where="post", color=_STYLES[plan][0])
    panel.set(title="the stop rule", xlabel="samples", ylabel="% of studies that have met it")
    panel.set_ylim(0, 101)
