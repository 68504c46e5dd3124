"""The one pass over the cells."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from celltally import _core
from celltally._utils.arrays import Flags, Floats, Integers
from celltally._utils.decisions import note
from celltally._utils.errors import InputError, listing
from celltally._utils.limits import check_count, check_memory
from celltally._utils.progress import progress
from celltally._utils.threads import workers
from celltally.data.cells import Block, Cells
from celltally.data.matrices import checked
from celltally.data.moments import Moments
from celltally.io.cells.values import kind_from_totals

from .gene_sets import with_unmeasured_genes

_ENGINE_DTYPES = tuple(map(np.dtype, (np.float32, np.float64, np.int32, np.int64)))


@dataclass(frozen=True)
class Tally:
    """Running sums, groups by genes, and each cell's total."""

    sums: Floats
    squares: Floats
    totals: Floats

    @classmethod
    def empty(cls, n_cells: int, n_groups: int, n_genes: int) -> Tally:
        shape = (n_groups, n_genes)
        return cls(np.zeros(shape), np.zeros(shape), np.zeros(n_cells))

    def add(self, block: Block, group_of_cell: Integers) -> None:
        counts = block.counts
        cells = slice(block.first_cell, block.first_cell + counts.shape[0])
        genes = slice(block.first_gene, block.first_gene + counts.shape[1])
        into = (self.sums[:, genes], self.squares[:, genes], self.totals[cells], workers())
        groups = group_of_cell[cells]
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


def tally_blocks(
    name: str,
    genes: pd.Index,
    blocks: Iterable[Block],
    group_of_cell: Integers,
    n_groups: int,
    advance: Callable[[float], None] = lambda _: None,
) -> Tally:
    """The sums of any share of the cells, with one column per distinct gene name."""
    tally = Tally.empty(len(group_of_cell), n_groups, len(genes))
    repeats = _Repeats(genes, group_of_cell, n_groups) if genes.has_duplicates else None
    for block in blocks:
        try:
            tally.add(block, group_of_cell)
        except ValueError as fault:
            raise InputError(f"cannot use {name}: {fault}") from None
        if repeats:
            repeats.add(checked(name, block.counts), block.first_cell, block.first_gene)
        advance(block.counts.shape[0] * block.counts.shape[1])
    return repeats.merged_into(tally) if repeats else tally


def tally_here(cells: Cells, group_of_cell: Integers, n_groups: int) -> Tally:
    """The sums of all the cells, made in this process."""
    genes = cells.genes.index
    with progress(f"reading {cells.name}", len(group_of_cell) * len(genes)) as advance:
        return tally_blocks(cells.name, genes, cells.blocks(), group_of_cell, n_groups, advance)


MakeTally = Callable[[Cells, Integers, int], Tally]


def accumulate(
    cells: Cells, make_tally: MakeTally = tally_here
) -> tuple[Moments, Floats, Integers]:
    """Sum the cells by sample and type. Unlabelled and empty cells are left out.

    Returns:
        The moments, each cell's total, and each cell's row of the moments or -1.
    """
    n_cells, names = len(cells.cell_types), cells.genes.index
    check_count("cells", n_cells, cells.name)
    check_count("genes", len(names), cells.name)
    group_of_cell, groups = _number_groups(cells)
    check_memory(
        16 * len(groups) * len(names),
        f"the {len(groups):,} groups of sample and cell type in {cells.name}",
        "use a coarser `sample` or `cell_type` column",
    )
    tally = make_tally(cells, group_of_cell, len(groups))
    kind = kind_from_totals(cells, tally.totals)

    if len(repeated := names[names.duplicated()].unique()):
        note(f"summed {len(repeated):,} repeated genes of the reference: {listing(repeated, 3)}")
    labelled, filled = group_of_cell >= 0, tally.totals > 0
    groups["cells"] = np.bincount(group_of_cell[filled], minlength=len(groups))
    unlabelled = n_cells - labelled.sum() - cells.set_aside
    for count, lack in ((unlabelled, "a label"), ((labelled & ~filled).sum(), "counts")):
        if count:
            note(f"left out {count:,} of {n_cells:,} cells of {cells.name} without {lack}")
    occupied = groups["cells"].to_numpy() > 0
    rows = np.append(np.cumsum(occupied) - 1, -1)[np.where(filled, group_of_cell, -1)]
    moments = Moments(
        groups[occupied].reset_index(drop=True),
        cells.genes[~names.duplicated()],
        _moved_up(tally.sums, occupied),
        _moved_up(tally.squares, occupied),
        kind=kind,
    )
    if cells.gene_sets:
        moments = with_unmeasured_genes(moments, cells.gene_sets, rows, tally.totals)
    return moments, tally.totals, rows


def _moved_up(values: Floats, kept: Flags) -> Floats:
    """Some rows, within the same memory."""
    for new, old in enumerate(np.flatnonzero(kept)):
        if new != old:
            values[new] = values[old]
    return values[: np.count_nonzero(kept)]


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

    def __init__(self, names: pd.Index, group_of_cell: Integers, n_groups: int) -> None:
        self.is_first = ~names.duplicated()
        self.columns = np.flatnonzero(names.duplicated(keep=False))
        self.merged_column, distinct = pd.factorize(names[self.columns])
        self.group_of_cell = group_of_cell
        self.tally = Tally.empty(len(group_of_cell), n_groups, len(distinct))
        self.waiting: list[tuple[Any, Any, Any]] = []

    def add(self, counts: Any, first_cell: int, first_gene: int) -> None:
        local = self.columns - first_gene
        inside = (local >= 0) & (local < counts.shape[1])
        part = sparse.coo_array(counts[:, local[inside]].astype(float))
        self.waiting.append((part.data, part.row, self.merged_column[inside][part.col]))
        if first_gene + counts.shape[1] < len(self.is_first):
            return  # more genes of these cells are to come
        values, rows, columns = map(np.concatenate, zip(*self.waiting, strict=True))
        self.waiting = []
        shape = (counts.shape[0], self.tally.sums.shape[1])
        merged = sparse.csr_array((values, (rows, columns)), shape)
        self.tally.add(Block(merged, first_cell), self.group_of_cell)

    def merged_into(self, whole: Tally) -> Tally:
        """The tally with one column per name."""
        firsts = self.columns[self.is_first[self.columns]]
        whole.sums[:, firsts], whole.squares[:, firsts] = self.tally.sums, self.tally.squares
        return Tally(self._narrowed(whole.sums), self._narrowed(whole.squares), whole.totals)

    def _narrowed(self, values: Floats) -> Floats:
        """The first column of each name, moved up within the same memory."""
        shape = (len(values), np.count_nonzero(self.is_first))
        narrow = values.ravel()[: shape[0] * shape[1]].reshape(shape)
        for row in range(len(values)):
            narrow[row] = values[row, self.is_first]
        return narrow
