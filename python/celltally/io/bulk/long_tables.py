"""Long tables, which have a row for each pair of gene and sample."""

from dataclasses import replace

import numpy as np
import pandas as pd

from celltally._utils.arrays import Integers
from celltally._utils.errors import InputError, listing
from celltally._utils.limits import check_memory
from celltally.data.bulk import Bulk
from celltally.genes.identifiers import are_row_numbers
from celltally.io.tables.workbooks import cell_text

from .measures import unit_of_measure

WIDEST = 12  # columns of numbers: a few measures, and perhaps the samples' covariates
_LEAST_FILLED = 0.1  # of the pairs, to have a row
_FEWEST_GENES = 3  # for each sample
_MOST_REPEATED = 0.05  # of the rows, to repeat a pair, as genes that share a symbol do


def widened(table: Bulk) -> tuple[Bulk, list[str]]:
    """The table with a column for each sample, and a remark if it was long."""
    index = table.genes.index
    if len(table.samples) > WIDEST or (index.is_unique and not are_row_numbers(index)):
        return table, []
    numbers = pd.DataFrame(table.values, columns=table.samples)
    about = pd.DataFrame({index.name or "": index})
    columns = pd.concat([about, table.genes.reset_index(drop=True), numbers], axis=1)
    codes = [_codes(column) for _, column in columns.items()]
    first_number = len(codes) - len(table.samples)
    repeating = [at for at in range(first_number) if 1.5 * _count(codes[at]) <= len(index)]
    if not repeating:
        return table, []
    gene = max(repeating, key=lambda at: _count(codes[at]))
    if not (keys := _sample_columns(codes, gene, first_number)):
        return table, []

    if not (is_named := columns.iloc[:, keys].notna().any(axis=1).to_numpy()).all():
        return widened(table.take_rows(np.flatnonzero(is_named)))  # without totals and remarks

    genes, samples = codes[gene], _pairs(*(codes[at] for at in keys))
    measures = [
        at - first_number
        for at in range(first_number, len(codes))
        if not _follows(codes[at], samples) and not _follows(codes[at], genes)
    ]
    labels = table.samples[measures]
    if len(measures) != 1 and not (measures and all(map(unit_of_measure, labels))):
        raise InputError(
            f"{table.name} is a long table, with a row for each gene and "
            f"{listing(columns.columns[keys])}; keep one column of values among "
            f"{listing(table.samples)}, or give a column for each sample"
        )
    rows = columns.iloc[_firsts(samples), keys].to_numpy(object)
    names = ["_".join(cell_text(cell).strip() for cell in row) for row in rows]
    if len(measures) > 1:
        names = [f"{name} {label}" for label in labels for name in names]
    check_memory(16.0 * _count(genes) * len(names), f"widening {table.name}", "split it by samples")
    values = np.hstack([_spread_out(table.values[:, at], genes, samples) for at in measures])
    others = [at for at in range(first_number) if at != gene and _follows(codes[at], genes)]
    firsts = _firsts(genes)
    gene_names = pd.Index(columns.iloc[firsts, gene].fillna(""), dtype=object)
    wide = replace(
        table,
        values=values,
        genes=columns.iloc[firsts, others].set_axis(gene_names).astype(object),
        samples=pd.Index(names, dtype=object),
        lengths=None if table.lengths is None else table.lengths[firsts],
    )
    return wide, [f"read a long table, with its samples in {listing(columns.columns[keys])}"]


def _sample_columns(codes: list[Integers], gene: int, first_number: int) -> list[int]:
    """The column, or else the columns of text together, that tell a gene's rows apart."""
    genes = codes[gene]

    def is_grid(samples: Integers) -> bool:
        return len(genes) >= max(_LEAST_FILLED * _count(genes), _FEWEST_GENES) * _count(samples)

    def tells_apart(samples: Integers) -> bool:
        distinct = _count(_pairs(genes, samples))
        return is_grid(samples) and distinct >= (1 - _MOST_REPEATED) * len(genes)

    varying = [at for at, own in enumerate(codes) if is_grid(own) and not _follows(own, genes)]
    text = [at for at in varying if at < first_number]
    # Samples may be numbered. Unlike a column of values, their numbers occur about equally often.
    numbered = [
        at for at in varying[len(text) :] if 2 * np.bincount(codes[at]).min() > _count(genes)
    ]
    for keys in [*([at] for at in text), text, *([at] for at in numbered)]:
        if keys and tells_apart(_pairs(*(codes[at] for at in keys))):
            return keys
    return []


def _spread_out(values: np.ndarray, genes: Integers, samples: Integers) -> np.ndarray:
    """A pair without a row is missing, unless the table leaves out all of its zeros."""
    shape = _count(genes), _count(samples)
    cells = np.ravel_multi_index((genes, samples), shape)
    wide = np.bincount(cells, values, shape[0] * shape[1])
    if (values == 0).any():
        wide[np.bincount(cells, minlength=len(wide)) == 0] = np.nan
    return wide.reshape(shape)


def _codes(column: pd.Series) -> Integers:
    codes, distinct = column.factorize(use_na_sentinel=False)
    if column.dtype.kind == "f":
        return codes
    return pd.Index([str(cell).strip() for cell in distinct]).factorize()[0][codes]


def _count(codes: Integers) -> int:
    return int(codes.max()) + 1


def _pairs(first: Integers, *others: Integers) -> Integers:
    """A code for each combination, in order of appearance."""
    for other in others:
        first = pd.factorize(first * _count(other) + other)[0]
    return first


def _firsts(codes: Integers) -> Integers:
    return np.flatnonzero(~pd.Index(codes).duplicated())


def _follows(column: Integers, key: Integers) -> bool:
    """Whether the rows of one key agree in the column, repeated pairs aside."""
    return bool((column != column[_firsts(key)][key]).mean() <= _MOST_REPEATED)
