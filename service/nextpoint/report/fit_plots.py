"""The readings beside what the model now expects: bands, maps and each subject."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from nextpoint.arrays import Floats, Indices, Mask
from nextpoint.engine.field import FieldProblem, FieldSituation
from nextpoint.engine.problem import Known
from nextpoint.experiments.draft import Draft
from nextpoint.history.state import History, of_subjects
from nextpoint.model.densities import Kind
from nextpoint.posterior.field.predict import moments
from nextpoint.report import series
from nextpoint.report.cells import label_of
from nextpoint.report.section import Section, main_section, point_of_interest, varying
from nextpoint_client.v1.views_pb2 import PLOT_KIND_FIT, PLOT_KIND_SUBJECT, Plot, Series

_MOST_RESPONSES, _MOST_SECTIONS, _MOST_CHECKED = 6, 3, 60
_FIELD_PLACES, _FORMULA_PLACES, _MOST_VALUES = 2500, 400, 200
# A curve starts with this many even places, and gets as many again where it bends most.
_CURVE, _SOLVED_CURVE, _SUBJECT_CURVE = 64, 40, 24
_BANDS = "The dark band holds the true value with 95% probability; the light one, a new reading."


def fit_plots(draft: Draft) -> Iterator[Plot]:
    history, problem = draft.history, draft.history.problem
    through, free = point_of_interest(history), varying(problem)
    if problem.is_cohort:
        through[len(problem.space.axes) :] = problem.model.defaults
    section = main_section(problem, through)
    if isinstance(problem, FieldProblem) and section and len(section.free) == 2:
        yield from _field_maps(draft, problem, section)
        return
    clock, settings = problem.model.clock, draft.situation().readings.settings
    # Readings that differ in more than one setting do not lie on one curve.
    scattered = len(settings) and (len(free) != 1 or (np.ptp(settings, axis=0) > 0).sum() > 1)
    for response in problem.model.structure.responses[:_MOST_RESPONSES]:
        if section and len(free) > 1 and not problem.follows_subjects:
            yield _formula_map(draft, section, response)
        for index in sorted(free, key=lambda index: index != clock)[:_MOST_SECTIONS]:
            found = _curve(draft, Section(problem, [index], through), response, None)
            if problem.is_cohort:
                found.title = f"{response} in the population"
                found.caption = (
                    "The bands are for a new subject on the planned doses, with the default "
                    "covariates; the dots are every subject's readings."
                )
            yield found
        if scattered and not problem.is_cohort:
            yield _each_reading(draft, response)


def subject_plots(draft: Draft, names: Sequence[str]) -> Iterator[Plot]:
    history, problem = draft.history, draft.history.problem
    clock, free = problem.model.clock, varying(problem)
    for name in names if free else ():
        course, through = history.course(name), point_of_interest(history)
        own = of_subjects(history.pending.values(), [name])[:1] or course.readings[-1:]
        through = history.settings_of(own)[0] if own else through
        through[len(problem.space.axes) :] = course.subject.covariates
        section = Section(problem, [clock if clock in free else free[0]], through)
        responses = problem.model.structure.responses[:_MOST_RESPONSES]
        for response in responses:
            found = _curve(draft, section, response, name)
            found.kind, found.caption = PLOT_KIND_SUBJECT, section.where.strip()
            found.title = f"Subject {name}" + f": {response}" * (len(responses) > 1)
            yield found


def _curve(draft: Draft, section: Section, response: str, subject: str | None) -> Plot:
    history, problem, (index,) = draft.history, draft.history.problem, section.free
    course = history.course(subject or "")
    situation = draft.focused([course])
    readings, names = situation.readings, None if subject is None else [subject]
    shown = section.holds(readings.settings) & _readings_of(history, names)
    pending = history.settings_of(
        of_subjects(history.pending.values(), names) if names else history.pending.values()
    )
    has_doses = bool(problem.spec.odes) and index == problem.model.clock
    doses = np.array([dose.time for dose in course.subject.regimen.doses] if has_doses else [])

    def predict(places: Floats) -> Floats:
        if problem.follows_subjects and index == problem.model.clock and course.paths:
            # Covariates may change along the clock.
            inputs = len(problem.space.axes)
            places[:, inputs:] = [
                history.problem.covariates(course.covariates_at(t)) for t in places[:, index]
            ]
        return _predicted(draft, situation, places, response)

    count = _SUBJECT_CURVE if subject else _SOLVED_CURVE if problem.spec.odes else _CURVE
    x, found = _traced(section, predict, readings.settings[shown, index], doses, count)
    reading_low, low, median, high, reading_high = found
    layers = [
        series.band("new reading", "reading", x, reading_low, reading_high),
        series.band("true value", "posterior", x, low, high),
        series.line("median", "posterior", x, median),
        series.rules("dose", "dose", doses[(doses >= x[0]) & (doses <= x[-1])]),
        series.rules("pending", "pending", pending[section.holds(pending), index]),
        *_observed(draft, response, np.flatnonzero(shown), readings.settings[:, index]),
    ]
    (entry,) = section.inputs
    title = f"{response} against {entry.name}"
    caption = _BANDS + section.where + _thinned(int(shown.sum()))
    log = False, series.is_wide(found) and all(min(each.y, default=1) > 0 for each in layers[5:])
    return series.plot(PLOT_KIND_FIT, title, caption, (label_of(entry), response), layers, log=log)


def _traced(
    section: Section, predict: Callable[[Floats], Floats], read: Floats, doses: Floats, count: int
) -> tuple[Floats, Floats]:
    """Places along the line, in order, and the predictions there."""
    (index,), problem = section.free, section.problem
    axis = section.space.axes[index]
    # Between listed values a model need not be defined, though between times it is.
    if section.space.table is not None or not (axis.continuous or index == problem.model.clock):
        places, (x,) = section.places(_MOST_VALUES)
        if len(places):
            return x, predict(places)
    low = min(read.min(initial=axis.low), 0.0 if problem.spec.odes else axis.low)
    high = read.max(initial=axis.high)
    doses = doses[(doses >= low) & (doses < high)]
    doses = doses[series.some(doses, 60)]
    gaps = np.diff(doses, append=high)
    after = (doses + share * gaps for share in (0, 1e-4, 0.03, 0.15))
    x = np.unique([*np.linspace(low, high, count), *read[series.some(read, 16)], *np.r_[*after]])
    found = predict(section.along(x))
    for _ in range(2):
        slopes = np.nan_to_num(np.diff(found[2]) / np.diff(x))
        turns = np.abs(np.diff(slopes, prepend=slopes[0], append=slopes[-1]))
        worst = np.argsort(-(turns[:-1] + turns[1:]) * np.diff(x))[: count // 2]
        middles = (x[worst] + x[worst + 1]) / 2
        x, order = np.unique(np.append(x, middles), return_index=True)
        found = np.hstack([found, predict(section.along(middles))])[:, order]
    return x, found


def _predicted(draft: Draft, situation: Known, places: Floats, response: str) -> Floats:
    """[5, places]: a reading's 2.5% quantile, the value's three quantiles, a reading's 97.5%."""
    history, problem = draft.history, draft.history.problem
    undo = problem.spec.HasField("field")
    rows = [
        (
            each.reading_q025 if each.HasField("reading_q025") else np.nan,
            each.value.q025,
            each.value.median,
            each.value.q975,
            each.reading_q975 if each.HasField("reading_q975") else np.nan,
        )
        for each in problem.predict(situation, places, response, undo, history.counted).predictions
    ]
    return np.array(rows).reshape(-1, 5).T


def _observed(draft: Draft, response: str, rows: Indices, x: Floats) -> Iterator[Series]:
    """Those rows of the readings, each at its `x`."""
    history, readings = draft.history, draft.situation().readings
    column = history.problem.model.structure.responses.index(response)
    rows = rows[series.some(rows)]
    kinds = (Kind.EXACT, "observed"), (Kind.AT_MOST, "below"), (Kind.ABOVE, "above")
    for kind, style in kinds:
        own = rows[readings.kinds[rows, column] == kind]
        name = style if kind == Kind.EXACT else f"{style} the limit"
        yield series.dots(name, style, x[own], readings.values[own, column], _labels(history, own))


def _each_reading(draft: Draft, response: str) -> Plot:
    history, situation = draft.history, draft.focused([draft.history.course("")])
    rows, ids = np.arange(len(history.counted))[-_MOST_CHECKED:], np.array(history.counted, float)
    places = history.points_of([history.observations[history.counted[row]] for row in rows])
    found = _predicted(draft, situation, places, response)
    layers = [
        series.bars("95% of new readings", "reading", ids[rows], found[0], found[-1]),
        *_observed(draft, response, rows, ids),
    ]
    caption = "Each reading, at its own inputs. About 1 in 20 should lie outside its bar."
    caption += f" The latest {len(rows)} are shown." * (len(rows) < len(ids))
    title, labels = f"Each reading of {response}", ("observation", response)
    log = False, series.is_wide(found)
    checked = series.plot(PLOT_KIND_FIT, title, caption, labels, layers, log=log)
    checked.x.whole = True
    return checked


def _field_maps(draft: Draft, problem: FieldProblem, section: Section) -> Iterator[Plot]:
    places, (x, y) = section.places(_FIELD_PLACES)
    situation, sites = draft.situation(), site_layers(draft, section)
    assert isinstance(situation, FieldSituation)
    mean, sd = moments(situation.belief, places)
    name = problem.spec.field.response
    centre, scale = ("median", f"log {name}") if problem.model.logarithmic else ("mean", name)
    layer = series.cells(centre, "mean", x, y, np.exp(mean) if problem.model.logarithmic else mean)
    caption = f"The posterior {centre}, with the sites.{_thinned(len(draft.history.counted))}"
    yield section.map(PLOT_KIND_FIT, f"{name}: {centre}", caption, [layer, *sites])
    caption = "How uncertain the true value is. Pending sites have not lowered it yet."
    layer = series.cells("sd", "sd", x, y, sd)
    yield section.map(PLOT_KIND_FIT, f"{scale}: standard deviation", caption, [layer, *sites])


def _formula_map(draft: Draft, section: Section, response: str) -> Plot:
    places, (x, y) = section.places(_FORMULA_PLACES)
    median = _predicted(draft, draft.situation(), places, response)[2]
    layers = [series.cells("median", "mean", x, y, median), *site_layers(draft, section)]
    caption = "The posterior median of the true value, with the points."
    return section.map(PLOT_KIND_FIT, f"{response}: median", caption, layers)


def site_layers(draft: Draft, section: Section) -> list[Series]:
    """Where the readings, the pending points and any other sensors are."""
    history, problem = draft.history, draft.history.problem
    rows, pending = series.some(history.counted), list(history.pending.values())
    pending = [pending[index] for index in series.some(pending)]
    read = draft.situation().readings.settings[rows]
    waiting, names = history.settings_of(pending), [f"point {p['id']}" for p in pending]
    existing = problem.existing if isinstance(problem, FieldProblem) else read[:0]
    return [
        section.sites("existing", "existing", existing[series.some(existing)]),
        section.sites("measured", "site", read, _labels(history, rows)),
        section.sites("pending", "pending", waiting, names),
    ]


def _readings_of(history: History, subjects: Sequence[str] | None) -> Mask:
    if subjects is None:
        return np.ones(len(history.counted), bool)
    return np.array([history.observations[n]["subject"] in subjects for n in history.counted], bool)


def _labels(history: History, rows: Indices) -> list[str]:
    readings = (history.observations[history.counted[row]] for row in rows)
    return [
        f"observation {r['id']}" + (f" of subject {r['subject']}" if r.get("subject") else "")
        for r in readings
    ]


def _thinned(count: int) -> str:
    return f" {series.MOST_DOTS:,} of the {count:,} readings are drawn." * (
        count > series.MOST_DOTS
    )
