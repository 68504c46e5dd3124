"""Whether a bulk grows with transcript length, as read counts do and TPM and UMI counts do not."""

from dataclasses import dataclass

import numpy as np

from celltally._utils.arrays import Floats, Integers
from celltally.data.bulk import Bulk

_SAMPLES = 16
_FEWEST_GENES = 12
_LEAST_SHARE = 1e-5  # of a type's RNA; below it the reference's counts are mostly chance
# Long genes also gain reads from introns, in some references and not in others.
_SHORTER_SHARE = 0.6


@dataclass(frozen=True)
class LengthTrend:
    slope: float  # of log(bulk / reference) on log length
    error: float  # its standard error
    own_slope: float  # of log(bulk) alone, which no bias of the reference enters
    is_counted: bool  # the low values repeat, as counts at any scale do until divided by length
    is_whole: bool


def length_trend(
    bulk: Bulk, positions: Integers, lengths: Floats, profiles: Floats
) -> LengthTrend | None:
    """The trend over genes that are level across the types; None if there are too few of them."""
    rows = np.flatnonzero((positions >= 0) & np.isfinite(lengths))
    values = _some_samples(bulk, rows)
    if not values.size:
        return None
    genes, gene_of_row = np.unique(positions[rows], return_inverse=True)
    shares = np.bincount(gene_of_row, (values / values.sum(axis=0)).mean(axis=1))
    log_length = np.bincount(gene_of_row, np.log(lengths[rows])) / np.bincount(gene_of_row)
    level = profiles[genes].mean(axis=1)

    used = np.flatnonzero((shares > 0) & (level > _LEAST_SHARE))
    if len(used) < 4 * _FEWEST_GENES:
        return None
    spread = profiles[genes[used]].std(axis=1) / level[used]
    used = used[spread <= np.median(spread)]
    used = used[log_length[used] <= np.quantile(log_length[used], _SHORTER_SHARE)]
    x, y = log_length[used], np.log(shares[used] / level[used])
    if np.ptp(x) < 1e-6:
        return None
    (slope, _), covariance = np.polyfit(x, y, 1, cov=True)
    own_slope = np.polyfit(x, np.log(shares[used]), 1)[0]
    return LengthTrend(
        slope, covariance[0, 0] ** 0.5, own_slope, looks_counted(values), not (values % 1).any()
    )


def _some_samples(bulk: Bulk, rows: Integers) -> Floats:
    """A few samples that have counts, chosen by name so that their order does not matter."""
    by_name = bulk.samples.argsort()
    step = -(-len(by_name) // _SAMPLES)
    for first in range(step):
        values = np.nan_to_num(bulk.values[:, by_name[first::step]][rows].astype(float))
        if values.any():
            break
    return values[:, values.any(axis=0)]


def looks_counted(values: Floats) -> bool:
    """Whether the lowest values of most samples repeat, as in counts and CPM but not in TPM."""
    lowest = [np.sort(sample[sample > 0])[: len(sample) // 8 + 1] for sample in values.T]
    return bool(np.median([len(np.unique(few)) / len(few) for few in lowest]) < 0.5)
