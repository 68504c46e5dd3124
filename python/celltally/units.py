"""Bringing the bulk to the reference's footing in gene length."""

from typing import Any

import numpy as np
import pandas as pd

from .arrays import Floats, Integers
from .bulk import Bulk
from .errors import InputError


def length_factors(
    bulk: Bulk,
    positions: Integers,
    reference_genes: pd.DataFrame,
    profiles: Floats,
    reference_unit: str,
    *,
    unit: str | None,
    gene_lengths: Any = None,
) -> tuple[Floats, str]:
    """A multiplier for each row of the bulk, and the unit that was used."""
    unit = unit or "tpm"
    if (unit == "reads") != (reference_unit == "reads"):
        raise InputError("correcting for gene length is not available yet")
    return np.ones(len(positions)), unit
