"""Comparisons of long lists of names."""

from typing import Any

import pandas as pd

from .arrays import Flags


def are_among(names: pd.Index, others: Any) -> Flags:
    """As `names.isin(others)`, which for Arrow's text is a slow Python loop over `others`."""
    return names.astype(object).isin(others)
