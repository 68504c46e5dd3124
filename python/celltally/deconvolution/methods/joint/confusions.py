"""The types that the fit can mistake for each other."""

import numpy as np
import pandas as pd

from celltally._utils.decisions import warn
from celltally._utils.errors import listing
from celltally.reference.reference import Reference

from .panel import Panel

_INSEPARABLE = -0.95


def find_confusions(reference: Reference, panel: Panel) -> pd.DataFrame:
    """Per type, the one whose error most opposes its own in an even mixture."""
    slopes = panel.mean / panel.mean.mean(axis=1, keepdims=True)
    information = (slopes.T * panel.weight) @ slopes
    covariance = np.linalg.inv(information + 1e-9 * np.diag(np.diag(information)))
    spread = np.sqrt(np.diag(covariance))
    correlation = covariance / np.outer(spread, spread)
    types, lowest = reference.cell_types, correlation.min(axis=1)
    if len(twins := types[lowest < _INSEPARABLE]) and len(types) > 2:
        warn(
            f"the genes barely tell {listing(twins)} from their nearest types, so trust only their "
            "sums; see `auto_merge`, `merge_types` and `sums`"
        )
    partners = types[correlation.argmin(axis=1)]
    return pd.DataFrame({"cell_type": types, "confused_with": partners, "correlation": lowest})
