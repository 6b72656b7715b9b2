"""The table of what is surveyed."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from nextpoint.criteria.registry import CRITERIA
from nextpoint.search.registry import SEARCHES
from tests.benchmarks.survey import actions as do
from tests.benchmarks.survey import files, models, scenes
from tests.benchmarks.survey.models import colony, growth, herd, meadow
from tests.benchmarks.survey.scenes import fresh, kept, told, untold


class Feature(NamedTuple):
    unit: str
    small: int
    large: int
    # Takes the lab and a size.
    scene: Callable
    action: do.Action
    # Whether other interfaces than the first are timed unasked. They add the same to every `ask`.
    is_compared: bool = True

    @property
    def sizes(self):
        return {"small": self.small, "large": self.large, "tenfold": 10 * self.large}


def _design(lab, size, **design):
    return fresh(lab, growth(batch=size, **design), size)


def _asking(unit, small, large, scene):
    return Feature(unit, small, large, scene, do.ASK, is_compared=False)


def _growth(lab, size):
    return told(lab, growth(), models.growth_rows(size))


def _herd(lab, size):
    return told(lab, herd(budget=6), models.herd_records(size))


def _meadow(lab, size):
    return told(lab, meadow(), models.meadow_rows(size))


def _learned(lab, size):
    return told(lab, meadow(learned=True, batch=5), models.meadow_rows(size))._replace(count=5)


def _kept(make):
    return lambda lab, size: kept(lab, make, size)


def _telling(unit, small, large, spec, rows_of):
    return Feature(unit, small, large, lambda lab, n: untold(lab, spec, rows_of(n)), do.TELL)


def _predicting(large, spec, rows_of):
    scene = _kept(lambda lab, size: scenes.to_predict(lab, spec, rows_of, size))
    return Feature("places", 1, large, scene, do.PREDICT)


def _reading(writer, rows_of=models.growth_rows):
    scene = _kept(lambda lab, size: scenes.to_read(lab, rows_of(size), writer))
    return Feature("rows", 10, 10_000, scene, do.READ)


def _creating(writer):
    scene = _kept(partial(scenes.with_candidates, writer=writer))
    return Feature("candidates", 20, 10_000, scene, do.CREATE)


FEATURES = {
    "ask": Feature("points", 1, 10, _design, do.ASK),
    **{
        f"criterion:{name}": _asking("points", 3, 6, partial(_design, criterion=name))
        for name in CRITERIA
    },
    **{
        f"search:{name}": _asking("points", 1, 3, partial(_design, search=name))
        for name in SEARCHES
        if name != "auto"
    },
    "search:branch_and_bound": _asking(
        "candidates", 8, 20, partial(scenes.sites, search="branch_and_bound", batch=3)
    ),
    "parameters": _asking(
        "parameters", 2, 5, lambda lab, n: fresh(lab, models.harmonics(n, batch=4), 4)
    ),
    "tell": _telling("rows", 1, 500, growth(), models.growth_rows),
    "posterior": Feature("readings", 10, 500, _growth, do.POSTERIOR),
    "ode:linear": _asking("doses", 1, 20, lambda lab, n: fresh(lab, models.tanks(n, budget=4), 1)),
    "ode:solved": _asking("points", 1, 3, lambda lab, n: fresh(lab, colony(budget=n, batch=n), n)),
    "ode:tell": _telling("rows", 2, 20, colony(), models.colony_rows),
    "cohort:ask": _asking(
        "subjects", 2, 30, lambda lab, n: fresh(lab, herd(subjects=n, budget=3, batch=3), 3 * n)
    ),
    "cohort:nonmem": _telling("subjects", 2, 20, herd(budget=6), models.herd_records),
    **{
        f"field:{name}": _asking("candidates", 50, 2000, partial(scenes.sites, criterion=name))
        for name in CRITERIA
    },
    "kernel:tell": _telling("rows", 10, 100, meadow(learned=True), models.meadow_rows),
    "kernel:ask": _asking("readings", 10, 100, _learned),
    "predict:formula": _predicting(1000, growth(), models.growth_rows),
    "predict:ode": _predicting(100, colony(), models.colony_rows),
    "predict:field": _predicting(1000, meadow(), models.meadow_rows),
    "map": Feature("places", 100, 10_000, _kept(scenes.to_map), do.MAP),
    "draws": Feature(
        "draws", 100, 10_000, lambda lab, n: kept(lab, _growth, 10)._replace(count=n), do.DRAWS
    ),
    "plots:formula": Feature("readings", 10, 500, _growth, do.PLOTS),
    "plots:field": Feature("readings", 10, 200, _meadow, do.PLOTS),
    "plots:subjects": Feature("subjects", 2, 12, _herd, do.SUBJECTS),
    "plots:entry": Feature("readings", 10, 500, scenes.waiting, do.ENTRY),
    "report:formula": Feature("readings", 10, 500, _growth, do.REPORT),
    "report:stages": Feature("stages", 3, 100, scenes.staged, do.REPORT),
    "report:field": Feature("readings", 10, 200, _meadow, do.REPORT),
    "report:cohort": Feature("subjects", 2, 12, _herd, do.REPORT),
    "list:observations": Feature("readings", 10, 500, _kept(_growth), do.OBSERVATIONS),
    "list:history": Feature("stages", 3, 100, _kept(scenes.staged), do.HISTORY),
    "export": Feature("stages", 3, 100, _kept(scenes.staged), do.EXPORT),
    "import": Feature("stages", 3, 100, scenes.exported, do.IMPORT),
    "write:csv": Feature("readings", 10, 500, _kept(_growth), do.WRITE_CSV),
    "write:xlsx": Feature("readings", 10, 500, _kept(_growth), do.WRITE_WORKBOOK),
    "write:nonmem": Feature("subjects", 2, 12, _kept(_herd), do.WRITE_NONMEM),
    "read:csv": _reading(files.plain_csv),
    "read:european": _reading(files.european_csv),
    "read:xlsx": _reading(files.workbook),
    "read:nonmem": _reading(files.plain_csv, lambda rows: models.herd_records(rows // 5)),
    "create:csv": _creating(files.plain_csv),
    "create:geojson": _creating(files.geojson),
    "create:matrix": Feature("entries", 25, 40_000, _kept(scenes.with_matrix), do.CREATE),
    "simulate": Feature(
        "runs", 2, 5, lambda lab, n: scenes.spec_file(lab, growth(budget=6), n), do.SIMULATE
    ),
}
