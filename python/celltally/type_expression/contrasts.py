"""The comparisons that a sample sheet asks for, each with its samples and design."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from celltally._utils.arrays import Flags, Floats
from celltally._utils.errors import InputError, listing
from celltally.results.design import design_matrix

LEAST_SAMPLES = 9  # and one more for each term of the design
_SMALLEST_GROUP = 3
_EXTREME = 2  # standard deviations of a numeric trait; no sample has more influence than there


@dataclass(frozen=True)
class Contrast:
    level: str | None  # the group that is compared with the control; None for a number
    samples: Flags
    design: Floats  # the trait first
    baseline: float | None  # the trait's column in the control; None for a number
    step: float  # the sheet's units of the trait in one unit of its column

    @property
    def weights(self) -> Floats:
        """Less for samples with an extreme number. In a few, some gene is extreme too by chance."""
        if self.baseline is not None:
            return np.ones(len(self.design))
        trait = self.design[:, 0]
        weights: Floats = 1 / np.maximum(abs(trait) / (_EXTREME * trait.std()), 1) ** 2
        return weights


def check_enough_samples(samples: int, terms: int = 0) -> None:
    if samples < LEAST_SAMPLES + terms:
        raise InputError(
            f"{samples:,} samples are too few for expression within cell types, which needs "
            f"{LEAST_SAMPLES + terms}{' for this design' if terms else ''}: it is learned from how "
            "genes follow the fractions from sample to sample"
        )


def whole_design(variables: pd.DataFrame, batch: str | None) -> Floats:
    """The terms of all the samples, without the constant, each with a standard deviation of 1/2."""
    matrix = design_matrix(variables, batch=batch).matrix[:, :-1]
    check_enough_samples(*matrix.shape)
    scaled: Floats = matrix / (2 * matrix.std(axis=0))
    return scaled


def contrasts(variables: pd.DataFrame, batch: str | None) -> list[Contrast]:
    """A numeric trait in all samples, or each group and the control in their own samples."""
    trait = variables.iloc[:, 0]
    if trait.dtype.kind == "f":
        everyone, step = np.ones(len(trait), bool), 2 * trait.std(ddof=0)
        return [Contrast(None, everyone, whole_design(variables, batch), None, step)]
    sizes = trait.value_counts(sort=False)
    if len(small := sizes.index[sizes < _SMALLEST_GROUP]):
        raise InputError(
            f"{trait.name!r} has too few samples of {listing(small)}; a group needs "
            f"{_SMALLEST_GROUP} or more"
        )
    control, *levels = trait.cat.categories
    return [_two_groups(variables, batch, control, level) for level in levels]


def _two_groups(variables: pd.DataFrame, batch: str | None, control: str, level: str) -> Contrast:
    samples = variables.iloc[:, 0].isin([control, level]).to_numpy()
    own = variables[samples]
    own = own.loc[:, own.nunique() > 1].apply(
        lambda column: column if column.dtype.kind == "f" else column.cat.remove_unused_categories()
    )
    try:
        design = whole_design(own, batch if batch in own else None)
    except InputError as fault:
        if samples.all():
            raise
        raise InputError(f"in the groups {control!r} and {level!r}, {fault}") from None
    design[:, 0] /= np.ptp(design[:, 0])
    return Contrast(level, samples, design, design[:, 0].min(), 1.0)
