"""python -m tests.reproduce [death|geospatial|pk|ascm ...]

Prints the tables of docs/reproduction.md, and fails if a named search beats `auto` in equal time.
"""

import sys
import time

from tests.reproduce import ascm, death, geospatial, pk
from tests.reproduce.race import race

PARTS = {"death": death, "geospatial": geospatial, "pk": pk, "ascm": ascm}


def main(names):
    if unknown := [name for name in names if name not in PARTS]:
        sys.exit(f"There is no {unknown[0]}; there are {', '.join(PARTS)}.")
    parts = [PARTS[name] for name in names or PARTS]
    for part in parts:
        part.compare()
    defeats = race([case for part in parts for case in part.CASES])
    print(f"{time.process_time():.0f} CPU seconds in all.")
    sys.exit("\n".join(defeats) or None)


main(sys.argv[1:])
