"""A staged PK study on a simulated patient, against a real server."""

from collections.abc import Iterator
from dataclasses import dataclass
from tempfile import TemporaryDirectory
from typing import Annotated

from typer import Option

from nextpoint.cli.options import AsJson
from nextpoint.cli.output import print_json, print_line, print_notes, print_table
from nextpoint.cli.progress import progress
from nextpoint.cli.reports import posterior_notes
from nextpoint.cli.serve import running_server
from nextpoint.examples import EXAMPLES
from nextpoint.report.wording import to_precision
from nextpoint_client import Experiment, Posterior, Summary, connect
from nextpoint_client.spec_file import load_spec


class _Patient:
    """Stands in for the clinic: drawn from the prior of `pk-staged`, and assayed with its noise."""

    def __init__(self, seed: int) -> None:
        from nextpoint.engine.build import build_problem
        from nextpoint.simulate.truth import draw_truth

        drawn = draw_truth(problem := build_problem(load_spec(EXAMPLES["pk-staged"])), [seed])
        self.truth = {name: drawn.values({})[name] for name in problem.model.structure.parameters}
        self._measure = drawn.instrument()

    def assay(self, time: float) -> float:
        return round(self._measure([{"t": time}])[0]["conc"], 2)


@dataclass(frozen=True)
class _StageResult:
    readings: list[dict[str, float]]
    parameters: dict[str, Summary]
    notes: list[str]


def demo(
    seed: Annotated[int, Option(min=0, help="Chooses the simulated patient.")] = 1,
    as_json: AsJson = False,
) -> None:
    patient = _Patient(seed)
    with (
        TemporaryDirectory(prefix="nextpoint-demo-") as folder,
        running_server(0, f"sqlite:///{folder}/demo.db") as server,
        connect(server.address, token="", ca="", certificate="") as client,
    ):
        if not as_json:
            print_line(f"Started a server on 127.0.0.1:{server.port}, with a temporary database.")
            print_line("A simulated patient takes 400 mg of a drug. We may draw 15 blood samples,")
            print_line("three at a time, to learn its elimination ke, absorption ka and volume V.")
        with progress("Preparing the model"):
            experiment = client.create(EXAMPLES["pk-staged"])
            prior = experiment.posterior()
        stages = []
        for stage in _run_study(experiment, patient):
            stages.append(stage)
            if not as_json:
                _print_stage(len(stages), stage, patient)
        posterior = experiment.posterior()
    if as_json:
        learned = {"prior": prior.parameters, "parameters": posterior.parameters}
        print_json({"stages": stages, "truth": patient.truth} | learned, posterior_notes(posterior))
    else:
        _print_conclusion(prior, posterior, patient)


def _run_study(experiment: Experiment, patient: _Patient) -> Iterator[_StageResult]:
    while True:
        with progress("Designing the next stage"):
            stage = experiment.ask()
        if not stage.points:
            return
        readings = [{**point, "conc": patient.assay(point["t"])} for point in stage.points]
        receipt = experiment.tell(readings)
        yield _StageResult(readings, experiment.posterior().parameters, stage.notes + receipt.notes)


def _print_stage(number: int, stage: _StageResult, patient: _Patient) -> None:
    samples = ", ".join(f"{row['conc']:.2f} mg/L at {row['t']:.2f} h" for row in stage.readings)
    beliefs = ", ".join(f"{name} = {_estimate(stage.parameters[name])}" for name in patient.truth)
    print_line()
    print_line(f"Stage {number}: {samples}")
    print_line(f"  now {beliefs}")
    print_notes(stage.notes)


def _print_conclusion(prior: Posterior, posterior: Posterior, patient: _Patient) -> None:
    rows = []
    for name, truth in patient.truth.items():
        before, after = prior.parameters[name], posterior.parameters[name]
        interval = f"{after.q025:.3g} to {after.q975:.3g}"
        truth_text = to_precision(truth, after.sd)
        rows.append([name, _estimate(before), _estimate(after), interval, truth_text])
    print_line()
    headings = ["parameter", "prior", "posterior", "95% interval", "truth"]
    print_table(headings, rows, text_columns=headings)
    print_notes(posterior_notes(posterior))
    print_line()
    print_line("To start your own: `nextpoint init pk-staged`, then edit the file.")


def _estimate(summary: Summary) -> str:
    return f"{summary.mean:.3g} ± {summary.sd:.2g}"
