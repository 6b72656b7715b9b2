"""Harbisher 5.1 and chapter 7: when to count a dying cohort."""

import itertools
from dataclasses import replace

import numpy as np
import scipy.optimize

from nextpoint.arrays import quietly
from nextpoint.criteria.objective import values_of
from nextpoint.search import estimates, muller
from nextpoint.search.chart import Free
from nextpoint.search.powered import Gauge, walkers_at
from nextpoint.search.registry import SEARCHES
from nextpoint_client.v1.searches_pb2 import SearchSettings
from tests.benchmarks.tables import print_table
from tests.oracles import death
from tests.reproduce.running import Case, clusters, spec_of, spread
from tests.search.cases import first_task


def _case(name, counts, criterion, utility, **settings):
    keys = {
        "criterion": criterion,
        "criterion_settings": settings,
        "budget": counts,
        "batch": counts,
    }
    return Case(f"death, {name}", spec_of("death", **keys), lambda points: utility(points[:, 0]))


def precision(counts, **settings):
    return _case("precision", counts, "posterior_precision", death.posterior_precision, **settings)


INFORMATION = _case("information", 2, "information", death.information)
CASES = [precision(2), INFORMATION]


def best_of(case, start):
    """The times and their utility, by the evaluator alone."""
    found = scipy.optimize.minimize(
        lambda t: -case.utility(t[:, None]), start, method="Nelder-Mead"
    )
    return found.x[:, None], -found.fun


def compare():
    _one_count()
    _two_counts()
    _delayed_acceptance()


def _one_count():
    print("## Death, one count: SGD from 11 starts")
    rows = [["Criterion", "Best time", "SGD"]]
    for criterion in ("fisher_trace", "fisher_adversarial", "fisher_log_det"):
        utility = death.fisher_log_det if criterion == "fisher_log_det" else death.fisher_trace
        case = _case(criterion, 1, criterion, utility)
        times = [case.run("sgd", seed, restarts=1).points[0, 0] for seed in range(11)]
        rows.append([criterion, f"{best_of(case, [1.5])[0][0, 0]:.3f}", spread(times)])
    print_table(rows)


def _two_counts():
    print("## Death, posterior precision")
    rows = [["Method", "Times", "Utility", "Percent of the best", "Seconds"]]
    for counts, start in ((1, [1.5]), (2, [1, 2.5])):
        case, network = precision(counts), precision(counts, posterior="network")
        times, best = best_of(case, start)
        rows.append(["The best", clusters(times), f"{best:.3f}", "", ""])
        runs = {name: case.run(name) for name in (SEARCHES if counts == 2 else ["auto"])}
        runs["sgd on the network"] = network.run("sgd")
        runs["a tree, then gillespie_boys"] = case.run("gillespie_boys", trees=1)
        if counts == 2:
            runs["muller, delayed acceptance"] = case.run("muller", delayed_acceptance=True)
            for search, schedule in (("amzal", "geometric"), ("gillespie_boys", "beta")):
                runs[f"{search}, {schedule}"] = case.run(search, schedule=schedule)
        for name, run in runs.items():
            figures = f"{run.utility:.3f}", f"{100 * run.utility / best:.2f}", f"{run.seconds:.2g}"
            rows.append([name, clusters(run.points), *figures])
    print_table(rows)


class _Counted:
    def __init__(self, objective):
        self.objective, self.count = objective, 0

    def values(self, designs):
        self.count += len(designs)
        return values_of(self.objective, designs)


@quietly
def _delayed_acceptance(chains=20, steps=100):
    """As in the thesis, the power is fixed and the utility is measured from zero."""
    print("## Death: percent of Müller's proposals that pass the network and need the utility")
    rows = [["Counts", "M = 1", "M = 2", "M = 4"]]
    for counts in (2, 5):
        task = first_task(precision(counts).spec)
        # A step as long as the range is close to an independent, uniform proposal.
        task = replace(task, settings=SearchSettings(proposal_sd=1))
        cheap, cells = estimates.cheaper(task), []
        for power in (1, 2, 4):
            chart = Free(replace(task, objective=(counted := _Counted(task.objective))))
            gauge = Gauge(chart.task, task.fallback, 0.0, 1.0)
            walkers = walkers_at(chart, gauge, chart.random(chains), power)

            def screen(codes, cheap=cheap, chart=chart):
                return np.log(estimates.values(cheap, chart.designs(codes)[0]))

            list(itertools.islice(muller.sample(chart, gauge, walkers, power, screen), steps))
            cells.append(f"{100 * (counted.count - chains) / (chains * steps):.0f}")
        rows.append([str(counts), *cells])
    print_table(rows)
