"""Cell sizes that the user gives."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from celltally._utils.errors import InputError, listing
from celltally.data.moments import Moments
from celltally.io.tables.annotation import plain_name
from celltally.io.tables.side_tables import numeric, read_table


def read_cell_sizes(source: Any, cell_types: pd.Index) -> pd.Series:
    """A positive size for each of `cell_types`, from a mapping, a Series or a table."""
    table = read_table(source, what="the cell sizes")
    if _is_size(table.index.name):
        table = read_table(table.reset_index().iloc[:, ::-1], what="the cell sizes")
    if table.shape[1] > 1:
        table = table.loc[:, list(map(_is_size, table.columns))]
    table.index = table.index.str.replace("\N{NO-BREAK SPACE}", " ").where(
        ~table.index.isin(cell_types), table.index
    )
    if table.shape[1] != 1 or not table.index.is_unique:
        raise InputError("`cell_sizes` must have the columns type and size, and one row per type")
    sizes = numeric(table, what="the cell sizes").iloc[:, 0].reindex(cell_types)
    if (unusable := ~(np.isfinite(sizes) & (sizes > 0))).any():
        raise InputError(
            f"`cell_sizes` has no positive size for {listing(cell_types[unusable])}; "
            f"it lists {listing(table.index)}"
        )
    return sizes.rename("size")


def _is_size(column: Any) -> bool:
    return plain_name(str(column)) in ("size", "sizes", "cellsize", "cellsizes")


def pooled_sizes(
    sizes: pd.Series | None,
    moments: Moments,
    new_names: dict[str, str],
    dropped: Sequence[str] = (),
) -> Any:
    """Given sizes after types are renamed: a pooled type has the mean size of its cells."""
    if sizes is None:
        return None
    cells = pd.Series(moments.by_type(moments.cells), moments.cell_types).drop(list(dropped))
    pooled = [new_names.get(name, name) for name in cells.index]
    rna = cells * sizes[cells.index]
    return rna.groupby(np.array(pooled)).sum() / cells.groupby(np.array(pooled)).sum()
