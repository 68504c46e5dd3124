"""Labelled single cells, as every reader hands them on."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Literal

import pandas as pd

Kind = Literal["counts", "normalized", "profiles"]


@dataclass(frozen=True)
class Block:
    """A rectangle of the cells-by-genes matrix: whole cells, or whole genes."""

    counts: Any  # SciPy CSR or CSC, or a NumPy array in either memory order; cells in rows
    first_cell: int = 0
    first_gene: int = 0


@dataclass(frozen=True)
class GeneSet:
    """The genes that a run of cells lists. Their other genes are filled with zeros."""

    name: str
    cells: slice
    genes: pd.Index
    study: str | None = None  # given where the other genes are known not to have been measured


@dataclass(frozen=True)
class Cells:
    """A matrix that can be read in blocks, any number of times, with a label for each row."""

    name: str  # for messages: the file, or a word for the object
    genes: pd.DataFrame  # names in the index, which may repeat; other identifiers as text columns
    cell_types: pd.Categorical  # text; a missing label leaves the cell out
    samples: pd.Categorical
    blocks: Callable[[], Iterator[Block]]
    # "normalized" cells are linear but have lost their size; "profiles" are sorted bulk samples.
    kind: Kind = "counts"
    gene_sets: tuple[GeneSet, ...] = ()  # of a Seurat object's split layers, or of several sources
