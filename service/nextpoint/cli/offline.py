"""The commands that work from files alone: design, fit and score."""

import json
import math
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument

from nextpoint.cli.options import (
    AsJson,
    Count,
    Covariates,
    Data,
    Deadline,
    Efficiency,
    Now,
    SitesFile,
    SpecPath,
    Subject,
    Subjects,
    parse_numbers,
    parse_time,
)
from nextpoint.cli.output import print_json, print_line, print_notes
from nextpoint.cli.progress import progress
from nextpoint.cli.reports import (
    check_sites_file,
    posterior_notes,
    print_posterior,
    print_precision,
    print_stage,
    receipt_notes,
    save_sites,
    stage_document,
)
from nextpoint.cli.sketch import sketch
from nextpoint_client import InvalidInput, Posterior, Receipt, Stage, geojson
from nextpoint_client.arguments import ask_options
from nextpoint_client.spec_file import load_spec
from nextpoint_client.tables import MAX_TABLE_BYTES, parse_rows, read_rows, to_rows
from nextpoint_client.text_files import read_text
from nextpoint_client.v1.spec_pb2 import Row, Spec
from nextpoint_client.v1.views_pb2 import MARK_LINE, Plot, PlotAxis, Series

if TYPE_CHECKING:
    from nextpoint.experiments.offline import Sensitivity, Worth

_IN_NATS = "information", "d_optimal"


def design(
    spec_path: SpecPath,
    data: Data = None,
    count: Count = None,
    now: Now = None,
    covariate: Covariates = None,
    subject: Subjects = None,
    deadline: Deadline = None,
    window: Efficiency = None,
    out: SitesFile = None,
    as_json: AsJson = False,
) -> None:
    spec, rows = load_spec(spec_path), read_rows(data) if data else []
    covariates = parse_numbers(covariate, "--covariate")
    options = ask_options(
        count, parse_time(now), covariates, subject, deadline=parse_time(deadline), window=window
    )
    check_sites_file(out, spec)
    with progress("Preparing the model") as report:
        from nextpoint.experiments import offline

        designed = offline.design(spec, rows, options, report)
    stage, worth = Stage.from_message(designed.stage), designed.worth
    notes = receipt_notes(Receipt.from_message(designed.receipt)) + stage.notes
    notes = list(dict.fromkeys(notes + (worth.notes if worth else [])))
    save_sites(out, stage, spec)
    if as_json:
        scored = _worth_document(worth) | {"utility_error": worth.error} if worth else {}
        print_json(stage_document(stage) | scored, notes)
        return
    print_stage(replace(stage, rse={}, shrinkage={}), spec)
    if worth:
        print_line()
        _print_worth(worth)
    print_notes(notes)


def fit(
    spec_path: SpecPath,
    data: Annotated[Path, Argument(metavar="DATA", help="A table of readings.")],
    subject: Subject = None,
    as_json: AsJson = False,
) -> None:
    spec, rows = load_spec(spec_path), read_rows(data)
    with progress("Computing the posterior"):
        from nextpoint.experiments import offline

        message, receipt = offline.fit(spec, rows, subject or "")
    posterior = Posterior.from_message(message)
    notes = receipt_notes(Receipt.from_message(receipt)) + posterior_notes(posterior)
    notes = list(dict.fromkeys(notes))
    if as_json:
        print_json(asdict(posterior), notes)
    else:
        print_posterior(posterior)
        print_notes(notes)


def score(
    spec_path: SpecPath,
    points_path: Annotated[
        Path, Argument(metavar="POINTS", help="A table, GeoJSON, or what `design --json` wrote.")
    ],
    data: Data = None,
    subject: Subjects = None,
    as_json: AsJson = False,
) -> None:
    spec = load_spec(spec_path)
    points, rows = _read_points(points_path, spec), read_rows(data) if data else []
    with progress("Preparing the model") as report:
        from nextpoint.experiments import offline

        scored = offline.score(spec, points, rows, report, subject or ())
    notes = list(dict.fromkeys(scored.worth.notes + scored.notes))
    if as_json:
        best = _worth_document(scored.best) if scored.best else None
        comparison = {"best": best, "efficiency": scored.efficiency}
        curve = {"sensitivity": _curve(scored.sensitivity, spec)} if scored.sensitivity else {}
        print_json(_worth_document(scored.worth) | comparison | curve, notes)
        return
    _print_worth(scored.worth)
    if scored.best:
        print_line(f"Best found: {_utility(scored.best)}")
    if scored.efficiency is not None:
        print_line(f"Efficiency: {scored.efficiency:.1%}")
    if scored.sensitivity:
        _print_sensitivity(scored.sensitivity, spec)
    print_notes(notes)


def _curve(sensitivity: "Sensitivity", spec: Spec) -> dict[str, object]:
    names = [entry.name for entry in spec.inputs]
    return {
        "points": [dict(zip(names, place, strict=True)) for place in sensitivity.places.tolist()],
        "ratios": sensitivity.ratios.tolist(),
        "largest": float(sensitivity.ratios.max()),
        "headroom": sensitivity.headroom,
    }


def _print_sensitivity(sensitivity: "Sensitivity", spec: Spec) -> None:
    places, ratios, headroom = sensitivity
    peak = zip(spec.inputs, places[ratios.argmax()], strict=True)
    print_line(
        f"Sensitivity: at most {ratios.max():.3g}, at "
        f"{', '.join(f'{entry.name} = {value:.4g}' for entry, value in peak)}. An optimal design "
        f"has 1, and none of this size is worth over {headroom:.2g} more."
    )
    if len(spec.inputs) == 1 and len(places) > 1:
        x = places[:, 0].tolist()
        plot = Plot(
            title="What a further reading would add, over one of the design's",
            x=PlotAxis(label=spec.inputs[0].name, min=x[0], max=x[-1]),
            y=PlotAxis(min=0, max=ratios.max()),
            series=[Series(name="sensitivity", mark=MARK_LINE, x=x, y=ratios.tolist())],
        )
        print_line()
        for line in sketch(plot):
            print_line(line)


def _read_points(path: Path, spec: Spec) -> list[Row]:
    text = read_text(path, MAX_TABLE_BYTES)
    if not geojson.is_json(text):
        return parse_rows(text, path)
    try:
        document = json.loads(text)
        if isinstance(document, dict) and "type" in document:
            return geojson.points_in(document, geojson.plane_of(spec))
        return to_rows(document["points"] if isinstance(document, dict) else document)
    except (ValueError, KeyError, RecursionError, InvalidInput) as error:
        raise InvalidInput(
            f'{path}: expected JSON like {{"points": [{{"t": 1}}]}} ({error}).'
        ) from None


def _worth_document(worth: "Worth") -> dict[str, object]:
    document = {"criterion": worth.criterion, "utility": worth.utility, "error": worth.error}
    precision = {"rse": worth.rse, "shrinkage": worth.shrinkage, "scales": worth.scales}
    return {**document, **{key: value for key, value in precision.items() if value}}


def _utility(worth: "Worth") -> str:
    error = f" ± {worth.error:.2g}" if 0 < worth.error < math.inf else ""
    return f"{worth.utility:.5g}{error}{' nats' if worth.criterion in _IN_NATS else ''}"


def _print_worth(worth: "Worth") -> None:
    print_line(f"Utility ({worth.criterion}): {_utility(worth)}")
    if worth.scales:
        print_line(f"Scales: {', '.join(f'{n} {v:.4g}' for n, v in worth.scales.items())}")
    print_precision(worth.rse, worth.shrinkage)
