"""The count, sum and sum of squares of each gene in each group: all that the methods need."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from natsort import natsorted

from celltally import _core
from celltally._utils.arrays import Flags, Floats, Integers

from .cells import Kind


def sorted_names(names: pd.Series, label: str) -> pd.Index:
    """The distinct names in an order that does not depend on the order of the cells."""
    return pd.Index(natsorted(sorted(names.unique())), name=label, dtype=str)


@dataclass(frozen=True)
class Moments:
    """One row per occupied (sample, cell type), one column per distinct gene."""

    # Columns sample, cell_type (text) and cells; and total, where the genes are only some of
    # those counted and the group's counts over all of them are known.
    groups: pd.DataFrame
    genes: pd.DataFrame  # unique names in the index; other identifiers as text columns
    sums: Floats  # these three are C-contiguous
    squares: Floats
    measured: Flags | None = None  # False where a group's study lacks the gene; None if none does
    kind: Kind = "counts"
    unit: str | None = None  # "umi" or "reads", where the source settles it
    species: str | None = None  # these three as the source states them
    assay: str | None = None
    suspension: str | None = None
    variable_genes_only: bool = False

    @cached_property
    def samples(self) -> pd.Index:
        return sorted_names(self.groups["sample"], "sample")

    @cached_property
    def cell_types(self) -> pd.Index:
        return sorted_names(self.groups["cell_type"], "cell_type")

    @cached_property
    def sample_codes(self) -> Integers:
        return self.samples.get_indexer(self.groups["sample"])

    @cached_property
    def type_codes(self) -> Integers:
        return self.cell_types.get_indexer(self.groups["cell_type"])

    @cached_property
    def cells(self) -> Floats:
        return self.groups["cells"].to_numpy(float)

    @cached_property
    def common_genes(self) -> Flags:
        """The genes that every group measured."""
        if self.measured is None:
            return np.ones(len(self.genes), bool)
        return np.logical_and.reduce(self.measured)

    @cached_property
    def totals(self) -> Floats:
        """Each group's counts over the common genes, so that studies compare."""
        if "total" in self.groups:
            return self.groups["total"].to_numpy(float)
        return self.sums.sum(axis=1, where=True if self.measured is None else self.common_genes)

    def by_sample_and_type(self, values: Floats) -> pd.DataFrame:
        """One value per group, laid out as samples by types, with NaN where there is no group."""
        table = np.full((len(self.samples), len(self.cell_types)), np.nan)
        table[self.sample_codes, self.type_codes] = values
        return pd.DataFrame(table, self.samples, self.cell_types)

    def by_type(self, values: Floats) -> Floats:
        """One value per group, summed within each type."""
        return np.bincount(self.type_codes, values).astype(float)

    def take(self, kept: Flags) -> Moments:
        """Only some of the groups."""
        if kept.all():
            return self
        return replace(
            self,
            groups=self.groups[kept].reset_index(drop=True),
            sums=self.sums[kept],
            squares=self.squares[kept],
            measured=None if self.measured is None else self.measured[kept],
        )

    def relabel(self, new_types: dict[str, str], dropped: Collection[str] = ()) -> Moments:
        """Drop and rename types, pooling a sample's groups that come to share a name."""
        kept = ~self.groups["cell_type"].isin(dropped).to_numpy()
        if not new_types:
            return self.take(kept)
        renamed = [new_types.get(name, name) for name in self.groups["cell_type"]]
        merged = self.groups.assign(cell_type=renamed)[kept].groupby(
            ["sample", "cell_type"], sort=False
        )
        rows = merged.ngroup().to_numpy()
        sums, squares = np.zeros((2, merged.ngroups, len(self.genes)))
        measured = None if self.measured is None else np.ones(sums.shape, bool)
        for old, new in zip(np.flatnonzero(kept), rows, strict=True):
            sums[new] += self.sums[old]
            squares[new] += self.squares[old]
            if measured is not None and self.measured is not None:
                measured[new] &= self.measured[old]
        groups = merged.sum().reset_index()
        return replace(self, groups=groups, sums=sums, squares=squares, measured=measured)

    def to_engine(self) -> _core.Moments:
        """The same moments, uncopied, as the C++ engine takes them."""
        return _core.Moments(
            np.ascontiguousarray(self.sums, float),
            np.ascontiguousarray(self.squares, float),
            None if self.measured is None else np.ascontiguousarray(self.measured, bool),
            self.cells,
            self.totals,
            self.sample_codes,
            self.type_codes,
            len(self.samples),
            len(self.cell_types),
        )
