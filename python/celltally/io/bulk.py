"""Bulk expression from whatever the user has."""

from typing import Any

import pandas as pd

from ..bulk import Bulk
from .tables import numeric, read_table


def read_bulk(
    source: Any,
    *,
    transcript_map: Any = None,
    undo_log: Any = None,
    known_genes: pd.DataFrame | None = None,
) -> Bulk:
    """Read a table of genes by samples."""
    if isinstance(source, Bulk):
        return source
    if not isinstance(source, pd.DataFrame | pd.Series):
        source = numeric(read_table(source, what="the bulk"), what="the bulk")
    table = pd.DataFrame(source)
    genes = pd.DataFrame(index=table.index.astype(str))
    return Bulk("the bulk", table.to_numpy(float), genes, table.columns.astype(str))
