"""`auto` against every named search: in the time that `auto` takes, and in all that they want."""

from nextpoint.search.registry import SEARCHES
from tests.benchmarks.tables import print_table

# Optima are flat, and a stochastic search ends a little off them: this much counts as a tie.
TIE = 1e-4
RIVALS = [name for name in SEARCHES if name != "auto"]


def race(cases):
    """Returns the defeats of `auto`, in words."""
    equal, unhurried, defeats = [], [], []
    for case in cases:
        # The first run compiles.
        case.run()
        auto = case.run()
        full = {name: case.run(name) for name in RIVALS}
        limited = {name: case.run(name, time_limit=auto.seconds) for name in RIVALS}
        shares = {name: case.efficiency(run.utility, auto.utility) for name, run in limited.items()}
        defeats += [
            f"{case.name}: {name} is {share:.2%} as efficient as auto, in equal time."
            for name, share in shares.items()
            if share > 1 + TIE
        ]
        own = f"{auto.utility:.6g} in {auto.seconds:.2g} s"
        equal.append([case.name, own, *(f"{100 * share:.2f}" for share in shares.values())])
        cells = [
            f"{100 * case.efficiency(run.utility, auto.utility):.2f} in {run.seconds:.2g} s"
            for run in full.values()
        ]
        unhurried.append([case.name, *cells])
    print("## Efficiency in percent of `auto`, in the time that it takes")
    print_table([["Problem", "auto", *RIVALS], *equal])
    print("## The same with no time limit")
    print_table([["Problem", *RIVALS], *unhurried])
    return defeats
