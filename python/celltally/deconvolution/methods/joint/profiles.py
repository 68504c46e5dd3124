"""What the reference says of each type."""

from dataclasses import dataclass

import numpy as np

from celltally import _core
from celltally._utils.arrays import Floats, Integers
from celltally._utils.threads import workers
from celltally.data.moments import Moments
from celltally.reference.clts import MIN_GROUP_CELLS

_NEGLIGIBLE = 1e-7  # keeps ratios and logarithms finite, far below the model's floor


@dataclass(frozen=True)
class Profiles:
    """Genes by types, as shares of a type's RNA."""

    genes: Integers  # positions in the reference
    mean: Floats  # with thinly counted values moved toward the other types
    ranked: Floats  # each gene's means in rising order
    peak: Integers  # per gene: its highest type
    peak_variance: Floats  # per gene: the relative sampling variance of its highest mean
    evenness: Floats  # per gene: its lowest mean over its highest, as they were counted


def build_profiles(moments: Moments, genes: Integers, shrinkage: float) -> Profiles:
    """Sorted profiles are taken as exact. The means of cells are shrunk.

    Donors count alike once they hold well over the fewest cells that CLTS relies on.
    """
    is_sorted = moments.kind == "profiles"
    per_unit = 1.0 if moments.kind in ("counts", "profiles") else _molecules_per_unit(moments)
    raw = _core.build_profiles(moments.to_engine(), genes, MIN_GROUP_CELLS, per_unit, workers())
    counted = raw.mean
    mean = (counted if is_sorted else _shrunken(raw, shrinkage)) + _NEGLIGIBLE
    ranked = np.sort(mean, axis=1)
    peak = mean.argmax(axis=1)
    variance = raw.sampling_variance[np.arange(len(genes)), peak]
    peak_variance = variance / ranked[:, -1] ** 2 * (not is_sorted)
    evenness = counted.min(axis=1) / (counted.max(axis=1) + _NEGLIGIBLE)
    return Profiles(genes, mean, ranked, peak, peak_variance, evenness)


def _shrunken(raw: _core.JointProfiles, standard_errors: float) -> Floats:
    """Without this, chance counts in a type with few cells pass for its markers.

    On the square root scale a count's standard error does not depend on the count.
    """
    root = np.sqrt(raw.mean)
    dispersion = np.maximum(raw.sampling_variance / (raw.mean + 1e-300), 1 / raw.molecules)
    reach = standard_errors * np.sqrt(dispersion) / 2
    return np.clip(np.median(root, axis=1, keepdims=True), root - reach, root + reach) ** 2


def _molecules_per_unit(moments: Moments) -> float:
    # A faint gene has one molecule in a cell or none, so this ratio is one molecule's value.
    sums, squares = moments.sums.sum(axis=0), moments.squares.sum(axis=0)
    return float(1 / np.quantile(squares[sums > 0] / sums[sums > 0], 0.1))
