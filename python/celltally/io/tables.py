"""Small side tables: sample sheets, labels, cell sizes and the like."""

import os
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from ..errors import InputError


def read_table(source: Any, *, what: str) -> pd.DataFrame:
    """A table of text, indexed by its first column. Empty cells are missing."""
    if isinstance(source, str | os.PathLike):
        try:
            cells = pd.read_csv(source, sep=None, engine="python", dtype=str, na_filter=False)
        except (OSError, ValueError) as error:
            raise InputError(f"cannot read {what} from {source}: {error}") from None
        is_short = not isinstance(cells.index, pd.RangeIndex)
        table = cells if is_short else cells.set_index(cells.columns[0])
    else:
        table = pd.DataFrame(pd.Series(source) if isinstance(source, Mapping) else source)
    text = table.astype(str).where(table.notna() & (table != ""), np.nan)
    return text.set_axis(table.index.astype(str)).set_axis(table.columns.astype(str), axis=1)


def numeric(table: pd.DataFrame, *, what: str) -> pd.DataFrame:
    """The table as floats."""
    try:
        return table.astype(float)
    except ValueError as error:
        raise InputError(f"{what}: {error}") from None
