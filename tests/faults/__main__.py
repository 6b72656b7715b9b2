"""python -m tests.faults [--kills N] [--seed N] [--only sqlite|postgresql] [--small-disk FOLDER]

FOLDER is a file system of its own, of 128 to 256 MiB. The databases go there, and it is filled up.
"""

import argparse
import os
import tempfile

from tests.databases import Postgres
from tests.faults.disks import run_full_disk
from tests.faults.kills import run_kills

_WORDS = {
    "kills": "SIGKILLs with calls in hand",
    "idle_kills": "SIGKILLs between calls",
    "start_kills": "SIGKILLs during a start",
    "crashes": "crashes of PostgreSQL",
    "calls": "calls acknowledged",
    "cut_short": "of them cut short and sent again",
    "stored_before_cut": "of those already stored when cut short",
    "rows": "rows, none lost or doubled",
    "points": "points, none handed out twice",
}


def run(name, new_url, options, postgres=None):
    def progress(counts):
        print(f"{name}: {counts['kills']} of {options.kills}", end="\r", flush=True)

    crashes = max(options.kills // 10, 1) if postgres else 0
    counts = run_kills(new_url(), options.kills, options.seed, postgres, crashes, progress)
    print(f"{name:30}", *(f"{counts[key]:8,} {words}" for key, words in _WORDS.items()), sep="\n")
    refusal, stored = run_full_disk(new_url(), postgres, options.small_disk)
    print(f"A full disk, after {stored} calls: {refusal}\nThe store was whole.", flush=True)


def main():
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", choices=["sqlite", "postgresql"])
    parser.add_argument("--small-disk")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=options.small_disk) as folder:
        os.environ.setdefault("NEXTPOINT_CACHE", f"{folder}/cache")
        if options.only != "postgresql":
            urls = (f"sqlite:///{folder}/{name}.db" for name in ("kills", "disk"))
            run("SQLite", lambda: next(urls), options)
        if options.only != "sqlite":
            with Postgres(options.small_disk) as postgres:
                run("PostgreSQL", postgres.new_database, options, postgres)


if __name__ == "__main__":
    main()
