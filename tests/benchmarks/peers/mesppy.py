"""A proof by MESPpy. Arguments: its folder, a matrix's file, and the number of sites.

The last line that it prints holds the seconds and the log det.
"""

import contextlib
import io
import sys
import time

import numpy as np

# Its own example scales this matrix so.
SCALE = 100

if __name__ == "__main__":
    folder, path, count = sys.argv[1:]
    sys.path.append(folder)
    from mesp import Mesp

    matrix = np.asmatrix(SCALE * np.loadtxt(path, delimiter=","))
    start = time.perf_counter()
    with contextlib.redirect_stdout(io.StringIO()):
        _, _, value, _ = Mesp(matrix).solve(int(count), tol=1e-3)
    print(time.perf_counter() - start, value - int(count) * np.log(SCALE))
