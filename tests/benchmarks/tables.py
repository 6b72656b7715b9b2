"""The results, as Markdown that also reads well in a terminal."""

from collections.abc import Sequence
from typing import NamedTuple

from tests.benchmarks.job import Job
from tests.benchmarks.timing import Result


class Race(NamedTuple):
    job: Job
    ours: Result
    # The same job as a whole process.
    commands: list[Result]
    peers: list[Result]

    def time(self, result: Result) -> str:
        return "over " * result.unfinished + duration(self.job.average(result.seconds))

    def ratio(self, peer: Result, ours: Result) -> float:
        return self.job.average(peer.seconds) / self.job.average(ours.seconds)


def duration(seconds: float) -> str:
    return f"{seconds:.3g} s" if seconds >= 0.9995 else f"{seconds * 1000:.3g} ms"


def spread(seconds: Sequence[float]) -> str:
    if len(seconds) == 1:
        return "one run"
    return f"{duration(min(seconds))} to {duration(max(seconds))}, {len(seconds)} repeats"


def verdict(is_met: bool) -> str:
    return "met" if is_met else "MISSED"


def print_table(rows: Sequence[Sequence[str]]) -> None:
    widths = [max(map(len, cells)) for cells in zip(*rows, strict=True)]
    header, *body = rows
    print()
    for row in (header, ["-" * width for width in widths], *body):
        print("|", " | ".join(map(str.ljust, row, widths)), "|")
    print(flush=True)


def print_race(race: Race) -> None:
    job, ours, commands, peers = race

    def cells(result: Result) -> list[str]:
        extent = "recorded earlier, not run here" if result.recorded else spread(result.seconds)
        return [result.tool, race.time(result), extent, result.quality]

    print(f"## {job.name}\n\nTimed through gRPC: {job.timed}.")
    print_table(
        [
            ["Tool", job.average.__name__.capitalize(), "Range", "Quality", "Over our warm time"],
            *([*cells(result), ""] for result in (ours, *commands)),
            *([*cells(peer), f"{race.ratio(peer, ours):,.1f}"] for peer in peers),
        ]
    )


def print_targets(races: Sequence[Race]) -> None:
    rows = [["Job", "Ours", "Peer", "Its time", "Ratio", "Target", "Speed", "Quality"]]
    for race in races:
        job = race.job
        whole = zip(race.commands, job.command_targets, strict=False)
        for ours, target in [(race.ours, job.target), *whole]:
            name = job.name if ours is race.ours else f"{job.name}: {ours.tool}"
            quality = "see above" if ours.good_enough is None else verdict(ours.good_enough)
            against = [""] * 5
            for peer in race.peers[:1]:
                ratio = race.ratio(peer, ours)
                speed = verdict(ratio >= target) + ", by a recorded time" * peer.recorded
                against = [peer.tool, race.time(peer), f"{ratio:,.2f}", f"{target:g}", speed]
            rows.append([name, race.time(ours), *against, quality])
    print("## Targets\n\nA recorded time is from another machine, so its ratio is only a guide.")
    print_table(rows)


def print_profiles(profiles: dict[str, dict[str, float]]) -> None:
    """`profiles` holds, for each job, the seconds that each part takes of one timed call."""
    parts = next(iter(profiles.values()))
    print("## Where the time goes\n\nThe mean of the same calls, with the server in this process.")
    print_table(
        [
            ["Part", *profiles],
            *([part, *(duration(p[part]) for p in profiles.values())] for part in parts),
            ["total", *(duration(sum(profile.values())) for profile in profiles.values())],
        ]
    )
