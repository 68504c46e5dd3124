"""Raw counts from values that were divided by a number for each cell, and perhaps logged.

Every value of such a cell is a whole multiple of the value of one count, which is nearly always
the cell's lowest.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from celltally._utils.arrays import Flags, Floats
from celltally._utils.errors import InputError
from celltally.data.cells import Block
from celltally.data.matrices import Matrix, checked, joined, memory_matrix

from .values import LOG_BASES

Recovery = Callable[[Matrix], Matrix]

_LOWEST_COUNTS = range(1, 13)  # tried in turn as the count behind a cell's lowest value
_ROUNDING, _RELATIVE_ROUNDING = 1e-3, 5e-6  # in counts: what single precision can add


def find_recovery(name: str, some_cells: Any, *, are_logs: bool) -> Recovery | None:
    """The way back to the counts, if one is exact for all of `some_cells`."""
    for base in LOG_BASES if are_logs else (None,):
        counts, exact = _counts(some_cells, base)
        if exact.all() and counts.max() > 1:  # any cell is a multiple of its only value
            return partial(_recovered, name, base)
    return None


def _recovered(name: str, base: float | None, matrix: Matrix) -> Matrix:
    if matrix.rows is None:  # stored by gene, but a cell's values are needed together
        parts = (replace(b, counts=_as_sparse(name, b.counts)) for b in matrix.blocks())
        matrix = memory_matrix(name, joined(parts).tocsr())
    rows, blocks = matrix.rows, matrix.blocks
    assert rows is not None

    def recover(values: Any, first_cell: int) -> Any:
        counts, exact = _counts(_as_sparse(name, values), base)
        if not exact.all():
            raise InputError(
                f"the counts of cell {first_cell + exact.argmin() + 1:,} of {name} cannot be "
                "recovered from its normalized values, unlike those of others; give the raw counts"
            )
        return counts

    def recovered_blocks() -> Iterator[Block]:
        for block in blocks():
            yield replace(block, counts=recover(block.counts, block.first_cell))

    return replace(
        matrix,
        blocks=recovered_blocks,
        rows=lambda start, stop: recover(rows(start, stop), start),
        dask_array=None,
    )


def _as_sparse(name: str, values: Any) -> Any:
    return sparse.csr_array(checked(name, values))


def _counts(cells: Any, base: float | None) -> tuple[Any, Flags]:
    """The counts of a CSR matrix, and for each cell whether they explain its values."""
    if not cells.data.all():
        cells = cells.copy()
        cells.eliminate_zeros()
    lengths = np.diff(cells.indptr)
    filled = np.flatnonzero(lengths)
    starts, exact = cells.indptr[filled], np.ones(len(lengths), bool)
    if not len(filled):
        return cells, exact
    multiples = cells.data.astype(float)
    with np.errstate(all="ignore"):  # what is not finite is not whole either
        if base:
            multiples *= np.log(base)
            np.expm1(multiples, out=multiples)
        lowest = np.minimum.reduceat(multiples, starts)
        multiples /= np.repeat(lowest, lengths[filled])
        exact[filled] = np.logical_and.reduceat(_nearly_whole(multiples), starts)
        for cell in np.flatnonzero(~exact):
            own = multiples[cells.indptr[cell] : cells.indptr[cell + 1]]
            count = next((n for n in _LOWEST_COUNTS if _nearly_whole(n * own).all()), None)
            if count is None:
                break
            own *= count
            exact[cell] = True
    exact[filled] &= lowest > 0
    counts = np.rint(multiples, out=multiples).astype(np.float32)
    return sparse.csr_array((counts, cells.indices, cells.indptr), cells.shape), exact


def _nearly_whole(values: Floats) -> Flags:
    gaps = np.rint(values)
    gaps -= values
    return np.abs(gaps, out=gaps) <= _ROUNDING + _RELATIVE_ROUNDING * values
