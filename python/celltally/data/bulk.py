"""Bulk expression, as every reader hands it on."""

from dataclasses import dataclass, replace
from typing import Any

import pandas as pd
from numpy.typing import NDArray

from celltally._utils.arrays import Floats, Integers

UNIT_NAMES = {"tpm": "TPM", "reads": "read counts", "umi": "UMI counts"}


@dataclass(frozen=True)
class Bulk:
    """Checked, linear, non-negative expression. NaN marks a missing value."""

    name: str  # for messages: the file, or a word for the object
    values: NDArray[Any]  # genes by samples; float32 or float64, in either memory order
    genes: pd.DataFrame  # names in the index, which may repeat; other identifiers as text columns
    samples: pd.Index  # text, unique, in the user's order
    lengths: Floats | None = None  # the file's own, per gene; NaN where it gives none
    unit: str | None = None  # "tpm", "reads" or "umi", where the format settles it

    def take_rows(self, rows: slice | Integers) -> Bulk:
        lengths = None if self.lengths is None else self.lengths[rows]
        return replace(self, values=self.values[rows], genes=self.genes.iloc[rows], lengths=lengths)
