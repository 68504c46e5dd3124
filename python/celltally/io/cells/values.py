"""Tells counts from normalized, log and scaled values."""

import math
from collections.abc import Iterable
from typing import Any, Literal

import numpy as np
import pandas as pd
from scipy import sparse

from celltally._utils.arrays import Floats, Integers
from celltally._utils.errors import InputError, listing
from celltally.data.cells import WHOLE_TRANSCRIPTOME, Block, Cells, Kind
from celltally.data.matrices import Matrix, checked, joined

Values = Literal[
    "counts",
    "fractional counts",
    "normalized values",
    "log values",
    "square roots",
    "scaled values",
]

USABLE: dict[Values, Kind] = {
    "counts": "counts",
    "fractional counts": "counts",
    "normalized values": "normalized",
}
LOG_BASES = (math.e, 2.0, 10.0)
_RUNS, _CELLS_PER_RUN = 8, 24
_LARGEST_LOG = 20  # log2 of a million
LARGEST_UMI_TOTAL = 1e5
_LEAST_LEVEL_CELLS = 30
# The interquartile range of log totals in a sample: over 0.4 in raw counts, and about 0.1 after a
# correction to one depth.
_EQUALISED = 0.22
_MOST_AT_TOP = 0.1


def judge_values(name: str, matrix: Matrix) -> Values:
    """What a matrix holds, from a few of its cells."""
    return judge_cells(some_cells(name, matrix))


def some_cells(name: str, matrix: Matrix, *, thorough: bool = False) -> Any:
    """A few cells from all over the matrix, as CSR; None if its first values are whole.

    Those are taken for counts, and `kind_from_totals` confirms that. A choice between matrices
    comes before it and must be `thorough`, since CLTS leaves one sample's values whole.
    """
    count = matrix.shape[0]
    if matrix.rows is None:
        if _starts_whole(block.counts for block in matrix.blocks()):
            return None
        return _gather(name, matrix.blocks(), _spread(np.arange(count)))
    firsts = range(0, count, max(_CELLS_PER_RUN, count // _RUNS))
    read = matrix.rows

    def runs() -> Iterable[Any]:
        return (read(first, min(first + _CELLS_PER_RUN, count)) for first in firsts)

    if all(_starts_whole([run]) for run in runs()) if thorough else _starts_whole(runs()):
        return None
    return sparse.vstack([_as_csr(name, run) for run in runs()], "csr")


def first_cells(name: str, matrix: Matrix) -> Any:
    """The first few cells as CSR, which are the same cells however a matrix is stored."""
    count = min(_CELLS_PER_RUN, matrix.shape[0])
    if matrix.rows is None:
        return _gather(name, matrix.blocks(), np.arange(count))
    return _as_csr(name, matrix.rows(0, count))


def kind_from_totals(cells: Cells, totals: Floats) -> Kind:
    """The kind of the values, given each cell's total, which betrays what a glance missed."""
    filled = np.flatnonzero(totals)
    if cells.kind != "counts" or not len(filled):
        return cells.kind
    if len(filled) >= _LEAST_LEVEL_CELLS and _are_level(totals[filled], 5e-3):
        return "normalized"  # rounded CPM, or counts thinned to one depth
    at_top = np.count_nonzero(totals == totals.max())
    if at_top >= max(_LEAST_LEVEL_CELLS, _MOST_AT_TOP * len(filled)):
        return "normalized"  # the deeper cells were downsampled to one total
    if len(cells.genes) > WHOLE_TRANSCRIPTOME and _were_equalised(cells, totals):
        return "normalized"
    whole = _is_whole(totals[filled])
    if whole.all() or not whole[:_CELLS_PER_RUN].all():
        return "counts"
    odd = filled[~whole]
    found = judge_cells(_gather(cells.name, cells.blocks(), _spread(odd)))
    if found not in USABLE:
        raise InputError(
            f"{cells.name} mixes counts with {found}, in {len(odd):,} cells of "
            f"{listing(cells.samples[odd].unique())}; give the raw counts of all cells"
        )
    return USABLE[found]


def spread_by_sample(totals: Floats, samples: pd.Categorical) -> Floats:
    """The interquartile range of log totals in each sample; NaN where it has too few cells."""
    filled = totals > 0
    codes = samples.codes[filled]
    counts = np.bincount(codes, minlength=len(samples.categories))
    logs = np.split(np.log(totals[filled])[np.argsort(codes, kind="stable")], np.cumsum(counts))
    spread = np.full(len(counts), np.nan)
    for code in np.flatnonzero(counts >= _LEAST_LEVEL_CELLS):
        places = [counts[code] // 4, 3 * counts[code] // 4]
        low, high = np.partition(logs[code], places)[places]
        spread[code] = high - low
    return spread


def _were_equalised(cells: Cells, totals: Floats) -> bool:
    """Whether most cells are in samples whose totals vary less than any experiment leaves them."""
    filled = totals > 0
    narrow = spread_by_sample(totals, cells.samples) < _EQUALISED
    if narrow[cells.samples.codes[filled]].mean() <= 0.5:
        return False
    # Simulated cells of one size vary exactly as Poisson counts do, and corrected ones do not.
    groups = pd.Series(totals[filled]).groupby(
        [cells.samples.codes[filled], cells.cell_types.codes[filled]]
    )
    freedom = groups.size() - 1
    dispersion = (freedom * groups.var() / groups.mean()).sum() / max(freedom.sum(), 1)
    return bool(abs(dispersion - 1) > 0.05 + 4 * np.sqrt(2 / max(freedom.sum(), 1)))


def judge_cells(chosen: Any) -> Values:
    """What `some_cells` hold. Missing and infinite values are reported later, by the pass."""
    if chosen is None:
        return "counts"
    cells = np.split(chosen.data.astype(float), chosen.indptr[1:-1])
    cells = [cell[np.isfinite(cell) & (cell != 0)] for cell in cells]
    cells = [cell for cell in cells if not _is_whole(cell).all()]
    if not cells:
        return "counts"
    values, totals = np.concatenate(cells), np.array([cell.sum() for cell in cells])
    if values.min() < 0:
        return "scaled values"
    if _are_level(totals, 1e-3):
        return "normalized values"
    if (factors := _factors(cells)) is not None:
        # A factor for each sample, as from CLTS, keeps the sizes; a factor for each cell does not.
        distinct = 1 + np.count_nonzero(np.diff(np.log(np.sort(factors))) > 1e-5)
        return "normalized values" if distinct > max(len(cells) / 2, 1) else "fractional counts"
    small = values.max() <= _LARGEST_LOG
    if small and any(_factors([b**cell - 1 for cell in cells]) is not None for b in LOG_BASES):
        return "log values"
    if _factors([cell**2 for cell in cells]) is not None:
        return "square roots"
    if _is_whole(values).mean() > 0.15:  # estimated counts are whole where no read is ambiguous
        return "fractional counts"
    if small and not _lie_just_under_counts(values):
        return "log values"
    if _are_level(totals, 0.05) or np.median(totals) > LARGEST_UMI_TOTAL:
        return "normalized values"  # TPM less some genes, or FPKM
    return "fractional counts"


def _is_whole(values: Any) -> Any:
    return values == np.rint(values)


def _are_level(totals: Floats, tolerance: float) -> bool:
    low, high = np.quantile(totals, [0.1, 0.9])
    return len(totals) >= 5 and bool(high - low <= tolerance * high)


def _factors(cells: list[Floats]) -> Floats | None:
    """Each cell's factor, if most cells are whole numbers times a factor of their own."""
    factors, fits = np.array([cell.min() for cell in cells]), []
    for cell, factor in zip(cells, factors, strict=True):
        # Large multiples say nothing once the values have been rounded.
        multiples = np.unique(cell[(cell > factor) & (cell < 12 * factor)]) / factor
        if len(multiples):
            fits.append((np.abs(multiples - np.rint(multiples)) < 0.01 * multiples).all())
    return factors if fits and np.mean(fits) > 0.6 else None


def _lie_just_under_counts(values: Floats) -> bool:
    """Removing ambient RNA leaves most values a little under a whole number, most often one."""
    near = np.ceil(values) - values < 0.25
    return bool(near.mean() > 0.6 and np.bincount(np.ceil(values).astype(int)).argmax() == 1)


def _starts_whole(parts: Iterable[Any]) -> bool:
    """Whether the first part that holds anything holds only whole numbers."""
    for counts in parts:
        if counts.dtype.kind != "f":
            return True
        values = (counts.data if sparse.issparse(counts) else counts.ravel("K"))[:500_000]
        if values.any():
            return not (np.abs(np.modf(values)[0]) > 0).any()
    return True


def _spread(cells: Integers) -> Integers:
    return cells[:: max(1, len(cells) // (_RUNS * _CELLS_PER_RUN))]


def _as_csr(name: str, counts: Any) -> Any:
    return sparse.csr_array(checked(name, counts), dtype=float)


def _gather(name: str, blocks: Iterable[Block], cells: Integers) -> Any:
    """Some cells, picked out in a pass over all."""
    parts = []
    for block in blocks:
        local = cells - block.first_cell
        local = local[(local >= 0) & (local < block.counts.shape[0])]
        part = _as_csr(name, checked(name, block.counts)[local])
        parts.append(Block(part, first_gene=block.first_gene))
    return sparse.csr_array(joined(parts))
