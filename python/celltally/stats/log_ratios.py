"""The compositional test: each type against a baseline of types that did not change.

When one type grows, the shares of all the others fall, but their ratios to each other stay.
"""

from collections.abc import Callable, Collection

import numpy as np
import pandas as pd

from celltally._utils.arrays import Floats
from celltally._utils.errors import InputError

from .regression import Estimates

# Added to both sides of a ratio, as a share of the baseline: about the least that deconvolution
# tells from zero. A share of the whole would let a growing type change the others' ratios.
_OFFSET = 0.005
_LEVEL = 0.05  # the chance that any type leaves the baseline when none changed


def log_ratio(shares: pd.DataFrame, types: Collection[str], baseline: Collection[str]) -> Floats:
    """log2 of the types' sum over that of the baseline's other types, or else of all the others."""
    values, above, below = (
        shares.to_numpy(),
        shares.columns.isin(types),
        shares.columns.isin(baseline),
    )
    if not values[:, above].any() or not values[:, ~above].any():
        return np.zeros(len(shares))
    if not (below & ~above).any():
        below = np.ones_like(below)
    offset = _OFFSET * np.maximum(values @ below, _OFFSET * values.sum(axis=1))
    return np.log2((values @ above + offset) / (values @ (below & ~above) + offset))


def unchanged_types(
    shares: pd.DataFrame, fit: Callable[[Floats], Estimates], tested: list[int]
) -> list[str]:
    """The types that remain when those that plainly changed are taken out, one at a time.

    More than half always remain: the test assumes that most types did not change.
    """
    baseline = list(shares.columns[shares.any()])
    if len(baseline) < 2:
        raise InputError("a `compositional` test needs two or more types that are present")
    for _ in range((len(baseline) - 1) // 2):
        fits = [fit(log_ratio(shares, [name], baseline)) for name in baseline]
        effects, errors, p_values = np.array(
            [(f.effects[tested], f.errors[tested], f.p_values[tested]) for f in fits]
        ).transpose(1, 0, 2)
        if not (is_significant := p_values < _LEVEL / p_values.size).any():
            break
        # A large type that changes makes the others significant too, but they move together.
        with np.errstate(divide="ignore", invalid="ignore"):
            distance = np.abs(effects - np.median(effects, axis=0)) / errors
        del baseline[np.where(is_significant, np.nan_to_num(distance), -1).max(axis=1).argmax()]
    return baseline
