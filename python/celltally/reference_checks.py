"""What makes a reference unusable, and which of its types deserve distrust."""

import numpy as np

from . import _core
from .clts import MIN_GROUP_CELLS
from .decisions import note, warn
from .errors import InputError, listing
from .limits import check_count
from .moments import Moments


def check_moments(moments: Moments, *, has_sizes: bool) -> None:
    """Refuse moments that no method can use."""
    if moments.groups.empty:
        raise InputError("the reference has no cell with both a label and counts")
    check_count("cell types", len(moments.cell_types), "the reference")
    if not (moments.totals > 0).all():
        raise InputError(
            f"the studies of the reference share {moments.common_genes.sum():,} genes, too few to "
            "put them on one scale; give them the same kind of gene names"
        )
    if moments.kind == "normalized" and not has_sizes:
        raise InputError(
            "the reference's values are normalized to one total per cell, so the transcriptome "
            "sizes are lost; give the raw counts, or `cell_sizes`"
        )


def infer_unit(moments: Moments) -> str:
    """Where a rare gene is seen at all, it has about one UMI but many amplified reads."""
    if moments.kind != "counts":
        return "umi"
    step = max(1, len(moments.genes) // 4000)
    sums, squares = moments.sums[:, ::step].sum(axis=0), moments.squares[:, ::step].sum(axis=0)
    typical_count = np.quantile(squares[sums > 0] / sums[sums > 0], 0.25) if sums.any() else 1
    # Its mean count over all cells tells amplification from a panel of abundant genes.
    mean_count = np.quantile(sums[sums > 0], 0.25) / moments.cells.sum() if sums.any() else 1
    if typical_count < 10 or typical_count < 5 * mean_count:
        return "umi"
    note(
        f"the reference looks like full-length reads (a rare gene has {typical_count:.0f} counts "
        "where it is seen); if it holds UMI counts, set its unit to umi"
    )
    return "reads"


def warn_of_weak_types(moments: Moments, pooled: _core.PooledTypes) -> None:
    """Name the types that have too few cells, and pairs that no gene tells apart."""
    types, cells = moments.cell_types, moments.by_type(moments.cells)
    thin = (cells < MIN_GROUP_CELLS) & (moments.kind != "profiles")
    if thin.any():
        warn(
            f"{listing(types[thin], 30)}: under {MIN_GROUP_CELLS} reference cells, too few for a "
            "sound estimate; see `drop_types` and `merge_types`"
        )
    for first, second in _twins(pooled):
        if not thin[[first, second]].any():
            warn(
                f"no gene tells {types[first]!r} from {types[second]!r}, so only their sum is "
                "sound; pool them with `merge_types`"
            )


def _twins(pooled: _core.PooledTypes) -> list[tuple[int, int]]:
    """Each type with its nearest neighbour, where they differ by no more than their noise."""
    measured = (pooled.cells > 0).all(axis=0)
    sizes = pooled.mean[:, measured].sum(axis=1, keepdims=True)
    shares = pooled.mean[:, measured] / sizes
    noise = (pooled.variance[:, measured] / pooled.cells[:, measured]) / sizes**2
    roots = np.sqrt(shares)
    likeness = roots @ roots.T
    np.fill_diagonal(likeness, -1)
    nearest = likeness.argmax(axis=1).tolist()
    separating = (shares - shares[nearest]) ** 2 > 4.5**2 * (noise + noise[nearest])
    alike = np.flatnonzero(~separating.any(axis=1)).tolist()
    return sorted({(min(k, nearest[k]), max(k, nearest[k])) for k in alike})
