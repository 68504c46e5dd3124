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
from celltally.reference.clts import Clts, CltsSettings, fit_clts, type_sizes

_NARROW = 0.45  # the interquartile range of log totals, which raw counts seldom fall under
_NARROWED = 0.6  # of the range of the stated totals
_MOST_HELD = 0.8  # of the stated totals, for the matrix to count as a part of the cells' genes
_SIZE_TOLERANCE = 1.1
_AMPLE_CELLS = 30
_LEAST_ERRORS = 4  # standard errors, for a difference in depth not to be chance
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

    earlier = 1 if cells.depth_factors is None else cells.depth_factors
    return replace(cells, blocks=blocks, depth_factors=earlier * factors)


def over_all_genes(cells: Cells, totals: Floats) -> Floats | None:
    """Each cell's total before its genes were cut down, if they were and the cells state it."""
    if cells.kind != "counts" or len(cells.genes) > FEW_GENES or cells.depth_factors is not None:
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
    """Samples divided by study, and by any batch whose depth would change the types' sizes.

    Many batches to a sample would multiply the moments, so those are brought to one depth instead,
    as are those of a single sample.
    """
    if cells.kind != "counts" or moments.kind != "counts":
        return cells
    for batches in cells.batches:
        divided, names = _divided(cells.samples, batches, totals > 0)
        if not names:
            continue
        done = f"divided {listing(names)} by {batches.column!r}, so that studies are not pooled"
        if batches.kind == "study":
            cells = replace(cells, samples=divided)
        elif (factors := _depth_factors(cells, divided, totals)) is None:
            continue
        elif len(moments.samples) > 1 and len(divided.categories) <= 2 * len(moments.samples):
            cells = replace(cells, samples=divided)
            done = f"divided {listing(names)} by {batches.column!r}, whose depths differ"
        else:
            cells, totals = _scaled(cells, factors), totals * factors
            done = f"the depth differs by {batches.column!r} within {listing(names)}; evened it out"
        note(f"{cells.name}: {done}", "batches_apart", column=batches.column)
    return cells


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


def _depth_factors(cells: Cells, divided: pd.Categorical, totals: Floats) -> Floats | None:
    """Per cell, what brings its batch to its sample's depth; None if no type's size needs it."""
    if not _depend_on(divided, cells, totals):
        return None
    try:
        before, after = (_fit(cells.cell_types, own, totals) for own in (cells.samples, divided))
    except InputError:  # batches that share no type cannot be compared
        return None
    moments, clts = after
    ratios = (type_sizes(*after) / type_sizes(*before))[
        moments.by_type(moments.cells) >= _AMPLE_CELLS
    ]
    if not len(ratios) or ratios.max() <= _SIZE_TOLERANCE * ratios.min():
        return None
    scale = np.append(clts.fits["scale"].reindex(divided.categories, fill_value=1), 1)[
        divided.codes
    ]
    samples = cells.samples.codes.astype(int) + 1
    own, scaled = np.bincount(samples, totals), np.bincount(samples, totals * scale)
    return scale * np.divide(own, scaled, out=np.ones(len(own)), where=scaled > 0)[samples]


def _depend_on(divided: pd.Categorical, cells: Cells, totals: Floats) -> bool:
    """Whether batches explain log totals within sample and type, by an analysis of variance."""
    filled = totals > 0
    logs = pd.Series(np.log(totals[filled]))
    groups = logs.groupby([cells.samples.codes[filled], cells.cell_types.codes[filled]])
    residuals = logs - groups.transform("mean")
    batches = residuals.groupby(divided.codes[filled])
    freedom = batches.ngroups - len(np.unique(cells.samples.codes[filled]))
    variance = (residuals**2).sum() / max(len(logs) - groups.ngroups, 1)
    explained = (batches.sum() ** 2 / batches.size()).sum()
    return bool(explained > variance * (freedom + _LEAST_ERRORS * np.sqrt(2 * freedom)))


def _fit(types: pd.Categorical, samples: pd.Categorical, totals: Floats) -> tuple[Moments, Clts]:
    """CLTS, which needs only the totals."""
    cells = pd.DataFrame({"sample": samples, "cell_type": types, "sum": totals})[totals > 0]
    groups = cells.groupby(["sample", "cell_type"], observed=True)["sum"].agg(["sum", "size"])
    sums = groups[["sum"]].to_numpy()
    labels = groups.index.to_frame(index=False).astype(str).assign(cells=groups["size"].to_numpy())
    moments = Moments(labels, pd.DataFrame(index=["total"]), sums, sums)
    return moments, fit_clts(moments, CltsSettings(), None)


def differ_in_depth(cells: Integers, totals: Floats) -> bool:
    """Whether two parts of a sample differ beyond chance. The inputs are types by parts."""
    if not len(cells):
        return False
    weights = cells.prod(axis=1) / cells.sum(axis=1)
    gap = abs(np.average(np.diff(np.log(totals / cells))[:, 0], weights=weights))
    return bool(
        gap > max(np.log(_DEPTH_TOLERANCE), _LEAST_ERRORS * _CELL_SPREAD / np.sqrt(weights.sum()))
    )
