"""The command that runs whole studies on simulated truths."""

import math
import os
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from nextpoint.cli.options import AsJson, SpecPath, parse_pairs
from nextpoint.cli.output import print_json, print_line, print_notes, print_table
from nextpoint.cli.progress import progress
from nextpoint_client import InvalidInput
from nextpoint_client.exports import check_target, save
from nextpoint_client.spec_file import load_spec

if TYPE_CHECKING:
    from nextpoint.simulate.figures import Figure
    from nextpoint.simulate.simulation import Simulation

_TRUTH = "Draw the truths otherwise: NAME=PRIOR, NAME=VALUE or an experiment file. May be repeated."


def simulate(
    spec_path: SpecPath,
    runs: Annotated[int, Option(min=1, help="How many truths to draw.")] = 100,
    truth: Annotated[list[str] | None, Option(metavar="NAME=PRIOR | FILE", help=_TRUTH)] = None,
    budget: Annotated[int | None, Option(min=1, help="In place of the spec's budget.")] = None,
    cohorts: Annotated[int | None, Option(min=1, max=100, help="Cohorts in one study.")] = None,
    seed: Annotated[int | None, Option(min=0, help="Of the truths; the spec's by default.")] = None,
    workers: Annotated[
        int | None, Option(min=1, max=256, help="Processes here; one for each core by default.")
    ] = None,
    scheduler: Annotated[
        str | None,
        Option(metavar="ADDRESS", envvar="NEXTPOINT_SCHEDULER", help="Use this Dask scheduler."),
    ] = None,
    plot: Annotated[
        Path | None, Option(metavar="FILE", help="Draw the results in a new .png, .svg or .pdf.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    from nextpoint.simulate import workers as pools

    if workers and scheduler == os.environ.get("NEXTPOINT_SCHEDULER"):
        scheduler = None
    if workers and scheduler:
        raise InvalidInput("Give either --workers or a scheduler, whose workers are its own.")
    spec, words = load_spec(spec_path), truth or []
    files = [word for word in words if "=" not in word or Path(word[:255]).is_file()]
    if len(files) > 1:
        raise InvalidInput("--truth takes one experiment file at most.")
    world = load_spec(files[0]) if files else None
    changes = parse_pairs([word for word in words if word not in files])
    if plot:
        check_target(plot, spec, endings=(".png", ".svg", ".pdf"))
    pools.one_thread()
    with (
        progress("Preparing the model") as report,
        pools.workers(min(workers or pools.cores(), runs), scheduler) as mapped,
    ):
        from nextpoint.simulate import simulation

        request = simulation.Request(spec, runs, seed, budget, cohorts, world, changes)
        result = simulation.simulate(request, mapped, report)
    if as_json:
        print_json(asdict(result), result.notes)
    else:
        _print(result)
    if plot:
        from nextpoint.simulate.plots import picture

        save(plot, picture(result, spec.name or spec_path.stem, plot.suffix[1:].lower()), False)


def _print(result: "Simulation") -> None:
    print_line(f"{result.runs} truths, each studied by three plans. ± is one Monte Carlo error.")
    print_line()
    rows = []
    for name in result.plans["adaptive"].quantities:
        for plan, own in result.plans.items():
            found, first = own.quantities[name], plan == "adaptive"
            ratio = "" if first else _shown(found.rmse_ratio)
            figures = _shown(found.rmse), ratio, _shown(found.bias), _shown(found.coverage, 100)
            rows.append([name * first, plan, *figures])
    headings = ["quantity", "plan", "rms error", "× adaptive", "bias", "coverage of 95%"]
    print_table(headings, rows, text_columns=headings)
    print_line()
    rows = [
        [
            plan,
            _shown(own.samples),
            _shown(own.extra_samples) if own.stopped and plan != "adaptive" else "",
            _shown(own.stopped, 100) if own.stopped else "",
        ]
        for plan, own in result.plans.items()
    ]
    headings = ["plan", "samples", "beyond adaptive", "% that met the stop rule"]
    print_table(headings, rows, text_columns=headings, drop_empty=True)
    print_notes(result.notes)


def _shown(figure: "Figure", scale: float = 1) -> str:
    """To the second digit of its error."""
    value, error = scale * figure.value, scale * figure.error
    if not 0 < error < math.inf:
        return f"{value:.4g}" if math.isfinite(value) else "undefined"
    if not -5 <= (decimals := 1 - math.floor(math.log10(error))) <= 7:
        return f"{value:.3g} ± {error:.2g}"
    return f"{value:.{max(decimals, 0)}f} ± {error:.{max(decimals, 0)}f}"
