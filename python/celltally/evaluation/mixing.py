"""Mixtures of single cells: which cells go into each, and their sum."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from celltally._utils.arrays import Floats, Integers
from celltally._utils.errors import InputError
from celltally._utils.limits import check_memory
from celltally.reference.counting.pool import Pool


def whole_number(option: str, value: Any, least: int = 1) -> int:
    """The user's `option` as an integer."""
    if not isinstance(value, int | float | np.integer) or not value >= least or value % 1:
        raise InputError(f"`{option}` must be a whole number of at least {least}, not {value!r}")
    return int(value)


def check_room(pool: Pool, n_mixtures: int, n_cells: int) -> None:
    """Refuse mixtures that would not fit in memory."""
    needed = n_mixtures * (32 * len(pool.cells.genes) + 64 * n_cells)
    check_memory(needed, f"{n_mixtures:,} mixtures", "lower `n_mixtures` or `n_cells`")


def random_shares(random: np.random.Generator, allowed: Any) -> Floats:
    """For each row, shares of its allowed types, with every composition equally likely."""
    amounts = random.exponential(size=allowed.shape) * allowed
    return amounts / amounts.sum(axis=1, keepdims=True)


def _whole_cells(shares: Floats, n_cells: int) -> Integers:
    """The numbers of cells nearest to the shares that add up to `n_cells`."""
    numbers, remainders = np.divmod(shares * n_cells, 1)
    ranks = np.argsort(np.argsort(-remainders, axis=1, kind="stable"), axis=1)
    return (numbers + (ranks < n_cells - numbers.sum(axis=1, keepdims=True))).astype(np.int64)


@dataclass(frozen=True)
class Mixtures:
    """How often each cell of a pool goes into each mixture."""

    pool: Pool
    copies: sparse.csc_array  # mixtures by cells

    @classmethod
    def drawn(
        cls, pool: Pool, donors: Any, shares: Floats, n_cells: int, random: np.random.Generator
    ) -> Mixtures:
        """Each mixture takes `n_cells` from its donor, with replacement, at its row of shares."""
        moments, numbers = pool.moments, _whole_cells(shares, n_cells)
        donor_codes = moments.samples.get_indexer(donors)
        rows, columns = [], []
        for group in np.flatnonzero(np.isin(moments.sample_codes, donor_codes)):
            own = np.flatnonzero(donor_codes == moments.sample_codes[group])
            rows.append(np.repeat(own, numbers[own, moments.type_codes[group]]))
            columns.append(random.choice(pool.members[group], len(rows[-1])))
        return cls._listed(pool, len(shares), rows, columns)

    @classmethod
    def whole(cls, pool: Pool, groups_of_mixture: Iterable[Iterable[int]]) -> Mixtures:
        """Each mixture takes every cell of its groups once."""
        columns = [np.concatenate([pool.members[g] for g in own]) for own in groups_of_mixture]
        rows = [np.full(len(cells), row) for row, cells in enumerate(columns)]
        return cls._listed(pool, len(columns), rows, columns)

    @classmethod
    def _listed(cls, pool: Pool, count: int, rows: list[Any], columns: list[Any]) -> Mixtures:
        places = np.concatenate(rows, dtype=np.int32), np.concatenate(columns, dtype=np.int32)
        shape = count, len(pool.totals)
        return cls(pool, sparse.csc_array((np.ones(len(places[0])), places), shape))

    def by_type(self, per_cell: Any = 1.0) -> pd.DataFrame:
        """Mixtures by types: the cells in each, or the sum of a value that each cell has."""
        moments, groups = self.pool.moments, self.pool.group_of_cell
        values = np.where(groups >= 0, per_cell, 0)
        places = np.arange(len(groups)), moments.type_codes[groups]
        of_type = sparse.csr_array((values, places), (len(groups), len(moments.cell_types)))
        return pd.DataFrame((self.copies @ of_type).toarray(), columns=moments.cell_types)

    def expression(self, scale: Floats | None = None) -> Floats:
        """Mixtures by genes, in one pass. `scale` multiplies the cells of each group."""
        pool, weights = self.pool, self.copies
        if scale is not None:
            weights = sparse.csc_array(weights * scale[pool.group_of_cell])
        sums = np.zeros((weights.shape[0], len(pool.cells.genes)))
        for block in pool.blocks("mixing cells"):
            cells, genes = block.counts.shape
            part = weights[:, block.first_cell : block.first_cell + cells].tocsr() @ block.counts
            columns = slice(block.first_gene, block.first_gene + genes)
            sums[:, columns] += part.toarray() if sparse.issparse(part) else part
        return pool.by_distinct_gene(sums)
