"""What is made ready before the clock starts. Each function takes the lab and a size."""

import json
from pathlib import Path
from typing import NamedTuple

from tests.benchmarks.survey import files, models


class Scene(NamedTuple):
    # How many points, rows or the like the action must come up with.
    count: int
    id: str = ""
    # What the action reads: a table, an export, or an experiment file and what that names.
    file: Path | None = None
    named: Path | None = None


def written(lab, content, ending):
    (path := lab.new_file(ending)).write_bytes(content)
    return path


def table(lab, rows, writer=files.plain_csv):
    return written(lab, writer(rows), files.ENDINGS[writer])


def fresh(lab, spec, points):
    return Scene(points, lab.grpc.create(spec).id)


def untold(lab, spec, rows):
    path = table(lab, rows)
    return Scene(sum(row.get("EVID") != 1 for row in rows), lab.grpc.create(spec).id, path)


def told(lab, spec, rows):
    scene = untold(lab, spec, rows)
    lab.grpc.get(scene.id).tell(scene.file)
    return scene


def waiting(lab, readings):
    """With one point pending."""
    scene = told(lab, models.growth(), models.growth_rows(readings))
    lab.grpc.get(scene.id).ask()
    return scene


def to_predict(lab, spec, rows_of, count):
    return told(lab, spec, rows_of(20))._replace(count=count, file=table(lab, rows_of(count, 1)))


def to_map(lab, places):
    return told(lab, models.meadow(), models.meadow_rows(200))._replace(count=places)


def staged(lab, stages):
    """Told one reading at a time."""
    experiment = lab.grpc.create(models.growth())
    for row in models.growth_rows(stages):
        experiment.tell([row])
    return Scene(stages, experiment.id)


def exported(lab, stages):
    content = lab.grpc.get(kept(lab, staged, stages).id).export()
    return Scene(stages, file=written(lab, content, ".jsonl"))


def to_read(lab, rows, writer):
    """An experiment is there for the page to open."""
    return Scene(len(rows), lab.grpc.create(models.growth()).id, table(lab, rows, writer))


def sites(lab, count, **design):
    """A field on that many candidates, of which five or `batch` are wanted."""
    path, design = table(lab, models.meadow_rows(count)), {"batch": 5} | design
    return fresh(lab, models.meadow(str(path), **design), design["batch"])


def spec_file(lab, spec, count, named=None):
    return Scene(count, file=written(lab, json.dumps(spec).encode(), ".yaml"), named=named)


def with_candidates(lab, count, writer):
    rows = [{"east": row["east"], "north": row["north"]} for row in models.meadow_rows(count)]
    named = table(lab, rows, writer)
    return spec_file(lab, models.meadow(named.name), count, named)


def with_matrix(lab, entries):
    size = round(entries**0.5)
    lines = (",".join(str(0.9 ** abs(i - j)) for j in range(size)) for i in range(size))
    named = written(lab, "\n".join(lines).encode(), ".csv")
    spec = {"field": {"response": "z", "covariance": named.name, "noise_sd": 0.1}}
    return spec_file(lab, spec, size, named)


def kept(lab, make, size):
    """For actions that change nothing, and whose answers the server does not remember."""
    if (make, size) not in lab.kept:
        lab.kept[make, size] = make(lab, size)
    return lab.kept[make, size]
