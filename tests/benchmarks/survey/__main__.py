"""Times each feature through each interface, on inputs that are small, large and tenfold that.

By default each size goes through a feature's first interface, and the large one through them all.
"""

import argparse
import sys
import time

from tests.benchmarks.survey.cases import processor_seconds, run_case
from tests.benchmarks.survey.features import FEATURES
from tests.benchmarks.survey.lab import laboratory

INTERFACES, SIZES = ("grpc", "http", "cli", "page"), ("small", "large", "tenfold")
# The first call of a feature is at the small size, and compiles whatever it needs.
FIRST = "first"
# It may take this many times the limit.
_COMPILING = 4
_WORST = 10


def parse(arguments):
    parser = argparse.ArgumentParser("python -m tests.benchmarks.survey", description=__doc__)
    add = parser.add_argument
    add("features", nargs="*", metavar="FEATURE", help="A name, or its part before the colon.")
    add("--interface", nargs="+", choices=INTERFACES)
    add("--size", nargs="+", choices=SIZES)
    add("--limit", type=float, default=15, help="Seconds for one case.")
    add("--minutes", type=float, default=15, help="No case starts after this long.")
    add("--cpu", action="store_true", help="Count all processes' processor time, not the wall's.")
    options = parser.parse_args(arguments)
    chosen = [
        [name for name in FEATURES if word in (name, name.partition(":")[0])]
        or parser.error(f"there is no {word}; choose from {', '.join(FEATURES)}")
        for word in options.features
    ]
    options.features = [*dict.fromkeys(name for names in chosen for name in names)] or [*FEATURES]
    return options


def cases_of(feature, options):
    """Each is an interface and a size."""
    offered, sizes = feature.action.interfaces, options.size or SIZES
    if options.interface:
        cases = [(each, size) for each in offered if each in options.interface for size in sizes]
    else:
        others = offered[1:] if feature.is_compared else []
        cases = [(offered[0], size) for size in sizes]
        cases += [(each, size) for each in others for size in options.size or ["large"]]
    return [(cases[0][0], FIRST), *cases] if cases else []


def outcome(lab, feature, size, interface, limit, clock=time.perf_counter):
    """The seconds, or why there are none."""
    try:
        if size != FIRST:
            return run_case(lab, feature, size, interface, limit, clock)
        seconds = run_case(lab, feature, "small", interface, _COMPILING * limit, clock)
        lab.rest(limit)
        return seconds
    except TimeoutError:
        return "too slow"
    except Exception as error:
        print(f"({size}, {interface}: {error!r:.500})", file=sys.stderr)
        return "FAILED"


def survey(options):
    """The outcomes, by feature, interface and size."""
    results, end = {}, time.monotonic() + 60 * options.minutes
    clock = processor_seconds if options.cpu else time.perf_counter
    with laboratory() as lab:
        for name in options.features:
            print(name, end=" ", file=sys.stderr, flush=True)
            for interface, size in cases_of(FEATURES[name], options):
                results[name, interface, size] = (
                    outcome(lab, FEATURES[name], size, interface, options.limit, clock)
                    if time.monotonic() < end
                    else "not run"
                )
    print(file=sys.stderr)
    return results


def shown(result):
    if isinstance(result, str):
        return result
    return f"{1000 * result:.2g}" if result < 0.01 else f"{1000 * result:,.0f}"


def markdown(headings, rows):
    lines = ["| " + " | ".join(line) + " |" for line in (headings, *rows)]
    return "\n".join([lines[0], "|---" * len(headings) + "|", *lines[1:], ""])


def tables(results):
    def cells(keys):
        return [shown(results.get(key, "")) for key in keys]

    names = [*dict.fromkeys(name for name, _, _ in results)]
    for interface in INTERFACES:
        rows = []
        for name in names:
            feature, keys = FEATURES[name], [(name, interface, size) for size in (FIRST, *SIZES)]
            if keys[0] in results or sum(key in results for key in keys) > 1:
                sizes = "; ".join(f"{size:,}" for size in feature.sizes.values())
                rows.append([f"`{name}`", f"{sizes} {feature.unit}", *cells(keys)])
        if rows:
            yield markdown([f"By size, {interface}, ms", "Sizes", FIRST, *SIZES], rows)
    for size in SIZES:
        found = {name: cells((name, each, size) for each in INTERFACES) for name in names}
        if rows := [[f"`{name}`", *own] for name, own in found.items() if sum(map(bool, own)) > 1]:
            yield markdown([f"By interface, {size}, ms", *INTERFACES], rows)
    ran = [key for key in results if key[2] != FIRST and results[key] != "not run"]
    ran.sort(key=lambda key: -results[key] if isinstance(results[key], float) else -float("inf"))
    rows = [[f"`{key[0]}`", *key[1:], shown(results[key])] for key in ran[:_WORST]]
    yield markdown(["The worst", "Interface", "Size", "ms"], rows)


def main(arguments=None):
    """The status is 1 if a call failed."""
    results = survey(parse(arguments))
    print(*tables(results), sep="\n")
    return int("FAILED" in results.values())


if __name__ == "__main__":
    sys.exit(main())
