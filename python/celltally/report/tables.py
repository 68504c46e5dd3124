"""The rows of the report's tables of fractions."""

from typing import Any

import numpy as np
import pandas as pd

from celltally.genes.catalog import as_symbols
from celltally.plotting.parts.sources import share_intervals, shares, type_colors
from celltally.results.result import Result


def type_rows(result: Result) -> list[dict[str, Any]]:
    """Each type's range over the samples, and what the reference holds of it."""
    table, _ = shares(result)
    colors = type_colors(table.columns, result.run, None)
    known = result.run["inputs"]["reference"]["cell_types"]
    genes = result.tables.get("driving_genes", pd.DataFrame(columns=["cell_type", "gene"]))
    leading = genes.groupby("cell_type")["gene"].agg(lambda names: ", ".join(as_symbols(names[:6])))
    return [
        {"name": name, "color": colors[name], "genes": leading.get(name, "")}
        | {"mean": column.mean(), "lowest": column.min(), "highest": column.max()}
        | known[name]
        for name, column in table.items()
    ]


def sample_rows(result: Result, samples: pd.Index) -> list[tuple[str, str, list[Any]]]:
    """The first samples, with the shares of the reference's types."""
    table, bounds = shares(result)[0].loc[samples], np.full((2, 1, 1), np.nan)
    if (intervals := share_intervals(result)) is not None:
        bounds = intervals[["lower", "upper"]].head(table.size).to_numpy()
        bounds = bounds.T.reshape(2, *table.shape)
    return rows_with_bounds(result, table, *bounds)


def rows_with_bounds(
    result: Result, table: pd.DataFrame, lower: Any, upper: Any
) -> list[tuple[str, str, list[Any]]]:
    """Each sample's name and status, and for each column a share with its bounds."""
    values = np.dstack(np.broadcast_arrays(table.to_numpy(), lower, upper)).tolist()
    return list(zip(table.index, result.samples["status"][table.index], values, strict=True))


def sum_rows(result: Result, samples: pd.Index) -> list[dict[str, Any]]:
    sums = result.tables.get("sums")
    return [] if sums is None else sums[sums["sample"].isin(samples)].to_dict("records")
