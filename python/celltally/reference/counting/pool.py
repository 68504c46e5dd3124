"""Single cells, once they have been counted and checked. An analysis may go back to them."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from celltally._utils.arrays import Floats, Integers
from celltally._utils.decisions import recording
from celltally._utils.errors import InputError
from celltally._utils.options import as_names
from celltally._utils.progress import progress
from celltally.data.cells import Block, Cells
from celltally.data.moments import Moments

from .accumulation import MakeTally, accumulate, tally_here
from .depth import at_original_depth, over_all_genes, with_batches_apart
from .protocols import of_one_protocol


@dataclass(frozen=True)
class Pool:
    """The cells with their moments. A group is a row of the moments: one type in one sample."""

    cells: Cells
    moments: Moments
    totals: Floats  # per cell
    group_of_cell: Integers  # -1 for a cell without a label or without counts

    @classmethod
    def count(
        cls, cells: Cells, make_tally: MakeTally = tally_here, *, allow_empty: bool = False
    ) -> Pool:
        """Sum the cells. Where the sums show a fault that can be mended, mend it and sum again."""
        moments, totals, groups = accumulate(cells, make_tally)
        if moments.groups.empty:
            if allow_empty:
                return cls(cells, moments, totals, groups)
            raise InputError(f"{cells.name} has no cell with both a label and counts")
        for mend in (of_one_protocol, at_original_depth, with_batches_apart):
            if (mended := mend(cells, moments, totals)) is not cells:
                del moments  # two sets of them may not fit in memory
                cells = mended
                with recording(silent=True):
                    as_stored = cells.depth_factors is None
                    moments, totals, groups = accumulate(
                        cells, make_tally if as_stored else tally_here
                    )
        if moments.measured is None and (whole := over_all_genes(cells, totals)) is not None:
            totals = whole
            by_group = np.bincount(groups + 1, totals)[1:]
            moments = replace(moments, groups=moments.groups.assign(total=by_group))
        about: dict[str, Any] = cells.describe(cells.cell_types)
        moments = replace(moments, variable_genes_only=cells.variable_genes_only, **about)
        return cls(cells, moments, totals, groups)

    def regrouped(self, moments: Moments, dropped: list[str], merged: Mapping[str, Any]) -> Pool:
        """The same cells under moments in which types were dropped and merged as given."""
        new_names = {old: str(new) for new, own in merged.items() for old in as_names(own)}
        before, keys = self.moments.groups, ["sample", "cell_type"]
        after = before.assign(cell_type=[new_names.get(name, name) for name in before["cell_type"]])
        rows = moments.groups.set_index(keys).index.get_indexer(after.set_index(keys).index)
        rows[before["cell_type"].isin(dropped)] = -1
        return replace(self, moments=moments, group_of_cell=np.append(rows, -1)[self.group_of_cell])

    @cached_property
    def members(self) -> list[Integers]:
        """The cells of each group."""
        order = np.argsort(self.group_of_cell, kind="stable")
        starts = np.searchsorted(self.group_of_cell[order], np.arange(len(self.moments.groups)))
        return np.split(order, starts)[1:]

    @cached_property
    def cell_counts(self) -> pd.DataFrame:
        """Samples by types."""
        return self.moments.by_sample_and_type(self.moments.cells).fillna(0).astype(int)

    def blocks(self, label: str) -> Iterator[Block]:
        """Another pass over the cells."""
        with progress(label, len(self.totals) * len(self.cells.genes)) as advance:
            for block in self.cells.blocks():
                yield block
                advance(block.counts.shape[0] * block.counts.shape[1])

    def by_distinct_gene(self, values: Any) -> Any:
        """Rows by the source's genes, with the columns of one name summed as in the moments."""
        names, distinct = self.cells.genes.index, self.moments.genes.index
        if len(names) == len(distinct):
            return values
        places = np.arange(len(names)), distinct.get_indexer(names)
        return values @ sparse.csr_array((np.ones(len(names)), places))
