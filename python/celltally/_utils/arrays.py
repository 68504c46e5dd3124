"""Names for the array and path types used throughout."""

import os

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]
Flags = NDArray[np.bool_]
PathLike = str | os.PathLike[str]
