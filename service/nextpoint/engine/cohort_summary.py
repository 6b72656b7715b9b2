"""What has been learned of a cohort, as the messages that users see."""

from collections.abc import Sequence

import numpy as np

from nextpoint.arrays import Floats, quietly
from nextpoint.engine import summary
from nextpoint.engine.checks import bounds_met
from nextpoint.model.messages import listing
from nextpoint.posterior.cohort.draws import Draws, Knowledge
from nextpoint_client.v1.results_pb2 import Diagnostics, Posterior
from nextpoint_client.v1.spec_pb2 import Stop

_FEW_DRAWS_OF_AN_EFFECT = 100


@quietly
def summarise(knowledge: Knowledge, observation_ids: Sequence[int]) -> Posterior:
    """Of the subject in focus, or else of the population."""
    hierarchy, focus = knowledge.cohort.hierarchy, knowledge.roster.focus
    names, count = hierarchy.shared, len(observation_ids)
    if focus:
        everything = hierarchy.individual + hierarchy.structure.quantities
        names = tuple(name for name in everything if name not in hierarchy.shared)
        count = int((knowledge.roster.of_readings == focus[0]).sum())
    diagnostics, weights = diagnose(knowledge.draws, observation_ids), knowledge.population.weights
    values = _values(knowledge, subject := knowledge.subjects_in_focus[0], names)
    summaries = [
        summary.summary_of(name, row, weights, diagnostics)
        for name, row in zip(names, values, strict=True)
    ]
    if observation_ids:
        positions = knowledge.particles_of(subject).positions
        rows = zip(hierarchy.structure.parameters, positions, strict=True)
        diagnostics.notes.extend(summary.modes_note({n: r for n, r in rows if n in names}, weights))
    return Posterior(parameters=summaries, diagnostics=diagnostics, observation_count=count)


def diagnose(draws: Draws, observation_ids: Sequence[int]) -> Diagnostics:
    diagnostics = summary.diagnose(draws.population, observation_ids)
    if not observation_ids:
        return diagnostics
    diagnostics.method = "mcmc"
    if notes := [note for note in doubts(draws) if note not in diagnostics.notes]:
        diagnostics.reliable = False
        diagnostics.notes.extend(notes)
    if len(draws.mode_shares) > 1:
        shares = listing(f"{share:.1%}" for share in draws.mode_shares)
        diagnostics.notes.append(
            f"The posterior has separate modes, with about {shares} of the probability. Rates of "
            "absorption and elimination can often change places; priors can tell them apart."
        )
    return diagnostics


def doubts(draws: Draws) -> list[str]:
    if (notes := summary.doubts(draws.population)) or (
        draws.effective_for_effects >= _FEW_DRAWS_OF_AN_EFFECT
    ):
        return notes
    return [
        "Do not rely on the posterior of each subject: one rests on only "
        f"{draws.effective_for_effects:.0f} effective draws. Look for a mistyped reading or dose."
    ]


@quietly
def precise_enough(stop: Stop, knowledge: Knowledge) -> str | None:
    """A bound on a subject's own quantity must hold for every subject in focus."""
    weights = knowledge.population.weights
    for bounds, relative in ((stop.sd, False), (stop.relative_sd, True)):
        if not bounds:
            continue
        names = [bound.name for bound in bounds]
        values = np.array([_values(knowledge, s, names) for s in knowledge.subjects_in_focus])
        means = values @ weights
        sds = np.sqrt((values - means[..., None]) ** 2 @ weights)
        worst = np.abs(sds / means if relative else sds).argmax(axis=0), np.arange(len(names))
        if reason := bounds_met(bounds, sds[worst], means[worst], relative):
            return reason
    return None


def _values(knowledge: Knowledge, subject: int, names: Sequence[str]) -> Floats:
    covariates, theta = knowledge.subject(subject).covariates, knowledge.particles_of(subject).theta
    return knowledge.model_of(subject).quantities(covariates, theta, names)
