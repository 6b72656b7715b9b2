"""Names for the arrays that the numerical layers pass around."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Indices = NDArray[np.intp]
Mask = NDArray[np.bool_]

# For the engine's entry points. Draws that overflow or leave a formula's domain are expected,
# and are dealt with as values.
quietly = np.errstate(all="ignore")
