"""The command line. It only translates: arguments into calls, and results into tables or JSON.

Modules that need JAX are imported inside the commands that use them, so that the others start fast.
"""

import os

# gRPC's own log would repeat each refusal on standard error. It reads this when it is imported.
os.environ.setdefault("GRPC_VERBOSITY", "NONE")
