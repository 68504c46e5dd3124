"""The one pass over the cells."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from . import _core
from .arrays import Floats, Integers
from .cells import Block, Cells
from .decisions import note
from .errors import InputError, listing
from .limits import check_count, check_memory
from .moments import Moments
from .progress import progress
from .threads import workers

_ENGINE_DTYPES = tuple(map(np.dtype, (np.float32, np.float64, np.int32, np.int64)))


@dataclass(frozen=True)
class _Tally:
    """Running sums, groups by genes, and each cell's total."""

    group_of_cell: Integers
    sums: Floats
    squares: Floats
    totals: Floats

    @classmethod
    def empty(cls, group_of_cell: Integers, n_groups: int, n_genes: int) -> "_Tally":
        shape = (n_groups, n_genes)
        return cls(group_of_cell, np.zeros(shape), np.zeros(shape), np.zeros(len(group_of_cell)))

    def add(self, block: Block) -> None:
        counts = block.counts
        cells = slice(block.first_cell, block.first_cell + counts.shape[0])
        genes = slice(block.first_gene, block.first_gene + counts.shape[1])
        into = (self.sums[:, genes], self.squares[:, genes], self.totals[cells], workers())
        groups = self.group_of_cell[cells]
        if isinstance(counts, np.ndarray):
            by_cell = abs(counts.strides[1]) <= abs(counts.strides[0])
            lines = _engine_values(counts if by_cell else counts.T)
            _core.accumulate_dense(lines, by_cell, groups, *into)
            return
        by_cell = counts.format == "csr"
        wide = counts.indices.dtype != np.int32
        positions = np.ascontiguousarray(counts.indices, np.int64 if wide else np.int32)
        lines = _engine_values(counts.data)
        length = counts.shape[by_cell]
        _core.accumulate_sparse(lines, positions, counts.indptr, length, by_cell, groups, *into)


def _engine_values(values: Any) -> Any:
    return np.ascontiguousarray(values, values.dtype if values.dtype in _ENGINE_DTYPES else float)


def accumulate(cells: Cells) -> Moments:
    """Sum the cells by sample and type. Unlabelled and empty cells are left out."""
    n_cells, n_genes = len(cells.cell_types), len(cells.genes)
    check_count("cells", n_cells, cells.name)
    check_count("genes", n_genes, cells.name)
    group_of_cell, groups = _number_groups(cells)
    check_memory(
        16 * len(groups) * n_genes,
        f"the {len(groups):,} groups of sample and cell type in {cells.name}",
        "use a coarser `sample` or `cell_type` column",
    )

    tally = _Tally.empty(group_of_cell, len(groups), n_genes)
    repeats = _Repeats(cells.genes.index, n_cells)
    with progress(f"reading {cells.name}", n_cells * n_genes) as advance:
        for block in cells.blocks():
            try:
                tally.add(block)
            except ValueError as fault:
                raise InputError(f"cannot use {cells.name}: {fault}") from None
            repeats.collect(block)
            advance(block.counts.shape[0] * block.counts.shape[1])
    sums, squares = repeats.merge(tally)

    labelled, filled = group_of_cell >= 0, tally.totals > 0
    groups["cells"] = np.bincount(group_of_cell[filled], minlength=len(groups))
    for left_out, lack in ((~labelled, "a label"), (labelled & ~filled, "counts")):
        if left_out.any():
            note(f"left out {left_out.sum():,} of {n_cells:,} cells of {cells.name} without {lack}")
    genes = cells.genes[repeats.is_first]
    moments = Moments(groups, genes, sums, squares, kind=cells.kind)
    return moments.take(groups["cells"].to_numpy() > 0)


def _number_groups(cells: Cells) -> tuple[Integers, pd.DataFrame]:
    """Each cell's row of the moments, or -1, and the labels of those rows."""
    types, samples = cells.cell_types, cells.samples
    labelled = (types.codes >= 0) & (samples.codes >= 0)
    pairs = samples.codes[labelled].astype(np.int64) * len(types.categories) + types.codes[labelled]
    group_of_cell = np.full(len(types), -1)
    group_of_cell[labelled], occupied = pd.factorize(pairs, sort=True)
    sample_codes, type_codes = np.divmod(occupied, max(len(types.categories), 1))
    groups = pd.DataFrame(
        {"sample": samples.categories[sample_codes], "cell_type": types.categories[type_codes]}
    )
    for column, what in (("sample", "reference samples"), ("cell_type", "cell types")):
        distinct = groups[column].unique()
        if cells.kind != "profiles" and len(distinct) > max(10, 0.9 * len(pairs)):
            raise InputError(
                f"the `{column}` column of {cells.name} has {len(distinct):,} values for "
                f"{len(pairs):,} cells ({listing(distinct, 3)}); name a column that cells share"
            )
        check_count(what, len(distinct), cells.name)
    return group_of_cell, groups


class _Repeats:
    """Genes that share a name. Their counts must be added within each cell before squaring."""

    def __init__(self, names: pd.Index, n_cells: int) -> None:
        self.is_first = ~names.duplicated()
        self.columns = np.flatnonzero(names.duplicated(keep=False))
        self.merged_column, self.names = pd.factorize(names[self.columns])
        self.n_cells = n_cells
        self.entries: list[tuple[Any, Any, Any]] = []

    def collect(self, block: Block) -> None:
        if not len(self.columns):
            return
        from scipy import sparse

        local = self.columns - block.first_gene
        inside = (local >= 0) & (local < block.counts.shape[1])
        part = sparse.coo_array(block.counts[:, local[inside]].astype(float))
        columns = self.merged_column[inside][part.col]
        self.entries.append((part.data, part.row + block.first_cell, columns))

    def merge(self, tally: _Tally) -> tuple[Floats, Floats]:
        """The sums and squares with one column per name."""
        if not self.entries:
            return tally.sums, tally.squares
        from scipy import sparse

        note(
            f"summed {len(self.names):,} repeated genes of the reference: {listing(self.names, 3)}"
        )
        values, rows, columns = map(np.concatenate, zip(*self.entries, strict=True))
        merged = _Tally.empty(tally.group_of_cell, len(tally.sums), len(self.names))
        shape = (self.n_cells, len(self.names))
        merged.add(Block(sparse.csr_array((values, (rows, columns)), shape)))
        firsts = self.columns[self.is_first[self.columns]]
        tally.sums[:, firsts], tally.squares[:, firsts] = merged.sums, merged.squares
        return tally.sums.compress(self.is_first, 1), tally.squares.compress(self.is_first, 1)
