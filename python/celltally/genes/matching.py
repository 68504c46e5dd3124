"""Finding one table's genes in another."""

from typing import Any

import pandas as pd

from ..arrays import Integers
from ..errors import InputError, listing


def match_genes(
    query: pd.DataFrame, target: pd.DataFrame, *, verbatim: bool = False, orthologs: Any = None
) -> Integers:
    """For each row of `query`, its position in `target`, or -1."""
    return target.index.get_indexer(query.index)


def check_overlap(positions: Integers, query: pd.DataFrame, target: pd.DataFrame) -> None:
    """Refuse inputs that share few genes."""
    if not (positions >= 0).any():
        raise InputError(f"no shared genes: {listing(query.index)} and {listing(target.index)}")
