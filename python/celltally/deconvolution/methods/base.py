"""What every method returns."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from celltally._utils.arrays import Flags, Floats

# The statuses of a sample that gets no fractions from its method.
POOR_FIT, FEW_GENES = "does not fit the reference", "too few informative genes"
NOT_LINEAR = "not on a linear scale"
LARGELY_UNEXPLAINED = "largely unexplained"  # such a sample keeps its fractions


@dataclass(frozen=True)
class Fit:
    """Rows are the problem's samples, columns the reference's types."""

    amounts: Floats  # of cells, on any scale; a row of NaN for a sample that was refused
    sizes: Floats  # RNA per cell of each type, for all samples or a row for each
    diagnostics: dict[str, Any]  # columns of samples.tsv; "status" is "ok" or the reason it is not
    bounds: tuple[Floats, Floats] | None = None  # the 90% interval of each cell fraction
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)  # tidy; saved as NAME.tsv
    rna_bounds: tuple[Floats, Floats] | None = None  # as `bounds`, of each share of RNA


def status_of(converged: Flags) -> Any:
    return np.where(converged, "ok", "not converged")
