"""The spots' counts: held sparse, and told from normalized values and from bulk."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from celltally._utils.arrays import Floats
from celltally._utils.errors import InputError
from celltally.data.cells import Cells
from celltally.data.matrices import Matrix, checked, joined
from celltally.io.cells.raw_counts import Counts
from celltally.io.cells.values import kind_from_totals

# The deepest spots have about 100,000 counts. TPM sums to a million, and libraries to more.
BULK_DEPTH = 300_000
_LEVEL, _SPOTS_TO_JUDGE = 0.005, 30  # counting alone spreads the totals of spots more widely
FOR_BULK = "for bulk samples use celltally deconvolve (deconvolve in Python and R)"


def sparse_blocks(name: str, matrix: Matrix) -> tuple[Any, ...]:
    """The matrix as CSR blocks of whole spots. One that is CSR in memory is not copied."""
    parts = []
    for block in matrix.blocks():
        counts = checked(name, block.counts)
        parts.append(
            replace(block, counts=counts if sparse.issparse(counts) else sparse.csr_array(counts))
        )
    if any(part.first_gene for part in parts):
        return (joined(parts).tocsr(),)
    return tuple(part.counts.tocsr() for part in parts)


def checked_totals(name: str, blocks: tuple[Any, ...]) -> Floats:
    """Each row's total."""
    totals = []
    for block in blocks:
        if block.nnz and not 0 <= block.data.min() <= block.data.max() < 1e12:
            raise InputError(f"{name} has negative, missing or infinite values; give raw counts")
        # In parts, since summing in double precision copies the values.
        filled, sums = np.diff(block.indptr) > 0, np.zeros(block.shape[0])
        for rows in np.array_split(np.flatnonzero(filled), 1 + block.nnz // 2**22):
            if len(rows):
                first, end = block.indptr[rows[0]], block.indptr[rows[-1] + 1]
                values, starts = block.data[first:end], block.indptr[rows] - first
                sums[rows] = np.add.reduceat(values, starts, dtype=float)
        totals.append(sums)
    return np.concatenate(totals)


def check_are_counts(name: str, counts: Counts, totals: Floats, *, has_places: bool) -> None:
    """Refuse what the count model would misread."""
    if not len(filled := totals[totals > 0]):
        raise InputError(f"{name} has no counts")
    if not has_places and (depth := np.median(filled)) >= BULK_DEPTH:
        raise InputError(
            f"{name} looks like bulk: it has no coordinates, and its values sum to about "
            f"{depth:,.0f} a sample; {FOR_BULK}"
        )
    if _are_normalized(name, counts, totals):
        raise InputError(
            f"{name} holds normalized values, which do not tell how deeply each spot was counted; "
            "give the raw counts" + ("" if has_places else f", or {FOR_BULK}")
        )


def _are_normalized(name: str, counts: Counts, totals: Floats) -> bool:
    if counts.kind == "counts" and not (totals % 1).any():
        # Counts that were thinned to one depth are still counts. Rounded CPM is never that exact.
        low, high = np.quantile(totals[totals > 0], [0.1, 0.9])
        return len(totals) >= _SPOTS_TO_JUDGE and bool(0 < high - low < _LEVEL * high)
    label = pd.Categorical.from_codes(np.zeros(len(totals), int), [name])
    cells = Cells(name, counts.genes, label, label, counts.matrix.blocks, counts.kind)
    return kind_from_totals(cells, totals) != "counts"
