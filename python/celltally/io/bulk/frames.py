"""Bulk expression from a DataFrame or an AnnData, and the steps that files share with them."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from celltally._utils.decisions import note
from celltally._utils.errors import InputError, listing
from celltally._utils.limits import check_memory
from celltally.data.bulk import Bulk
from celltally.io.tables.annotation import (
    describes_genes,
    length_column,
    refuse_statistics,
    without_row_numbers,
)
from celltally.io.tables.numbers import holds_numbers
from celltally.io.tables.side_tables import as_text, numeric

from . import formats
from .long_tables import widened


def from_frame(frame: pd.DataFrame, name: str) -> Bulk:
    """A table of floats is not copied."""
    columns = as_text(frame.columns.get_level_values(0)).fillna("")
    is_sample = ~np.array(describes_genes(list(columns)), bool)
    is_text = np.array([dtype.kind not in "fiu" for dtype in frame.dtypes], bool)
    for position in np.flatnonzero(is_text & is_sample):
        is_sample[position] = holds_numbers(map(str, frame.iloc[:, position]))
    if not is_sample.any():
        refuse_statistics(list(columns), name)
    if not is_sample.any() or not len(frame):
        raise InputError(
            f"{name} holds no numbers; it should have genes in rows, samples in columns"
        )
    samples = frame if is_sample.all() else frame.iloc[:, is_sample]
    if (is_text & is_sample).any():
        samples = numeric(samples, what=name)
    about = frame.iloc[:, ~is_sample].set_axis(columns[~is_sample], axis=1)
    genes = without_row_numbers(_gene_table(about))
    table = annotated_bulk(name, _as_floats(samples), genes, list(columns[is_sample]))
    table, reshaped = widened(table)
    table, remarks = without_summary_rows(table)
    for remark in reshaped + remarks:
        note(remark)
    if len(aside := table.genes.columns.intersection(about.columns)):
        note(f"took {listing(aside)} as annotation, not as samples")
    if known := formats.find_format(list(table.samples)):
        raise InputError(
            f"{name} has {known.name}'s columns for one sample; pass the file itself, or one column"
        )
    return table


def from_anndata(data: Any, name: str) -> Bulk:
    """Observations are samples."""
    values = data.X
    if values is None:
        raise InputError(f"{name} has no X; put the expression there")
    check_memory(8.0 * data.n_obs * data.n_vars, f"reading {name}", "split it by samples")
    values = values.to_memory() if hasattr(values, "to_memory") else values
    values = values.toarray() if hasattr(values, "toarray") else np.asarray(values)
    genes = without_row_numbers(_gene_table(data.var))
    return annotated_bulk(name, _as_floats(pd.DataFrame(values.T)), genes, list(data.obs_names))


def annotated_bulk(name: str, values: Any, about: pd.DataFrame, samples: list[str]) -> Bulk:
    """A Bulk with the lengths that its annotation gives."""
    lengths = None
    if (position := length_column(about.columns)) is not None:
        lengths = numeric(about.iloc[:, [position]], what=name).to_numpy()[:, 0]
        lengths = np.where(np.isfinite(lengths) & (lengths > 0), lengths, np.nan)
    return Bulk(name, values, about, pd.Index(samples, dtype=object), lengths)


def without_summary_rows(table: Bulk) -> tuple[Bulk, list[str]]:
    """The table without a counter's tallies or a closing total, and a remark if it had any."""
    names = table.genes.index
    is_summary = names.isin([name for rows in formats.SUMMARY_ROWS.values() for name in rows])
    unit = "reads" if is_summary.any() else table.unit
    if formats.TOTAL.fullmatch(names[-1]):  # unless it is a sample of that name
        is_summary[-1] = np.nansum(table.values[-1]) >= 0.99 * np.nansum(table.values[:-1])
    kept = np.flatnonzero(~is_summary)
    if not len(kept):
        raise InputError(f"{table.name} has no genes")
    if len(kept) == len(names):
        return table, []
    # They stand at either end, so a slice usually spares the values a copy.
    rows = slice(kept[0], kept[-1] + 1) if kept[-1] - kept[0] + 1 == len(kept) else kept
    table = replace(table.take_rows(rows), unit=unit)
    return table, [f"dropped the summary rows {listing(names[is_summary], 2)}"]


def without_summary_columns(table: Bulk) -> Bulk:
    """Closing columns that hold the others' total or mean. A sample of total RNA stays."""
    n_samples = len(table.samples)
    while n_samples > 2 and formats.SUMMARY_COLUMN.fullmatch(table.samples[n_samples - 1]):
        n_samples -= 1
    if n_samples == len(table.samples):
        return table
    totals = np.nansum(table.values[:, :n_samples], axis=1)
    for column in np.nan_to_num(table.values[:, n_samples:]).T:
        if min(np.abs(column * n - totals).sum() for n in (1, n_samples)) > 1e-3 * totals.sum():
            return table
    note(f"took {listing(table.samples[n_samples:])} as a summary of the samples")
    return replace(table, values=table.values[:, :n_samples], samples=table.samples[:n_samples])


def transposed(table: Bulk) -> Bulk:
    """The table whose rows turned out to be the samples."""
    genes = pd.DataFrame(index=table.samples)
    return replace(
        table, values=table.values.T, genes=genes, samples=table.genes.index, lengths=None
    )


def _gene_table(about: pd.DataFrame) -> pd.DataFrame:
    """The index's first level gives the names; further levels and the columns become text."""
    names, *levels = (as_text(about.index.get_level_values(n)) for n in range(about.index.nlevels))
    columns = [*levels, *(as_text(column) for _, column in about.items())]
    cells = np.array(columns, object).reshape(len(columns), len(names)).T
    return pd.DataFrame(cells, names.fillna(""), [str(column.name) for column in columns], object)


def _as_floats(frame: pd.DataFrame) -> Any:
    dtypes = set(frame.dtypes)
    if dtypes == {np.dtype(np.float32)} or dtypes == {np.dtype(float)}:
        return frame.to_numpy()
    if all(isinstance(dtype, np.dtype) for dtype in dtypes):
        return frame.to_numpy(float)
    return frame.to_numpy(float, na_value=np.nan)
