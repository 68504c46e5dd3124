"""What the reference says of each type."""

from dataclasses import dataclass, replace

import numpy as np

from celltally import _core
from celltally._utils.arrays import Floats, Integers
from celltally._utils.threads import workers
from celltally.data.moments import Moments

_SORTED_MOLECULES = 1e8  # a sorted profile is deep enough to need no shrinkage
_FAMILY_SHRINKAGE = 0.25


@dataclass(frozen=True)
class Profiles:
    """Genes by types, as shares of a type's RNA."""

    mean: Floats  # with thinly counted values pulled toward the other types
    counted: Floats  # the mean as it was counted
    cell_variance: Floats
    donor_variance: Floats
    cells: Floats  # the number of equally weighted cells that the mean is worth
    molecules: Floats  # per type: behind its profile
    donors: Floats  # per type: the number of equally weighted donors that it is worth

    @property
    def sampling_variance(self) -> Floats:
        return self.cell_variance / self.cells

    def take(self, rows: Integers) -> "Profiles":
        """Only some of the genes."""
        by_gene = (self.mean, self.counted, self.cell_variance, self.donor_variance, self.cells)
        mean, counted, cell_variance, donor_variance, cells = (table[rows] for table in by_gene)
        return Profiles(
            mean, counted, cell_variance, donor_variance, cells, self.molecules, self.donors
        )

    def pooled(self, groups: Integers) -> "Profiles":
        """With the types of each group as one."""
        members = (groups[:, None] == np.unique(groups)).astype(float)
        molecules = self.molecules @ members
        blend = members * self.molecules[:, None] / molecules
        by_gene = (self.mean, self.counted, self.cell_variance, self.donor_variance)
        mean, counted, cell_variance, donor_variance = (table @ blend for table in by_gene)
        cells, donors = self.cells @ members, self.donors @ blend
        return Profiles(mean, counted, cell_variance, donor_variance, cells, molecules, donors)

    def less_shrunken(self, families: Integers) -> "Profiles":
        """With most of the shrinkage undone within families, whose members confirm each other."""
        _, family, sizes = np.unique(families, return_inverse=True, return_counts=True)
        pooled = self.pooled(families)
        factors = _FAMILY_SHRINKAGE + (1 - _FAMILY_SHRINKAGE) * pooled.counted / pooled.mean
        return replace(self, mean=self.mean * np.where(sizes > 1, factors, 1)[:, family])


def build_profiles(moments: Moments, genes: Integers) -> Profiles:
    raw = _core.build_profiles(moments.to_engine(), genes, _molecules_per_unit(moments), workers())
    mean = _core.shrunken_means(raw, workers())
    # A handful of cells can show less variance than counting alone must give.
    cell_variance = np.maximum(raw.cell_variance, mean / raw.depth)
    molecules = raw.cells.mean(axis=0) * raw.depth
    return Profiles(
        mean, raw.mean, cell_variance, raw.donor_variance, raw.cells, molecules, raw.donors
    )


def _molecules_per_unit(moments: Moments) -> float:
    if moments.kind == "counts":
        return 1.0
    if moments.kind == "profiles":
        return float(_SORTED_MOLECULES * moments.cells.sum() / moments.totals.sum())
    # A faint gene has one molecule in a cell or none, so this ratio is one molecule's value.
    sums, squares = moments.sums.sum(axis=0), moments.squares.sum(axis=0)
    return float(1 / np.quantile(squares[sums > 0] / sums[sums > 0], 0.1))
