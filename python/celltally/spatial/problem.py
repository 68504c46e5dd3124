"""Spots matched to a reference: what the model is handed."""

from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from celltally import _core
from celltally._utils.arrays import Floats, Integers
from celltally._utils.threads import workers
from celltally.data.spots import Spots
from celltally.deconvolution.preparation import allowed_genes, shared_genes
from celltally.genes.matching import check_overlap, match_genes
from celltally.io.spots.reader import read_spots
from celltally.io.tables.side_tables import read_orthologs
from celltally.reference.reference import Reference
from celltally.reference.weak_types import warn_of_weak_types


@dataclass(frozen=True)
class SpotProblem:
    """The spots of all sources are numbered through. Their counts are never copied whole."""

    reference: Reference
    sources: list[Spots]
    positions: list[Integers]  # per source and column: its gene in the reference, or -1
    genes: Integers  # ascending: the reference's genes that all sources have and the user allows

    @cached_property
    def totals(self) -> Floats:
        return np.concatenate([source.totals for source in self.sources])

    @cached_property
    def barcodes(self) -> pd.Index:
        return self.sources[0].barcodes.append([source.barcodes for source in self.sources[1:]])

    @cached_property
    def sections(self) -> pd.Categorical:
        return pd.api.types.union_categoricals([source.sections for source in self.sources])

    @cached_property
    def coordinates(self) -> Floats:
        """Spots by x, y and z, which is zero for a flat section. NaN where unknown."""
        table = np.zeros((len(self.totals), 3))
        for source, part in zip(self.sources, np.split(table, self._firsts[1:]), strict=True):
            given = source.coordinates
            part[:, : 2 if given is None else given.shape[1]] = np.nan if given is None else given
        return table

    @cached_property
    def _firsts(self) -> Integers:
        return np.cumsum([0, *(len(source.totals) for source in self.sources[:-1])])

    @cached_property
    def _columns(self) -> list[Any]:
        """Per source and column: its place among `genes`, or the place after the last."""
        place = np.full(len(self.reference.genes) + 1, len(self.genes), np.int32)
        place[self.genes] = np.arange(len(self.genes))
        return [place[positions] for positions in self.positions]

    def counts(self, spots: Integers) -> Any:
        """Ascending `spots` by `genes`, as CSR with repeats. A last column has the other genes."""
        parts, by_source = [], np.split(spots, np.searchsorted(spots, self._firsts[1:]))
        for number, own in enumerate(by_source):
            if len(own):
                rows = self.sources[number].counts(own - self._firsts[number])
                values, columns = rows.data.astype(np.float32), self._columns[number][rows.indices]
                shape = len(own), len(self.genes) + 1
                parts.append(sparse.csr_array((values, columns, rows.indptr), shape))
        return parts[0] if len(parts) == 1 else sparse.vstack(parts, "csr")


def prepare(
    spots: Any,
    reference: Reference,
    *,
    section: str | None = None,
    spot_layer: str | None = None,
    orthologs: Any = None,
    genes: Any = None,
    exclude_genes: Any = None,
) -> SpotProblem:
    """Read the spots and match their genes. The options are those of `deconvolve_spots`."""
    sources = read_spots(spots, section=section, layer=spot_layer)
    known, pairs, positions = reference.moments.genes, read_orthologs(orthologs), []
    for source in sources:
        positions.append(match_genes(source.genes, known, orthologs=pairs, across_species=True))
        check_overlap(positions[-1], source.genes, known, what="the spatial data")
        positions[-1][~source.measured] = -1
    allowed = allowed_genes(reference, genes, exclude_genes, verbatim=False)
    shared = shared_genes(reference, reduce(np.intersect1d, positions), allowed)
    warn_of_weak_types(reference.moments, reference.pooled)
    return SpotProblem(reference, sources, positions, shared)


def gene_totals(counts: Any) -> Floats:
    """Of `SpotProblem.counts`, for the problem's genes."""
    return (np.ones(counts.shape[0], np.float32) @ counts)[:-1].astype(float)


def tiled(counts: Any, chosen: Integers) -> _core.SpotTiles:
    """The `chosen` columns of `SpotProblem.counts`, as the engine takes them."""
    gene_of_column = np.full(counts.shape[1], -1)
    gene_of_column[chosen] = np.arange(len(chosen))
    return _core.SpotTiles(
        counts.indptr, counts.indices, counts.data, gene_of_column, len(chosen), workers()
    )
