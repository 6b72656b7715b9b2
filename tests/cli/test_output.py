import math
from types import SimpleNamespace

import pytest

from nextpoint.cli import progress
from nextpoint.cli.output import print_json, print_table
from nextpoint.report.wording import to_precision


def test_json_is_strict_and_notes_are_also_shown(capsys):
    print_json({"utility": -math.inf, "rse": {"a": math.nan}}, ["Look."])
    output = capsys.readouterr()
    assert output.out == '{"utility": null, "rse": {"a": null}, "notes": ["Look."]}\n'
    assert output.err == "Note: Look.\n"


def test_a_table_keeps_its_digits_and_shows_text_as_it_is(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "10")
    print_table(["[/a]", "b"], [[333740.1234, "[red]:smile:\x1b[2J"]])
    assert capsys.readouterr().out.split() == ["[/a]", "b", "333740.1234", r"[red]:smile:\x1b[2J"]


def test_columns_line_up_by_the_width_of_their_letters(capsys):
    rows = [["東京", 1.5, None], ["Bex", 1200, ""]]
    print_table(["site", "z", "empty"], rows, text_columns=["site"], drop_empty=True)
    assert capsys.readouterr().out.splitlines() == ["site     z", "東京   1.5", "Bex   1200"]


@pytest.mark.parametrize(
    ("value", "sd", "text"),
    [
        (0.123456, 0.5, "0.1235"),
        (50012.3456, 0.2, "50012.346"),
        (50012.3, 1000, "50010"),
        (0, 0, "0"),
        (math.inf, math.nan, "inf"),
    ],
)
def test_a_summary_has_the_digits_that_its_sd_calls_for(value, sd, text):
    assert to_precision(value, sd) == text


def test_progress_in_a_log_goes_to_standard_error(capsys, monkeypatch):
    monkeypatch.setattr(progress, "_SECONDS_BETWEEN_LINES", 0)
    with progress.progress("Starting") as report:
        report("Searching", 0.25)
    assert capsys.readouterr() == ("", "Searching: 25%\n")


def test_a_log_does_not_repeat_its_progress(monkeypatch, capsys):
    seconds = iter(range(0, 1000, 2))
    monkeypatch.setattr(progress, "time", SimpleNamespace(monotonic=lambda: next(seconds)))
    with progress.progress("Asking") as report:
        for done in (0, 0, 0, 0.5):
            report("Searching", done)
    assert capsys.readouterr().err == "Searching: 0%\nSearching: 50%\n"


def test_a_database_may_be_named_by_its_file(cli):
    assert cli.refusal("tokens", "--db", "lab.db") == "Error: there is no database at lab.db"
