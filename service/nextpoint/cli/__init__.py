"""The command line. It only translates: arguments into calls, and results into tables or JSON.

What computes is imported inside the commands that use it, so that the others start fast.
"""

import atexit
import gc
import os

# gRPC's own log would repeat each refusal on standard error. It reads this when it is imported.
os.environ.setdefault("GRPC_VERBOSITY", "NONE")
# NumPy and SciPy would each start threads that spin, and that `configure` then leaves idle.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
# Imports make many objects and no garbage, and a process that is ending need collect none.
gc.set_threshold(100_000)
atexit.register(gc.freeze)
