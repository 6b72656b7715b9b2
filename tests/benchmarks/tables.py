"""The results, as Markdown that also reads well in a terminal."""

from collections.abc import Sequence

from tests.benchmarks.job import Job
from tests.benchmarks.timing import Result


def duration(seconds: float) -> str:
    return f"{seconds:.3g} s" if seconds >= 1 else f"{seconds * 1000:.3g} ms"


def print_table(rows: Sequence[Sequence[str]]) -> None:
    widths = [max(map(len, cells)) for cells in zip(*rows, strict=True)]
    header, *body = rows
    print()
    for row in (header, ["-" * width for width in widths], *body):
        print("|", " | ".join(map(str.ljust, row, widths)), "|")
    print(flush=True)


def print_job(job: Job, ours: Result, commands: list[Result], peers: list[Result]) -> None:
    def ratio(peer: Result) -> float:
        return job.average(peer.seconds) / job.average(ours.seconds)

    def cells(result: Result) -> list[str]:
        low, high, count = min(result.seconds), max(result.seconds), len(result.seconds)
        spread = f"{duration(low)} to {duration(high)}, {count} repeats"
        return [
            result.tool,
            duration(job.average(result.seconds)),
            "recorded earlier, not run here" if result.recorded else spread,
            result.quality,
        ]

    print(f"## {job.name}\n\nTimed through gRPC: {job.timed}.")
    print_table(
        [
            ["Tool", job.average.__name__.capitalize(), "Range", "Quality", "Over our warm time"],
            *([*cells(result), ""] for result in (ours, *commands)),
            *([*cells(peer), f"{ratio(peer):,.1f}"] for peer in peers),
        ]
    )
    verdicts = []
    for peer in peers[:1]:
        verdicts.append(
            f"Against {peer.tool}: a ratio of {ratio(peer):,.1f},"
            f" which is {ratio(peer) / job.target:.0%} of the target of {job.target}."
        )
        if peer.recorded:
            verdicts.append("That time is from another machine, so the ratio is only a guide.")
    if ours.good_enough is not None:
        verdicts.append(f"The quality target is {'met' if ours.good_enough else 'MISSED'}.")
    print(*verdicts, end="\n\n", flush=True)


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
