"""Tells genes that a Seurat layer did not measure from genes that it dropped as too rare.

Seurat filters each library by `min.cells` before libraries are merged, and what it drops is as
good as zero. A layer from a study with another gene list lacks genes that its cells do express.
"""

from dataclasses import replace

import numpy as np

from celltally._utils.arrays import Flags, Floats, Integers
from celltally._utils.decisions import note
from celltally._utils.errors import listing
from celltally._utils.names import are_among
from celltally.data.cells import GeneSet
from celltally.data.moments import Moments

from .protocols import check_one_protocol

_TOO_MANY_TO_DROP = 50  # counts; the usual filters drop genes seen in under 3 to 10 cells
# Of all genes, or of a layer's counts. A few, such as those on Y, are absent from some donors.
_MOST_SURPRISES = 0.01


def with_unmeasured_genes(
    moments: Moments, gene_sets: tuple[GeneSet, ...], group_of_cell: Integers, totals: Floats
) -> Moments:
    """The moments, marked where a layer's study did not measure a gene. `totals` are per cell."""
    lacking = np.array([~are_among(moments.genes.index, layer.genes) for layer in gene_sets])
    if not lacking.any():
        return moments
    # Layers by groups: the counts that each layer gave to each group.
    given = np.array(
        [
            np.bincount(group_of_cell[one.cells] + 1, totals[one.cells], len(moments.groups) + 1)
            for one in gene_sets
        ]
    ).astype(float)[:, 1:]
    if gene_sets[0].study is not None:
        of_group = np.array([one.study for one in gene_sets], object)[given.argmax(axis=0)]
        check_one_protocol({study: moments.take(of_group == study) for study in set(of_group)})
        return replace(moments, measured=given.T @ lacking == 0)
    expected = _expected_counts(moments, given, lacking)
    surprises = lacking & (expected > _TOO_MANY_TO_DROP)
    lost = expected.sum(axis=1, where=surprises) / np.maximum(given.sum(axis=1), 1)
    foreign = np.maximum(surprises.mean(axis=1), lost) > _MOST_SURPRISES
    for chosen, verdict in (
        (lacking.any(axis=1) & ~foreign, "rare genes, which count as zero there"),
        (foreign, "well-expressed genes, which count as not measured there"),
    ):
        if chosen.any():
            names = listing((gene_sets[place].name for place in np.flatnonzero(chosen)), 4)
            most = lacking[chosen].sum(axis=1).max()
            note(f"the layers {names} lack up to {most:,} {verdict}")
    if not foreign.any():
        return moments
    return replace(moments, measured=given[foreign].T @ lacking[foreign] == 0)


def _expected_counts(moments: Moments, given: Floats, lacking: Flags) -> Floats:
    """Layers by genes: what the same cell types show in the layers that have the gene."""
    of_type = np.eye(len(moments.cell_types))[moments.type_codes]
    by_type = given @ of_type
    seen = by_type.T @ (1.0 - lacking)
    return by_type @ (of_type.T @ moments.sums / np.maximum(seen, 1))
