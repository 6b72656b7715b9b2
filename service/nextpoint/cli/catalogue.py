"""Every command: where it is written, and what the list of commands says of it.

Only the one that is run is imported, so that each starts as quickly as it would alone.
"""

from typing import NamedTuple


class Entry(NamedTuple):
    # Its module in this package, and its name there.
    function: str
    summary: str
    example: str


_ID = "3f2a9c1b7d4e"

PANELS = {
    "Start": {
        "demo": Entry(
            "demo.demo",
            "Run a simulated drug study against a real server, and show what it learns.",
            "--seed 7",
        ),
        "init": Entry(
            "examples.init", "Write an example experiment file to start from.", "resonance dip.yaml"
        ),
        "schema": Entry(
            "examples.schema",
            "Print the JSON Schema of experiment files, for an editor.",
            "--out nextpoint.schema.json",
        ),
        "serve": Entry(
            "serve.serve",
            "Run the server and its page, until it is interrupted.",
            "--db sqlite:///lab.db",
        ),
    },
    "Run an experiment on a server": {
        "create": Entry("loop.create", "Start an experiment, and print its id.", "pk-staged.yaml"),
        "ask": Entry(
            "loop.ask", "Get the next points to measure.", f"{_ID} --count 3 --out points.xlsx"
        ),
        "tell": Entry(
            "loop.tell",
            "Report readings, from a table file or as `point=1 t=0.5 conc=7.1`.",
            f"{_ID} point=1 t=0.5 conc=7.1",
        ),
    },
    "Look at it": {
        "list": Entry("views.list_experiments", "List the experiments on the server.", "--all"),
        "show": Entry(
            "views.show", "Show where an experiment stands, and what it has learned.", _ID
        ),
        "pending": Entry(
            "views.pending", "List the points that await a result.", f"{_ID} --out points.csv"
        ),
        "observations": Entry(
            "views.observations",
            "List the readings, with the ids that `void` and `correct` take.",
            f"{_ID} --all",
        ),
        "predict": Entry(
            "predict.predict",
            "Predict a response at the inputs in a table file, or at `t=12`.",
            f"{_ID} t=12",
        ),
        "history": Entry("views.history", "List all that has happened, oldest first.", _ID),
        "table": Entry(
            "tables.table",
            "Write a table for a spreadsheet, or the posterior's draws for ArviZ.",
            f"{_ID} observations readings.xlsx",
        ),
        "report": Entry(
            "report.report",
            "Write one HTML file with the model, plots, diagnostics and history.",
            f"{_ID} --out study.html",
        ),
    },
    "Doses and subjects": {
        "dose": Entry(
            "clinic.dose",
            "Report a dose that was late, missed, changed or extra.",
            f"{_ID} name=daily:2 time=50.5 amount=750",
        ),
        "doses": Entry(
            "clinic.doses", "List the doses that the model counts as given.", f"{_ID} --subject A12"
        ),
        "records": Entry(
            "clinic.records",
            "List what was told of doses and covariates, with the ids that `void --record` takes.",
            f"{_ID} --all",
        ),
        "outlook": Entry(
            "clinic.outlook",
            "Say what waiting longer would gain: the best plan by each deadline.",
            f"{_ID} --by 12 --by 24",
        ),
        "nonmem": Entry(
            "clinic.nonmem",
            "Write the doses, covariates and observations as a NONMEM data set.",
            f"{_ID} study.csv",
        ),
    },
    "Fields, on a server or from files": {
        "map": Entry(
            "fields.map_field",
            "Map the mean and sd, as a table or a picture.",
            f"{_ID} --out map.png",
        ),
        "removals": Entry(
            "fields.removals", "Say which sensors could go at least loss.", f"{_ID} --count 3"
        ),
    },
    "Amend it": {
        "void": Entry(
            "amend.void",
            "Stop an observation, or a record, from counting. The history keeps it.",
            f"{_ID} 7 --reason 'haemolysed sample'",
        ),
        "correct": Entry(
            "amend.correct",
            "Replace an observation. The history keeps both.",
            f"{_ID} 7 conc=4.1 --reason 'typed 41'",
        ),
        "withdraw": Entry(
            "amend.withdraw", "Give up pending points that are no longer wanted.", f"{_ID} 4 5"
        ),
        "fail": Entry(
            "amend.fail",
            "Mark pending points as failed. They may be suggested again.",
            f"{_ID} 4 --reason 'tube broken'",
        ),
        "unreachable": Entry(
            "amend.unreachable",
            "Mark pending points as never to be suggested again.",
            f"{_ID} 4 --reason 'under a hedge'",
        ),
        "narrow": Entry(
            "amend.narrow",
            "Set the range of an input for new points, within the spec's range.",
            f"{_ID} t --max 12",
        ),
    },
    "Work from files, with no server": {
        "design": Entry(
            "offline.design",
            "Design the next stage. The data's rows count as budget spent.",
            "pk-staged.yaml --data readings.csv",
        ),
        "fit": Entry(
            "offline.fit",
            "Compute the posterior from a table of readings.",
            "pk-staged.yaml readings.csv",
        ),
        "score": Entry(
            "offline.score",
            "Say what a given design is worth, beside the best one found.",
            "pk-staged.yaml plan.csv",
        ),
        "simulate": Entry(
            "simulate.simulate",
            "Run the whole study on simulated truths, beside a fixed and an even plan.",
            "pk-staged.yaml --runs 200",
        ),
    },
    "Follow it": {
        "operations": Entry(
            "operations.list_operations", "List the slow asks, and how far each has come.", _ID
        ),
        "wait": Entry(
            "operations.wait",
            "Get the points of a slow ask, picking it up if it was interrupted.",
            f"{_ID} overnight-plan",
        ),
        "cancel": Entry(
            "operations.cancel",
            "Stop a slow ask, so that it hands out nothing.",
            f"{_ID} overnight-plan",
        ),
        "watch": Entry(
            "operations.watch",
            "Print an experiment's changes as they happen, until interrupted.",
            _ID,
        ),
    },
    "Keep its records": {
        "export": Entry(
            "records.export",
            "Write an experiment's spec and whole history, as lines of JSON.",
            f"{_ID} --out study.jsonl",
        ),
        "import": Entry(
            "records.import_",
            "Check an export, take it in, and print the experiment's id.",
            "study.jsonl",
        ),
        "verify": Entry(
            "records.verify",
            "Check that histories are as they were written. The status is 1 if one is not.",
            _ID,
        ),
        "posterior": Entry(
            "records.posterior",
            "Rebuild the posterior from the history, as it was after any revision.",
            f"{_ID} --revision 12",
        ),
        "archive": Entry(
            "records.archive",
            "Close an experiment to changes, and take it off the list. It can still be read.",
            f"{_ID} --reason 'study closed'",
        ),
        "purge": Entry(
            "records.purge",
            "Delete a subject's data, or an experiment's, for good. The fact stays on record.",
            f"{_ID} --subject 12 --reason 'consent withdrawn'",
        ),
        "backup": Entry(
            "records.backup",
            "Copy the database, of either kind, into one file. It is safe while servers run.",
            "monday.db",
        ),
        "restore": Entry(
            "records.restore",
            "Copy a backup into a new database, of either kind.",
            "monday.db --db postgresql://lab@db.example.org/nextpoint",
        ),
    },
    "Share a server": {
        "secure": Entry(
            "access.secure",
            "Make what a shared server needs: a certificate, its authority, and a manager's token.",
            "lab.example.org",
        ),
        "grant": Entry(
            "access.grant",
            "Make a token, and print it. From the first one on, every call needs a token.",
            "spectrometer --role measure --project optics --days 90",
        ),
        "tokens": Entry(
            "access.tokens", "List the tokens, without their secrets.", "--db sqlite:///lab.db"
        ),
        "revoke": Entry("access.revoke", "End a token at once, on every server.", "3f2a9c1b"),
        "certify": Entry(
            "access.certify",
            "Make a client's certificate, for a server that asks for one as well as a token.",
            "spectrometer --out spectrometer.pem",
        ),
        "whoami": Entry(
            "access.whoami",
            "Ask a server for your name, project and role.",
            "--server lab.example.org:50051 --ca ca.pem",
        ),
        "health": Entry(
            "health.health",
            "Succeed if a server is ready for work. It needs no token.",
            "--server lab.example.org:50051",
        ),
    },
}
