"""Keeps sequencing depth from passing for cell size, and cell size from being lost with it."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from celltally._utils.arrays import Flags, Floats, Integers
from celltally._utils.decisions import note
from celltally._utils.errors import InputError, listing
from celltally.data.cells import FEW_GENES, Batches, Block, Cells
from celltally.data.matrices import scaled_block
from celltally.data.moments import Moments
from celltally.io.cells.values import LARGEST_UMI_TOTAL, spread_by_sample

from .clts import CltsSettings, fit_clts, type_sizes

_NARROW = 0.45  # the interquartile range of log totals, which raw counts seldom fall under
_NARROWED = 0.6  # of the range of the stated totals
_MOST_HELD = 0.8  # of the stated totals, for the matrix to count as a part of the cells' genes
_SIZE_TOLERANCE = 1.1
_AMPLE_CELLS = 30
_DEPTH_TOLERANCE = 1.2
_CELL_SPREAD = 0.6  # a usual standard deviation of log totals within a type


def _usable_totals(cells: Cells, totals: Floats) -> list[tuple[str, Floats]]:
    """The columns that state a total for every cell with counts."""
    stated = cells.stated_totals()
    return [(key, own) for key, own in stated if (np.isfinite(own) & (own > 0))[totals > 0].all()]


def at_original_depth(cells: Cells, moments: Moments, totals: Floats) -> Cells:
    """Counts that were brought to one depth, scaled back to the totals that the cells state."""
    if cells.kind != "counts" or np.median(totals[totals > 0]) > LARGEST_UMI_TOTAL:
        return cells
    spread = spread_by_sample(totals, cells.samples)
    is_level = moments.kind == "normalized"
    if not is_level and not (spread < _NARROW).any():
        return cells
    for key, stated in _usable_totals(cells, totals):
        before = spread_by_sample(np.where(totals > 0, stated, 0), cells.samples)
        narrowed = (spread < np.minimum(_NARROW, _NARROWED * before)).any()
        if narrowed or (is_level and (before > _NARROW).any() and stated.max() > totals.max()):
            factors = np.divide(stated, totals, out=np.ones(len(totals)), where=totals > 0)
            note(
                f"the counts of {cells.name} were corrected to one depth, as SCTransform does; "
                f"scaled each cell back to its total in {key!r}",
                "original_depth",
                column=key,
            )
            return _scaled(cells, factors)
    return cells


def _scaled(cells: Cells, factors: Floats) -> Cells:
    def blocks() -> Iterator[Block]:
        return (scaled_block(cells.name, block, factors) for block in cells.blocks())

    return replace(cells, blocks=blocks, depth_factors=factors)


def over_all_genes(cells: Cells, totals: Floats) -> Floats | None:
    """Each cell's total before its genes were cut down, if they were and the cells state it."""
    if cells.kind != "counts" or len(cells.genes) > FEW_GENES:
        return None
    filled = totals > 0
    for key, stated in _usable_totals(cells, totals):
        held = totals.sum() / stated[filled].sum()
        if held < _MOST_HELD and (stated[filled] >= 0.999 * totals[filled]).all():
            note(
                f"the {len(cells.genes):,} genes of {cells.name} hold {held:.0%} of the counts in "
                f"{key!r}, which is taken as each cell's total",
                "stated_totals",
                column=key,
            )
            return np.where(filled, stated, 0)
    return None


def with_batches_apart(cells: Cells, moments: Moments, totals: Floats) -> Cells:
    """Samples divided by study, and by any batch whose depth would change the types' sizes."""
    if cells.kind != "counts" or moments.kind != "counts":
        return cells
    filled, samples = totals > 0, cells.samples
    for batches in cells.batches:
        divided, names = _divided(samples, batches, filled)
        if not names:
            continue
        if batches.kind == "study":
            reason = "studies"
        elif _changes_sizes(cells.cell_types, samples, divided, totals):
            reason = "depths"
        else:
            continue
        samples = divided
        note(
            f"{cells.name}: divided {listing(names)} by {batches.column!r}, so that cells of "
            f"different {reason} are not pooled",
            "batches_apart",
            column=batches.column,
        )
    return cells if samples is cells.samples else replace(cells, samples=samples)


def _divided(
    samples: pd.Categorical, batches: Batches, filled: Flags
) -> tuple[pd.Categorical, list[str]]:
    """The samples, as "batch:sample" where one spans several batches, and those that do."""
    labels = batches.labels()
    levels = ["", *labels.categories]
    if not 2 < len(levels) <= max(3, filled.sum() / 10):  # no cell is a batch of its own
        return samples, []
    pairs = samples.codes.astype(np.int64) * len(levels) + labels.codes + 1
    occupied = np.unique(pd.unique(pairs[filled]))
    own, level = np.divmod(occupied, len(levels))
    spans = np.bincount(own)[own] > 1
    if not spans.any():
        return samples, []
    old = samples.categories[own]
    new = [
        f"{levels[k]}:{name}" if s else name for k, name, s in zip(level, old, spans, strict=True)
    ]
    recoded, names = pd.factorize(np.array(new, object))
    codes = np.append(recoded, -1)[pd.Index(occupied).get_indexer(pairs)]
    return pd.Categorical.from_codes(codes, names), list(old[spans].unique())


def _changes_sizes(
    types: pd.Categorical, pooled: pd.Categorical, divided: pd.Categorical, totals: Floats
) -> bool:
    try:
        (before, cells), (after, _) = (_sizes(types, own, totals) for own in (pooled, divided))
    except InputError:  # batches that share no type cannot be compared
        return False
    ratios = (after / before)[cells >= _AMPLE_CELLS]
    return bool(len(ratios) and ratios.max() > _SIZE_TOLERANCE * ratios.min())


def _sizes(types: pd.Categorical, samples: pd.Categorical, totals: Floats) -> tuple[Floats, Floats]:
    """Each type's size after CLTS, and its cells. The fit needs only the totals."""
    cells = pd.DataFrame({"sample": samples, "cell_type": types, "sum": totals})[totals > 0]
    groups = cells.groupby(["sample", "cell_type"], observed=True)["sum"].agg(["sum", "size"])
    sums = groups[["sum"]].to_numpy()
    labels = groups.index.to_frame(index=False).astype(str).assign(cells=groups["size"].to_numpy())
    moments = Moments(labels, pd.DataFrame(index=["total"]), sums, sums)
    sizes = type_sizes(moments, fit_clts(moments, CltsSettings(), None))
    return sizes, moments.by_type(moments.cells)


def differ_in_depth(cells: Integers, totals: Floats) -> bool:
    """Whether two parts of a sample differ beyond chance. The inputs are types by parts."""
    if not len(cells):
        return False
    weights = cells.prod(axis=1) / cells.sum(axis=1)
    gap = abs(np.average(np.diff(np.log(totals / cells))[:, 0], weights=weights))
    return bool(gap > max(np.log(_DEPTH_TOLERANCE), 4 * _CELL_SPREAD / np.sqrt(weights.sum())))
