"""What makes a reference unusable, and which of its types deserve distrust."""

import numpy as np

from celltally import _core
from celltally._utils.decisions import note, warn
from celltally._utils.errors import InputError, listing
from celltally._utils.limits import check_count
from celltally.data.moments import Moments

from .clts import MIN_GROUP_CELLS

_MOST_PAIRS_NAMED = 10
_READS_DISPERSION = 15  # variance over mean: 1 to 2 in UMI data, about 100 in Smart-seq2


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
    """UMI counts scatter about as Poisson counts do. Amplified reads scatter far more."""
    if moments.kind != "counts":
        return "umi"
    some_genes = slice(None, None, max(1, len(moments.genes) // 2000))
    sums, squares = moments.sums[:, some_genes], moments.squares[:, some_genes]
    scatter, counts = (squares - sums**2 / moments.cells[:, None]).sum(axis=0), sums.sum(axis=0)
    if not counts.any():
        return "umi"
    dispersion = np.quantile(scatter[counts > 0] / counts[counts > 0], 0.25)
    if dispersion < _READS_DISPERSION:
        return "umi"
    note(
        f"took the reference for full-length reads, since even its low-variance genes vary "
        f"{dispersion:.0f} times as much as UMI counts would; its unit can be set to umi"
    )
    return "reads"


def warn_of_weak_types(moments: Moments, pooled: _core.PooledTypes) -> None:
    """Name the types that have too few cells, and pairs that no gene tells apart."""
    types, cells = moments.cell_types, moments.by_type(moments.cells)
    thin = (cells < MIN_GROUP_CELLS) & (moments.kind != "profiles")
    if thin.any():
        warn(
            f"{listing(types[thin], 30)}: under {MIN_GROUP_CELLS} reference cells, too few for a "
            "reliable estimate; see `drop_types` and `merge_types`",
            "few_cells",
            cell_types=types[thin],
        )
    pairs = [
        f"{types[first]!r} from {types[second]!r}"
        for first, second in _twins(pooled)
        if not thin[[first, second]].any()
    ]
    if pairs:
        others = len(pairs) - _MOST_PAIRS_NAMED
        warn(
            f"no gene tells {', or '.join(pairs[:_MOST_PAIRS_NAMED])}"
            + (f" ({others} more such pairs)" if others > 0 else "")
            + ", so only their sum is reliable; pool them with `merge_types`",
            "inseparable_types",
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
