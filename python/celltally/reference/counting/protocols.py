"""UMI counts and full-length reads: how they are told apart, and kept apart."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from celltally._utils.arrays import Flags, Floats
from celltally._utils.decisions import note
from celltally._utils.errors import InputError
from celltally.data.cells import Cells
from celltally.data.matrices import checked
from celltally.data.moments import Moments
from celltally.io.cells.selection import can_spare, only, types_lost

_READS_DISPERSION = 15  # variance over mean: 1 to 2 in UMI data, about 100 in Smart-seq2
_SUSPECT_DISPERSION = 4  # reached once reads make a few percent of a type's counts
# Of a cell's detected genes, those with one or two counts: 0.4 to 0.95 with UMIs, mostly under
# 0.3 with reads, where a molecule is counted many times.
_FEW_LOW_COUNTS = 1 / 3
_DEPTH_GAP = 8  # reads per cell are tens to hundreds of times the UMIs
_NOTABLE = 0.1  # of a type's counts or cells
_SOME_GENES = 2000


def _dispersions(moments: Moments, members: Floats) -> Floats:
    """Variance over mean in the low-variance genes, for the groups in each row of `members`."""
    some_genes = slice(None, None, max(1, len(moments.genes) // _SOME_GENES))
    sums, squares = moments.sums[:, some_genes], moments.squares[:, some_genes]
    scatter, counts = members @ (squares - sums**2 / moments.cells[:, None]), members @ sums
    return np.array(
        [
            np.quantile(own[total > 0] / total[total > 0], 0.25) if total.any() else 0
            for own, total in zip(scatter, counts, strict=True)
        ]
    )


def dispersion(moments: Moments) -> float:
    """UMI counts scatter about as Poisson counts do. Amplified reads scatter far more."""
    return float(_dispersions(moments, np.ones((1, len(moments.groups))))[0])


def infer_unit(moments: Moments) -> str:
    """The unit of the moments, with a note if it is "reads"."""
    if moments.kind != "counts" or (found := dispersion(moments)) < _READS_DISPERSION:
        return "umi"
    note(
        f"took the reference for full-length reads, since even its low-variance genes vary "
        f"{found:.0f} times as much as UMI counts would; its unit can be set to umi"
    )
    return "reads"


class OneProtocol:
    """Refuses sources of both kinds: reads grow with gene length and UMIs do not."""

    def __init__(self) -> None:
        self._names: dict[bool, str] = {}

    def check(self, name: str, part: Moments) -> None:
        # Groups of a cell or two show too little scatter, whatever they count.
        if part.kind == "counts" and part.cells.sum() > 2 * len(part.groups):
            self._names.setdefault(dispersion(part) >= _READS_DISPERSION, name)
        if len(self._names) > 1:
            raise InputError(
                f"{self._names[True]} looks like full-length reads and {self._names[False]} like "
                "UMI counts, which weigh genes differently; build a reference from each"
            )


def check_one_protocol(studies: Mapping[str, Moments]) -> None:
    """Refuse studies that no one correction for gene length fits."""
    protocol = OneProtocol()
    for name, study in studies.items():
        protocol.check(name, study)


def of_one_protocol(cells: Cells, moments: Moments, totals: Floats) -> Cells:
    """The cells without those of the rarer protocol, if some hold UMIs and others reads."""
    filled = totals > 0
    if moments.kind != "counts" or not _may_be_mixed(cells, moments, totals):
        return cells
    reads = _hold_reads(cells, filled)
    umis = filled & ~reads
    if not (reads.any() and umis.any()):
        return cells
    if np.median(totals[reads]) < _DEPTH_GAP * np.median(totals[umis]):
        return cells

    words = ["UMI counts", "full-length reads, as from Smart-seq2"]
    left_out, (kept_kind, other_kind) = (
        (reads, words) if umis.sum() >= reads.sum() else (umis, words[::-1])
    )
    types = only(cells.cell_types, filled)
    if not can_spare(types, left_out):
        raise InputError(
            f"{cells.name} mixes two protocols, which weigh genes differently: {umis.sum():,} "
            f"cells of {words[0]} and {reads.sum():,} of {words[1]}, in different cell types; "
            "choose one assay with `where`"
        )
    note(
        f"{cells.name} mixes two protocols: kept the cells with {kept_kind}, and left out "
        f"{left_out.sum():,} with {other_kind}{types_lost(types, left_out)}",
        "one_protocol",
        left_out=int(left_out.sum()),
    )
    kept = ~left_out
    return replace(
        cells, cell_types=only(cells.cell_types, kept), samples=only(cells.samples, kept)
    )


def _may_be_mixed(cells: Cells, moments: Moments, totals: Floats) -> bool:
    """A look at the sums, which spares sound cells a second pass."""
    filled = totals > 0
    types, totals = cells.cell_types.codes[filled], totals[filled]
    is_deep = totals > _DEPTH_GAP * np.median(totals)
    is_shallow = totals < np.median(totals) / _DEPTH_GAP
    deep_counts = np.bincount(types, totals * is_deep) > _NOTABLE * np.bincount(types, totals)
    shallow_cells = np.bincount(types, is_shallow) > _NOTABLE * np.bincount(types)
    if not (deep_counts.any() or shallow_cells.any()):
        return False
    of_type = np.arange(len(moments.cell_types))[:, None] == moments.type_codes
    return bool(_dispersions(moments, of_type.astype(float)).max() >= _SUSPECT_DISPERSION)


def _above(counts: Any, level: float) -> Any:
    """For each cell, how many genes exceed `level`. SciPy's comparison would sort its input."""
    from scipy import sparse

    if not sparse.issparse(counts):
        return np.count_nonzero(counts > level, axis=1)
    marks = type(counts)((counts.data > level, counts.indices, counts.indptr), counts.shape)
    return marks @ np.ones(counts.shape[1], np.int32)


def _hold_reads(cells: Cells, filled: Flags) -> Flags:
    """Which cells hold reads. Where a column names the assays, each goes by most of its cells."""
    detected, high = np.zeros((2, len(filled)))
    for block in cells.blocks():
        counts = checked(cells.name, block.counts)
        own = slice(block.first_cell, block.first_cell + counts.shape[0])
        detected[own] += _above(counts, 0)
        high[own] += _above(counts, 2)
    reads = filled & (detected - high < _FEW_LOW_COUNTS * detected)
    for batches in cells.batches:
        if batches.kind == "assay":
            assays = batches.labels().codes.astype(int) + 1
            by_assay = 2 * np.bincount(assays, reads) > np.bincount(assays, filled)
            if 0 < np.count_nonzero(voted := filled & by_assay[assays]) < filled.sum():
                return voted
    # A failed well has few reads to a molecule too, so nearly all of a sample counts as all.
    samples = np.maximum(cells.samples.codes, 0)
    of_reads = np.bincount(samples, reads) > (1 - _NOTABLE) * np.bincount(samples, filled)
    return reads | (filled & of_reads[samples])
