"""What makes a reference unusable."""

import numpy as np

from celltally._utils.arrays import Flags, Floats, Integers
from celltally._utils.errors import InputError
from celltally._utils.limits import check_count
from celltally.data.cells import FEW_GENES, WHOLE_TRANSCRIPTOME
from celltally.data.moments import Moments

_MOST_VARIABLE_GENES = 6000  # analyses keep 2,000 to 5,000
# Of a bulk's most expressed genes, a whole reference has over 80%, its variable genes under 30%.
_TOP_GENES, _LEAST_COVERED = 2000, 0.5
_SOME_SAMPLES = 16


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
            "the reference's values are normalized or corrected to one depth, so the transcriptome "
            "sizes are lost; give the raw counts, or `cell_sizes`"
        )


def check_serves_bulk(moments: Moments, usable: Flags, bulk: Floats, positions: Integers) -> None:
    """Refuse a reference that was cut to variable or marker genes.

    The fit of a bulk also rests on the well-expressed genes that such a cut removes.

    Args:
        moments: The reference's.
        usable: Per gene of the reference, whether a fit can use it.
        bulk: Genes by samples.
        positions: Per row of the bulk, its gene in the reference or -1.
    """
    count = len(usable) if moments.measured is None else np.count_nonzero(usable)
    if count > FEW_GENES:
        return
    level = np.nansum(bulk[:, :: max(1, bulk.shape[1] // _SOME_SAMPLES)], axis=1)
    covered = 1.0
    if np.count_nonzero(level) > WHOLE_TRANSCRIPTOME:
        top = np.argpartition(level, -_TOP_GENES)[-_TOP_GENES:]
        covered = np.append(usable, False)[positions[top]].mean()
    held = moments.sums.sum() / moments.totals.sum()
    if covered < (_LEAST_COVERED if count <= _MOST_VARIABLE_GENES else _LEAST_COVERED / 2):
        evidence = f"only {covered:.0%} of the bulk's {_TOP_GENES:,} most expressed genes"
    elif moments.variable_genes_only:
        evidence = "all marked as highly variable"
    elif "total" in moments.groups and moments.kind == "profiles":
        evidence = "few of them level across its types"
    elif "total" in moments.groups and held < _LEAST_COVERED:
        evidence = f"which hold only {held:.0%} of its cells' counts"
    else:
        return
    what, source = (
        ("a signature of marker genes", "profiles")
        if moments.kind == "profiles"
        else ("cut to highly variable or marker genes", "counts")
    )
    raise InputError(
        f"the reference has {count:,} genes, {evidence}, as if it were {what}, which moves "
        f"fractions by several points; give the {source} of all genes, or list the genes as "
        "`genes` to fit on this subset anyway"
    )
