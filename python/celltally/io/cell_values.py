"""Tells counts from normalized, log and scaled values, by looking at a few hundred cells."""

from contextlib import closing
from typing import Any, Literal

import numpy as np
from scipy import sparse

from ..arrays import Floats
from .matrices import Matrix, checked

Values = Literal["counts", "fractional counts", "normalized values", "log values", "scaled values"]

_RUNS, _CELLS_PER_RUN = 12, 16
_LARGEST_LOG = 20  # log2 of a million
_LARGEST_UMI_TOTAL = 1e5


def judge_values(name: str, matrix: Matrix) -> Values:
    """What the matrix holds. Missing, infinite and negative counts are left to the full pass."""
    cells = [cell[np.isfinite(cell) & (cell != 0)] for cell in _fractional_cells(name, matrix)]
    cells = [cell for cell in cells if not _is_whole(cell).all()]
    if not cells:
        return "counts"
    values = np.concatenate(cells)
    if values.min() < 0:
        return "scaled values"
    totals = np.array([cell.sum() for cell in cells])
    if _are_level(totals, 1e-3):
        return "normalized values"
    small = values.max() <= _LARGEST_LOG
    if (steps := _steps(cells)) is not None:
        # One factor for each sample, as from CLTS, keeps the cells' sizes; one for each cell does not.
        distinct = 1 + np.count_nonzero(np.diff(np.log(np.sort(steps))) > 1e-5)
        return "normalized values" if distinct > max(len(steps) / 2, 1) else "fractional counts"
    if small and any(_steps([base**cell - 1 for cell in cells]) is not None for base in (np.e, 2)):
        return "log values"
    if _is_whole(values).mean() > 0.15:  # estimated counts are whole where no read is ambiguous
        return "fractional counts"
    if small and not _lie_just_under_counts(values):
        return "log values"
    if _are_level(totals, 0.05) or np.median(totals) > _LARGEST_UMI_TOTAL:
        return "normalized values"
    return "fractional counts"


def _is_whole(values: Any) -> Any:
    return values == np.rint(values)


def _are_level(totals: Floats, tolerance: float) -> bool:
    low, high = np.quantile(totals, [0.1, 0.9])
    return len(totals) >= 5 and bool(high - low <= tolerance * high)


def _steps(cells: list[Floats]) -> Floats | None:
    """Each cell's factor, if most cells are whole numbers times a factor of their own."""
    steps, fits = np.array([cell.min() for cell in cells]), []
    for cell, step in zip(cells, steps, strict=True):
        # Large multiples say nothing once the values have been rounded.
        multiples = np.unique(cell[(cell > step) & (cell < 12 * step)]) / step
        if len(multiples):
            fits.append(np.abs(multiples - np.rint(multiples)).max() < 0.005 * multiples.max())
    return steps if fits and np.mean(fits) > 0.6 else None


def _lie_just_under_counts(values: Floats) -> bool:
    """Removing ambient RNA leaves most values a little under a whole number, the commonest one."""
    near = np.ceil(values) - values < 0.25
    return bool(near.mean() > 0.6 and np.bincount(np.ceil(values).astype(int)).argmax() == 1)


def _fractional_cells(name: str, matrix: Matrix) -> list[Floats]:
    """The values of cells spread through the matrix; none if all that were seen are whole."""
    count = matrix.shape[0]
    firsts = np.unique(np.linspace(0, max(count - _CELLS_PER_RUN, 0), _RUNS).astype(int))
    runs = [(int(first), min(int(first) + _CELLS_PER_RUN, count)) for first in firsts]
    if count <= _RUNS * _CELLS_PER_RUN:
        runs = [(0, count)]
    if matrix.rows:
        parts = [matrix.rows(*runs[0])]
        if parts[0].dtype.kind != "f":
            return []
        parts += [matrix.rows(*run) for run in runs[1:]]
        if not any(map(_has_fractions, parts)):
            return []
        chosen = sparse.vstack([sparse.csr_array(checked(name, part)) for part in parts], "csr")
    else:
        rows = np.concatenate([np.arange(*run) for run in runs])
        if (chosen := _gather(name, matrix, rows)) is None:
            return []
    return np.split(chosen.data.astype(float), chosen.indptr[1:-1])


def _has_fractions(counts: Any) -> bool:
    values = counts.data if sparse.issparse(counts) else counts.ravel("K")
    values = values[:: 1 + len(values) // 500_000]
    return values.dtype.kind == "f" and bool((np.abs(np.modf(values)[0]) > 0).any())


def _gather(name: str, matrix: Matrix, rows: Any) -> Any:
    """Some cells of a matrix stored by gene. That takes a pass, which whole counts are spared."""
    parts: list[Any] = []
    fractional = False
    with closing(matrix.blocks()) as blocks:  # type: ignore[type-var]
        for block in blocks:
            counts = block.counts
            fractional = fractional or _has_fractions(counts)
            if not fractional and (counts.data if sparse.issparse(counts) else counts).any():
                return None
            parts.append(sparse.csr_array(checked(name, counts)[rows]))
    return sparse.hstack(parts, "csr") if fractional else None
