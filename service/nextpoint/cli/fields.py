"""The commands that only a field has: its map, and the sensors that could go."""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from nextpoint.cli.options import (
    AsJson,
    Data,
    OriginalScale,
    Server,
    Source,
    is_file,
    parse_numbers,
)
from nextpoint.cli.output import print_json, print_line, print_notes, print_table
from nextpoint.cli.progress import progress
from nextpoint.cli.reports import receipt_notes
from nextpoint.report.wording import counted, to_precision
from nextpoint_client import (
    InvalidInput,
    Map,
    Receipt,
    Removal,
    UnreliablePosteriorWarning,
    connect,
)
from nextpoint_client.arguments import map_request, removals_request
from nextpoint_client.client import DEFAULT_ADDRESS
from nextpoint_client.exports import TABLE_ENDINGS, check_target, write_lines
from nextpoint_client.site_names import SiteNames
from nextpoint_client.spec_file import load_spec
from nextpoint_client.tables import read_rows

_PICTURE_ENDINGS = (".png", ".svg", ".pdf")
_MOST_PRINTED = 400


def map_field(
    source: Source,
    data: Data = None,
    out: Annotated[
        list[Path] | None,
        Option(metavar="FILE", help="A .csv, .xlsx, .geojson, .png, .svg or .pdf; repeatable."),
    ] = None,
    grid: Annotated[int | None, Option(min=2, help="Values along each input.")] = None,
    at: Annotated[
        list[str] | None,
        Option(metavar="NAME=VALUE", help="Hold an input, or set a covariate. May be repeated."),
    ] = None,
    original_scale: OriginalScale = False,
    server: Server = DEFAULT_ADDRESS,
    as_json: AsJson = False,
) -> None:
    held, notes = parse_numbers(at, "--at"), []
    with progress("Mapping"), warnings.catch_warnings():
        # The notes say the same.
        warnings.simplefilter("ignore", UnreliablePosteriorWarning)
        if is_file(source, data):
            from nextpoint.experiments import offline

            rows, request = read_rows(data) if data else [], map_request(grid, held, original_scale)
            message, receipt, spec, sites = offline.map_field(load_spec(source), rows, request)
            found, notes = Map.from_message(message), receipt_notes(Receipt.from_message(receipt))
            pending = []
        else:
            with connect(server) as client:
                experiment = client.get(source)
                found = experiment.map(grid, held, original_scale=original_scale)
                spec, pending = experiment.status().spec, experiment.pending()
                is_drawn = any(path.suffix.lower() in _PICTURE_ENDINGS for path in out or ())
                readings = experiment.observations() if is_drawn else []
                sites = [{name: float(row[name]) for name in found.inputs} for row in readings]
    for path in out or ():
        check_target(path, spec, replace=True, endings=TABLE_ENDINGS + _PICTURE_ENDINGS)
        if data and path.exists() and path.samefile(data):
            raise InvalidInput(f"{path} holds the readings. Give another file name.")
    # An input may itself be called `mean` or `sd`.
    prefix = f"{spec.field.response}_" if {"mean", "sd"} & set(found.inputs) else ""
    names = SiteNames(spec)
    headings = [*names.at({}), *found.inputs, f"{prefix}mean", f"{prefix}sd"]
    for path in out or ():
        if path.suffix.lower() in _PICTURE_ENDINGS:
            from nextpoint.report.map_picture import draw_map

            draw_map(path, found, spec, sites, pending, original_scale)
        else:
            write_lines(path, headings, _lines(found, names), spec, replace=True)
    if spec.field.transform == "log" and not original_scale:
        notes.append(f"This is log {spec.field.response}. Add --original-scale for its own units.")
    notes = list(dict.fromkeys(notes + found.diagnostics.notes))
    if as_json:
        table = {"inputs": found.inputs, "mean": found.mean, "sd": found.sd}
        print_json({"files": [str(path) for path in out]} if out else table, notes)
        return
    if out or len(found.mean) > _MOST_PRINTED:
        print_line(
            f"{counted(len(found.mean), 'place')}: the mean is {min(found.mean):.4g} to "
            f"{max(found.mean):.4g}, and the sd {min(found.sd):.4g} to {max(found.sd):.4g}."
        )
        advice = "Add --out map.csv for the table, or --out map.png for a picture."
        print_line(f"Wrote {', '.join(map(str, out))}." if out else advice)
    else:
        places = _lines(found, names)
        lines = ([*place, to_precision(m, sd), to_precision(sd, sd)] for *place, m, sd in places)
        print_table(headings, lines)
    print_notes(notes)


def removals(
    source: Source,
    data: Data = None,
    count: Annotated[int, Option(min=1, help="How many sensors are to go.")] = 1,
    sensors: Annotated[
        Path | None,
        Option(metavar="FILE", help="The network; by default all existing, read or pending sites."),
    ] = None,
    server: Server = DEFAULT_ADDRESS,
    as_json: AsJson = False,
) -> None:
    notes = []
    with progress("Weighing the sensors"):
        if is_file(source, data):
            from nextpoint.experiments import offline

            rows, request = read_rows(data) if data else [], removals_request(count, sensors)
            messages, receipt = offline.removals(spec := load_spec(source), rows, request)
            found = [Removal.from_message(message) for message in messages]
            notes = receipt_notes(Receipt.from_message(receipt))
        else:
            with connect(server) as client:
                experiment = client.get(source)
                found, spec = experiment.removals(count, sensors), experiment.status().spec
    if as_json:
        print_json({"removals": [asdict(removal) for removal in found]}, notes)
        return
    sites = SiteNames(spec).added_to(each.site for each in found)
    lines = (
        [*site.values(), f"{each.loss:.4g}", f"{each.utility:.5g}"]
        for site, each in zip(sites, found, strict=True)
    )
    print_table([*sites[0], "loss", "utility left"], lines)
    print_notes(notes)


def _lines(found: Map, names: SiteNames) -> Iterator[Sequence[Any]]:
    """Each place's names, inputs, mean and sd."""
    lines = zip(*found.inputs.values(), found.mean, found.sd, strict=True)
    if not names:
        return lines
    return (
        (*names.at(dict(zip(found.inputs, line, strict=False))).values(), *line) for line in lines
    )
