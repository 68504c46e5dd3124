"""The count, sum and sum of squares of each gene in each group: all that the methods need."""

from dataclasses import dataclass

import pandas as pd

from .arrays import Flags, Floats
from .cells import Kind


@dataclass(frozen=True)
class Moments:
    """One row per occupied (sample, cell type), one column per distinct gene."""

    groups: pd.DataFrame  # columns sample, cell_type (text) and cells
    genes: pd.DataFrame  # unique names in the index; other identifiers as text columns
    sums: Floats
    squares: Floats
    measured: Flags | None = None  # False where the group's study lacks the gene; None if none does
    kind: Kind = "counts"
