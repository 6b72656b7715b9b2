"""The arguments and options that several commands share."""

import re
from contextlib import suppress
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from nextpoint_client import Error, InvalidInput
from nextpoint_client.arguments import Rows


def _experiment_ids(incomplete: str) -> list[tuple[str, str]]:
    """For the shell's completion, which must neither wait nor complain."""
    from nextpoint_client import connect

    with suppress(Error), connect(retry_seconds=0) as client:
        listed = ((each.id, re.sub(r"[^\w .-]", "", each.name)) for each in client.list())
        return [(key, name) for key, name in listed if key.startswith(incomplete)]
    return []


ExperimentId = Annotated[
    str,
    Argument(metavar="ID", help="The id that `create` printed.", autocompletion=_experiment_ids),
]
SpecPath = Annotated[Path, Argument(metavar="SPEC", help="An experiment file, YAML or JSON.")]
FileOrPairs = Annotated[
    list[str], Argument(metavar="FILE | NAME=VALUE...", help="A table file, or one row's cells.")
]
Server = Annotated[
    str, Option("--server", envvar="NEXTPOINT_SERVER", metavar="HOST:PORT", help="The server.")
]
AsJson = Annotated[bool, Option("--json", help="Print one JSON object.")]
RequestId = Annotated[
    str | None, Option("--request-id", help="The same command with the same id counts once.")
]
Count = Annotated[
    int | None, Option("--count", min=1, help="How many points; the spec's batch by default.")
]
Now = Annotated[
    str | None,
    Option(metavar="TIME", help="The time on the clock, or a date and time. No point is earlier."),
]
Deadline = Annotated[
    str | None,
    Option(metavar="TIME", help="A time on the clock, or a date and time. No point is later."),
]
Efficiency = Annotated[
    float | None,
    Option(metavar="EFFICIENCY", help="Give each point a window that keeps this, such as 0.9."),
]
Covariates = Annotated[
    list[str] | None,
    Option(metavar="NAME=VALUE", help="A covariate at the new points. May be repeated."),
]
Subject = Annotated[str | None, Option(metavar="NAME", help="One subject of a cohort.")]
Subjects = Annotated[
    list[str] | None,
    Option(metavar="NAME", help="Whom the points are for. Several get one schedule."),
]
NewCohort = Annotated[bool, Option("--new-cohort", help="Start the next cohort of new subjects.")]
Source = Annotated[
    str, Argument(metavar="ID | SPEC", help="An experiment on the server, or an experiment file.")
]
SitesFile = Annotated[
    Path | None,
    Option("--out", metavar="FILE", help="Also write the points to a new .csv, .xlsx or .geojson."),
]
Data = Annotated[Path | None, Option(metavar="FILE", help="A table of the readings so far.")]
OriginalScale = Annotated[bool, Option("--original-scale", help="Undo a field's transform.")]
Reason = Annotated[str, Option("--reason", help="Why, for the history.")]


def parse_pairs(pairs: list[str]) -> dict[str, str]:
    """The cells of `name=value` arguments. The server reads the values."""
    cells: dict[str, str] = {}
    for pair in pairs:
        name, equals, value = (part.strip() for part in pair.partition("="))
        if not name or not equals:
            raise InvalidInput(f"`{pair}` is not NAME=VALUE, such as t=1.5.")
        if name in cells:
            raise InvalidInput(f"`{name}` is given twice. Put several rows in a table file.")
        cells[name] = value
    return cells


def parse_numbers(pairs: list[str] | None, option: str) -> dict[str, float]:
    """The values of an option that is repeated as `name=number`."""
    numbers = {}
    for name, text in parse_pairs(pairs or []).items():
        try:
            numbers[name] = float(text)
        except ValueError:
            raise InvalidInput(f"{option} {name}: `{text}` is not a number.") from None
    return numbers


def parse_rows_argument(words: list[str]) -> Rows:
    """A table file's path, or the one row that `name=value` arguments make."""
    if len(words) == 1 and ("=" not in words[0] or Path(words[0]).is_file()):
        return words[0]
    return parse_pairs(words)


def parse_time(text: str | None) -> float | str | None:
    """A number if it is one. The server reads dates."""
    try:
        return None if text is None else float(text)
    except ValueError:
        return text


def parse_dose(words: list[str]) -> dict[str, object]:
    """From `key=value` words, and bare ones such as `missed`."""
    truths = {"true": True, "false": False}
    pairs = parse_pairs([word if "=" in word else f"{word}=true" for word in words])
    return {key: truths.get(value, value) for key, value in pairs.items()}


def is_file(source: str, data: Path | None) -> bool:
    found = not source.isalnum() or Path(source).is_file()
    if data and not found:
        raise InvalidInput("--data goes with an experiment file. Use `tell` for one on a server.")
    return found
