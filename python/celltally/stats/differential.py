"""Differential expression between cell types, under CLTS and under CP10K."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.stats import false_discovery_control

from celltally import _core
from celltally._utils.arrays import Flags, Floats
from celltally._utils.decisions import warn
from celltally._utils.errors import InputError, listing
from celltally._utils.limits import check_memory
from celltally._utils.options import Conditions, LabelColumn, Sample, Table, Types, as_names
from celltally._utils.progress import progress
from celltally._utils.threads import using_threads, workers
from celltally.reference.clts import MIN_GROUP_CELLS, CltsSettings
from celltally.reference.counting.pool import Pool
from celltally.reference.reference import Reference
from celltally.reference.sources import open_single_cells

from .sign_changes import check_cutoffs, compare_normalizations


def differential_expression(
    cells: Any,
    *,
    group: Types,
    against: Types | None = None,
    cell_type: LabelColumn | None = None,
    sample: LabelColumn | None = None,
    cell_labels: Table = None,
    layer: str | Sequence[str] | None = None,
    where: Conditions | None = None,
    min_log2_fold: float = 1.5,
    max_p: float = 0.05,
    cell_sizes: Table = None,
    same_scale: bool = False,
    baseline: Sample | None = None,
    threads: int | None = None,
) -> pd.DataFrame:
    """Compare cell types gene by gene under CLTS and under CP10K.

    The test is Wilcoxon's rank-sum test, corrected for ties. The fold change is the ratio
    of the means, as in the ReDeconv paper.

    For changes within a cell type between bulk samples, use `expression`.

    Args:
        cells: An AnnData, a file or folder, or a list of them (shards or studies).
        group: The type, or types, in which a gene with a positive log fold change is higher.
        against: The type or types to compare with. By default all the others.
        cell_type: The column of cell type or cluster labels.
        sample: The column of donors or libraries. Without it the cells are one sample.
        cell_labels: A table of labels by cell name, for cells that carry none.
        layer: Where the counts are. By default they are looked for.
        where: Use only cells that meet conditions such as "tissue=lung" or "disease!=normal".
        min_log2_fold: A gene is called up or down from this log2 fold change on.
        max_p: A gene is called up or down up to this adjusted p-value.
        cell_sizes: Each type's relative RNA content, in place of the sizes that CLTS finds.
        same_scale: Declare that the samples were sequenced to one depth.
        baseline: The sample whose scale the others take. By default the best connected.
        threads: By default, the cores that the process is allowed.

    Returns:
        The table of `compare_normalizations`, for the genes that these cells express.
    """
    check_cutoffs(min_log2_fold, max_p)
    labels = {"cell_type": cell_type, "sample": sample, "cell_labels": cell_labels, "layer": layer}
    with using_threads(threads):
        pool = Pool.count(open_single_cells(cells, where=where, **labels))
        settings = CltsSettings(baseline=baseline, same_scale=same_scale)
        reference = Reference(pool.moments, unit="umi", cell_sizes=cell_sizes, settings=settings)
        first, second = _sides(pool, reference, as_names(group), as_names(against))
        used = first | second
        counts = _counts_of(pool, used)
        expressed = counts.sum(axis=0) > 0
        counts, genes = counts[:, expressed], reference.genes[expressed]
        scales = reference.clts.scale[pool.group_of_cell[used]], 1e4 / pool.totals[used]
        with progress("testing genes", 2 * len(genes)) as advance:
            clts, cp10k = (
                _test(counts, scale, first[used], advance).set_axis(genes) for scale in scales
            )
    return compare_normalizations(clts, cp10k, min_log2_fold=min_log2_fold, max_p=max_p)


def _sides(pool: Pool, reference: Reference, group: list[str], against: list[str]) -> list[Flags]:
    """The cells on each side of the comparison."""
    group, against = (
        reference.named_types(group, "group"),
        reference.named_types(against, "against"),
    )
    if both := [name for name in group if name in against]:
        raise InputError(f"{listing(both)} is in both `group` and `against`; keep it in one")
    against = against or [name for name in reference.cell_types if name not in group]
    sides = []
    for option, names in (("group", group), ("against", against)):
        rows = np.flatnonzero(pool.moments.groups["cell_type"].isin(names))
        sides.append(np.isin(pool.group_of_cell, rows))
        if (count := sides[-1].sum()) < 2:
            raise InputError(f"`{option}` has {count} cells; a test needs two or more on each side")
        if count < MIN_GROUP_CELLS:
            warn(f"{listing(names)}: only {count} cells, too few for reliable p-values")
    return sides


def _counts_of(pool: Pool, used: Flags) -> sparse.csc_array:
    """Those cells' counts. A rank needs a gene's values in all cells, so they are held at once."""
    row_of_cell, entries, stored = np.cumsum(used, dtype=np.int32) - 1, [], 0
    for block in pool.blocks("reading the cells to compare"):
        rows = np.flatnonzero(used[block.first_cell : block.first_cell + block.counts.shape[0]])
        part = sparse.coo_array(block.counts[rows])
        stored += part.nnz
        check_memory(32 * stored, "the cells to compare", "compare fewer types, or fewer cells")
        own_rows = row_of_cell[block.first_cell + rows]
        entries.append((part.data, own_rows[part.row], part.col + block.first_gene))
    values, *places = map(np.concatenate, zip(*entries, strict=True))
    counts = sparse.csc_array((values, tuple(places)), (used.sum(), len(pool.cells.genes)))
    return sparse.csc_array(pool.by_distinct_gene(counts))


def _test(counts: Any, scale: Floats, first: Flags, advance: Any) -> pd.DataFrame:
    """Each gene's fold change and p-values, with each cell's counts times its `scale`."""
    # Rounding keeps 1 of 1,000 tied with 3 of 3,000.
    values = (counts.data * scale[counts.indices]).astype(np.float32)
    sizes = int(first.sum()), int((~first).sum())
    p_value = _core.rank_sum_test(
        values, first[counts.indices], counts.indptr, *sizes, workers(advance)
    )
    means = [(scale * side / side.sum()) @ counts for side in (first, ~first)]
    with np.errstate(divide="ignore"):
        log2_fold = np.log2(means[0] / means[1])
    return pd.DataFrame(
        {"log2_fold": log2_fold, "p_value": p_value, "p_adjusted": false_discovery_control(p_value)}
    )
