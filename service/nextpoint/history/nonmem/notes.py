"""What a user should know about the doses that a data set has left in use."""

from collections.abc import Collection

from nextpoint.history import dosing
from nextpoint.history.ledger import Ledger
from nextpoint.model.messages import listing


def dosing_notes(ledger: Ledger, items: Collection[str]) -> list[str]:
    problem, notes = ledger.history.problem, []
    histories = {r["subject"]: r for r in ledger.records if r["kind"] == "history"}
    doses = [record for record in ledger.records if record["kind"] == "dose"]
    if undosed := [*(histories.keys() - {dose["subject"] for dose in doses})]:
        whom = f"Subject {listing(sorted(undosed))}" if problem.is_cohort else "The subject"
        notes.append(f"{whom}: no dose records, so no dose up to the last record.")
    infused = any(dosing.planned_durations(problem, s) for s in {dose["into"] for dose in doses})
    if infused and {"RATE", "DUR"}.isdisjoint(items):
        notes.append("With no RATE, the data set's doses are boluses; the planned ones are not.")
    following: dict[str, None] = {}
    for subject in histories:
        plan = filter(dosing.is_planned, dosing.in_use(ledger.course(subject).doses.values()))
        if given := next(plan, None):
            following[f"dose {given.name} at {given.dose.time:g}"] = None
    if following:
        notes.append(f"After the last record the plan goes on, with {listing(following, 4)}.")
    return notes
