import json
import shlex

import jsonschema
import pytest
from ruamel.yaml import YAML
from typer.testing import CliRunner

from nextpoint.cli.catalogue import PANELS
from nextpoint.cli.main import _build_app, load_command
from nextpoint.cli.sketch import sketch
from nextpoint.examples import EXAMPLES
from nextpoint_client.v1 import views_pb2 as views


def test_each_command_has_an_example_that_it_accepts():
    examples = {name: e.example for entries in PANELS.values() for name, e in entries.items()}
    for name, example in examples.items():
        load_command(name).make_context(name, shlex.split(example))
    shown = CliRunner().invoke(_build_app(), ["void", "--help"], env={"COLUMNS": "200"}).output
    assert f"nextpoint void {examples['void']}" in shown


def test_completion(cli, client, server_address):
    experiment = client.create(cli.folder / "line.yaml")
    cli.environment |= {"_NEXTPOINT_COMPLETE": "complete_bash", "NEXTPOINT_SERVER": server_address}
    for typed, offered in (("init res", "resonance"), (f"ask {experiment.id[:8]}", experiment.id)):
        cli.environment |= {"COMP_WORDS": f"nextpoint {typed}", "COMP_CWORD": "2"}
        assert cli.text().split() == [offered]


def test_a_mistake_in_a_spec_is_given_its_line(cli, server_address):
    path = cli.folder / "line.yaml"
    path.write_text(path.read_text().replace("theta * x", "thetta * x"))
    for command in (["design"], ["create", "--server", server_address]):
        message = cli.refusal(*command, "line.yaml")
        assert message.startswith("Error: line.yaml, line 9: responses.y: ")
        assert "did you mean 'theta'?" in message


def test_the_schema_takes_the_examples_and_no_misspelling(cli):
    validator = jsonschema.Draft7Validator(json.loads(cli.text("schema")))
    for path in EXAMPLES.values():
        validator.validate(YAML(typ="safe").load(path))
    for wrong in ({"desing": {}}, {"inputs": {"t": {"mn": 0}}}, {"design": {"search": "best"}}):
        with pytest.raises(jsonschema.ValidationError):
            validator.validate(wrong)


def test_a_sketch_puts_things_where_they_are():
    series = [
        views.Series(mark=views.MARK_LINE, name="fit", x=[0, 63], y=[2, 2]),
        views.Series(mark=views.MARK_DOTS, name="data", x=[10, 99], y=[13, 1]),
    ]
    axes = {"x": views.PlotAxis(max=63), "y": views.PlotAxis(max=13)}
    _, *rows, _, _, legend = sketch(views.Plot(series=series, **axes))
    drawn = [row.partition("|")[2] for row in rows]
    assert drawn == [" " * 10 + "o", *[""] * 10, "-" * 64, "", ""]
    assert legend == "- fit   o data"
