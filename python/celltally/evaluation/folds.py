"""Which cells validation holds out, and what it mixes from them."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from celltally._utils.decisions import note
from celltally._utils.errors import InputError
from celltally.data.cells import Cells

MIN_MIXED_CELLS = 5  # fewer would test a few cells' noise, not their type
HALVES = ("half 1", "half 2")
# Donors are held out together only where they are this small a share of the reference.
_HELD_SHARE = 0.05


@dataclass(frozen=True)
class Fold:
    """Donors that are held out together."""

    mixable: pd.DataFrame  # those donors by types: whether the type goes into their mixtures

    @property
    def donors(self) -> pd.Index:
        return self.mixable.index


def has_one_donor(cells: Cells) -> bool:
    """Whether all labelled cells come from one sample."""
    return len(cells.samples[cells.cell_types.codes >= 0].dropna().unique()) == 1


def in_halves(cells: Cells, random: np.random.Generator) -> Cells:
    """The cells of each type dealt at random into two samples."""
    labelled = np.flatnonzero((cells.cell_types.codes >= 0) & (cells.samples.codes >= 0))
    shuffled = random.permutation(labelled)
    by_type = shuffled[np.argsort(cells.cell_types.codes[shuffled], kind="stable")]
    codes = np.full(len(cells.samples), -1, np.int8)
    codes[by_type] = np.arange(len(by_type)) % 2
    return replace(cells, samples=pd.Categorical.from_codes(codes, HALVES), batches=())


def plan_folds(
    cell_counts: pd.DataFrame, max_donors: int, random: np.random.Generator
) -> list[Fold]:
    """Folds from the numbers of cells, donors by types. Each mixes only what the rest know."""
    candidates = _usable((cell_counts >= MIN_MIXED_CELLS) & (cell_counts < cell_counts.sum()))
    chosen = _spread_over_types(candidates, max_donors, random)
    n_folds = int(np.clip(np.ceil(len(chosen) / (_HELD_SHARE * len(cell_counts))), 2, None))
    folds = []
    for first in range(min(n_folds, len(chosen))):
        donors = chosen[first::n_folds]
        mixable = _usable(candidates.loc[donors] & cell_counts.drop(index=donors).any())
        if len(mixable):
            folds.append(Fold(mixable))
    if not folds:
        raise InputError(
            f"no donor has {MIN_MIXED_CELLS} or more cells of two types that others have too, so "
            "there is nothing to mix; without `sample`, the cells are split in halves instead"
        )
    if (held := sum(len(fold.donors) for fold in folds)) < len(cell_counts):
        reason = "`max_donors`" if len(candidates) > max_donors else "the rest have too few cells"
        note(f"held out {held} of the {len(cell_counts):,} donors ({reason})")
    return folds


def _usable(mixable: pd.DataFrame) -> pd.DataFrame:
    return mixable[mixable.sum(axis=1) >= 2]


def _spread_over_types(mixable: pd.DataFrame, most: int, random: np.random.Generator) -> pd.Index:
    """At most `most` donors, each next one holding the types that are least covered so far."""
    if len(mixable) <= most:
        return mixable.index
    rest = mixable.iloc[random.permutation(len(mixable))]
    covered, chosen = np.zeros(mixable.shape[1]), []
    for _ in range(most):
        donor = rest.index[np.argmax(rest.to_numpy() @ (1.0 + covered) ** -8)]
        covered += rest.loc[donor].to_numpy()
        chosen.append(donor)
        rest = rest.drop(index=donor)
    return pd.Index(chosen)
