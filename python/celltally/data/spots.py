"""Spatial spots, as every reader hands them on."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from celltally._utils.arrays import Flags, Floats, Integers


@dataclass(frozen=True)
class TissueImage:
    """A small picture of a section. Its top left corner is at the coordinates (0, 0)."""

    png: bytes
    scale: float  # its pixels per unit of the coordinates


@dataclass(frozen=True)
class Layout:
    """Where the rows of a matrix lie. Whatever the source does not tell is None."""

    coordinates: Floats | None = None  # x to the right, y downward, perhaps z; NaN where unknown
    in_tissue: Flags | None = None
    sections: Any = None  # a label for each row
    images: Mapping[str | None, TissueImage] = field(default_factory=dict)  # by section label


@dataclass(frozen=True)
class Spots:
    """The spots of one source that lie in the tissue, with checked counts."""

    name: str  # for messages: the file, or a word for the object
    genes: pd.DataFrame  # names in the index, which may repeat; other identifiers as text columns
    measured: Flags  # False for a gene that some of a merged object's sections lack
    blocks: tuple[Any, ...]  # CSR matrices of successive rows; views of the source where possible
    rows: Integers  # ascending: each spot's row of the blocks
    totals: Floats
    barcodes: pd.Index
    sections: pd.Categorical
    coordinates: Floats | None
    images: Mapping[str, TissueImage]  # by section

    @cached_property
    def _edges(self) -> Integers:
        return np.cumsum([0, *(block.shape[0] for block in self.blocks)])

    def counts(self, spots: Integers) -> Any:
        """Some of the spots, at least one and in ascending order, as a new CSR matrix."""
        rows, edges = self.rows[spots], self._edges
        by_block = np.split(rows, np.searchsorted(rows, edges[1:-1]))
        parts = [
            block[own - first]
            for block, first, own in zip(self.blocks, edges, by_block, strict=False)
            if len(own)
        ]
        return parts[0] if len(parts) == 1 else sparse.vstack(parts, "csr")
