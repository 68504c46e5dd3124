"""Changes of scale that leave a mark by which they can be undone exactly."""

from dataclasses import replace

import numpy as np

from celltally._utils.arrays import Floats
from celltally._utils.decisions import note
from celltally._utils.errors import listing
from celltally.data.bulk import Bulk

_SCREENED_GENES = 256
_FEWEST_VALUES = 50  # distinct ones; fewer could show these marks by chance
_LEAST_AT_FLOOR = 0.01  # of the genes
_TOLERANCE = 0.01  # for values that were rounded


def without_offset(table: Bulk) -> Bulk:
    """Subtract a pseudocount or other constant. The undetected genes all lie on it."""
    few = table.values[:: max(len(table.values) // _SCREENED_GENES, 1)]
    lowest = np.fmin.reduce(few, axis=0)
    suspects = np.flatnonzero((lowest > 0) & (np.count_nonzero(few == lowest, axis=0) > 1))
    offsets = np.zeros(len(table.samples))
    for sample in suspects:
        offsets[sample] = _offset(table.values[:, sample], is_alone=len(offsets) == 1)
    if not offsets.any():
        return table
    where = table.name if offsets.all() else listing(table.samples[offsets > 0], 3)
    note(
        f"subtracted an offset of {np.median(offsets[offsets > 0]):.3g} from {where}, "
        "where the undetected genes have that value in place of zero",
        "offset",
    )
    return replace(table, values=table.values - offsets.astype(table.values.dtype))


def _offset(values: Floats, *, is_alone: bool) -> float:
    levels, counts = np.unique(values[values >= 0], return_counts=True)
    if len(levels) < _FEWEST_VALUES or counts[0] < _LEAST_AT_FLOOR * counts.sum():
        return 0
    # A filter leaves about as many genes on its limit as on the next value.
    is_floor = counts[0] > 3 * counts[1]
    # A list of one sample's detected genes also starts with many ones, and then twos.
    may_be_ones = is_alone and levels[1] > 1.9 * levels[0]
    return levels[0] if is_floor and not may_be_ones else 0


def without_square_root(table: Bulk) -> Bulk:
    """Square the roots of counts, which start 1, 1.41, 1.73, 2, or of values per million."""
    if not all(
        _is_root(table.values[:, sample].astype(float)) for sample in range(len(table.samples))
    ):
        return table
    note(f"squared the values of {table.name}, which are square roots", "square_root")
    return replace(table, values=np.square(table.values))


def _is_root(values: Floats) -> bool:
    levels = np.unique(values[values > 0])
    if len(levels) < _FEWEST_VALUES:
        return False
    are_counts = np.allclose(levels[:6] / levels[0], np.sqrt(np.arange(1, 7)), _TOLERANCE)
    return bool(are_counts or abs(np.nansum(values**2) / 1e6 - 1) < _TOLERANCE / 100)
