"""One comparison of cell types under two normalizations, side by side."""

from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from celltally._utils.errors import InputError, listing
from celltally._utils.names import are_among
from celltally.io.tables.side_tables import numeric, read_table
from celltally.results.estimates import refuse_repeats

# Each column as we, Seurat and Scanpy name it.
_COLUMNS = {
    "log2_fold": ("log2_fold", "avg_log2FC", "logfoldchanges"),
    "p": ("p_value", "p_val", "pvals"),
    "p_adjusted": ("p_adjusted", "p_val_adj", "pvals_adj"),
}
_GENE_COLUMNS = ("gene", "names")


def compare_normalizations(
    clts: Any, cp10k: Any, *, min_log2_fold: float = 1.5, max_p: float = 0.05
) -> pd.DataFrame:
    """Join two tables of differential expression, and mark the genes that change sign.

    Args:
        clts: The test on CLTS values: a table from Seurat's FindMarkers or Scanpy's
            rank_genes_groups_df, or one by gene with log2_fold, p_value and p_adjusted.
        cp10k: The same test on CP10K values.
        min_log2_fold: A gene is called up or down from this log2 fold change on.
        max_p: ... and up to this adjusted p-value.

    Returns:
        One row per gene of either table, by rising CLTS p-value: gene; log2_fold, p, p_adjusted
        and call ("up", "down" or "none"), each ending in _clts and in _cp10k; and flipped, where
        the fold changes have opposite signs and at least one adjusted p-value is within `max_p`.
    """
    check_cutoffs(min_log2_fold, max_p)
    first, second = _read(clts, "the CLTS table"), _read(cp10k, "the CP10K table")
    if not are_among(first.index, second.index).any():
        raise InputError(
            f"the tables share no gene: {listing(first.index, 3)} and {listing(second.index, 3)}"
        )
    first, second = first.align(second, axis=0)
    for table in (first, second):
        called = (table["p_adjusted"] <= max_p) & (table["log2_fold"].abs() >= min_log2_fold)
        directions = [called & (table["log2_fold"] > 0), called & (table["log2_fold"] < 0)]
        table["call"] = np.select(directions, ["up", "down"], "none")
    opposite = np.sign(first["log2_fold"]) * np.sign(second["log2_fold"]) < 0
    significant = (first["p_adjusted"] <= max_p) | (second["p_adjusted"] <= max_p)
    both = first.add_suffix("_clts").join(second.add_suffix("_cp10k"))
    both = both.assign(flipped=opposite & significant).rename_axis("gene").reset_index()
    return both.sort_values(["p_clts", "gene"], ignore_index=True)


def check_cutoffs(min_log2_fold: Any, max_p: Any) -> None:
    """Refuse cutoffs that make no sense."""
    are_numbers = isinstance(min_log2_fold, Real) and isinstance(max_p, Real)
    if not (are_numbers and min_log2_fold >= 0 and 0 < max_p <= 1):
        raise InputError("`min_log2_fold` must be 0 or more, and `max_p` above 0 and at most 1")


def _read(source: Any, what: str) -> pd.DataFrame:
    table = source if isinstance(source, pd.DataFrame) else read_table(source, what=what)
    if len(genes := table.columns.intersection(_GENE_COLUMNS)):
        table = table.set_index(genes[0])
    elif isinstance(table.index, pd.RangeIndex):
        raise InputError(f"{what} names no genes; give them as its index or in a column 'gene'")
    refuse_repeats(table.index, "gene", what)
    found = {}
    for name, spellings in _COLUMNS.items():
        if not len(present := table.columns.intersection(spellings)):
            raise InputError(
                f"{what} needs one of the columns {listing(spellings)}; "
                f"it has {listing(table.columns)}"
            )
        found[name] = table[present[0]]
    values = pd.DataFrame(found).set_axis(table.index.astype(str))
    is_text = any(dtype.kind not in "fiu" for dtype in values.dtypes)
    return numeric(values, what=what) if is_text else values.astype(float)
