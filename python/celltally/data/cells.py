"""Labelled single cells, as every reader hands them on."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, Literal

import pandas as pd

from celltally._utils.arrays import Floats

Kind = Literal["counts", "normalized", "profiles"]

FEW_GENES = 10_000  # a matrix with more has not been cut to variable genes
WHOLE_TRANSCRIPTOME = 5000  # genes; panels and small simulations have fewer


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
class Batches:
    """A column that may divide a sample's cells by how they were sequenced."""

    column: str
    kind: str  # "study", "assay" or "batch"
    labels: Callable[[], pd.Categorical]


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
    batches: tuple[Batches, ...] = ()
    # By column, each cell's total as the source states it, which may be older than the matrix.
    stated_totals: Callable[[], Iterable[tuple[str, Floats]]] = tuple
    # For the cells with these labels: the species, assay and suspension that the source states.
    describe: Callable[[pd.Categorical], dict[str, str]] = field(default=lambda _: {})
    variable_genes_only: bool = False  # the source marks every one of its genes as highly variable
    set_aside: int = 0  # cells whose labels were taken away, for a reason that has been noted
    depth_factors: Floats | None = (
        None  # per cell, if the blocks are the source's counts times these
    )
