"""A table of labels, joined to the cells by name."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from celltally._utils.arrays import Integers
from celltally._utils.decisions import note
from celltally._utils.errors import InputError, listing
from celltally._utils.missing import IN_LABEL_FILES
from celltally._utils.names import are_among
from celltally.data.dataset import Dataset
from celltally.io.tables.side_tables import read_table

# What looser and looser spellings of a cell's name ignore. R puts an X before a digit and turns
# punctuation into dots; Seurat may drop the "-1" of a barcode.
_SPELLINGS = (None, r"^X(?=\d)", r"^X(?=\d)|(?<=[ACGTN])[-._]1$")


@dataclass(frozen=True)
class LabelTable:
    name: str
    table: pd.DataFrame


def read_labels(given: Any) -> LabelTable:
    """The table, with any row names as its first column."""
    if isinstance(given, str | os.PathLike):
        table = read_table(given, what="the cell labels", header=True)
        table = table.mask(table.isin(IN_LABEL_FILES))
        return LabelTable(str(given), table.reset_index(allow_duplicates=True))
    if isinstance(given, Mapping | pd.Series):
        given = pd.Series(given).to_frame(getattr(given, "name", None) or "cell_type")
    if not isinstance(given, pd.DataFrame):
        raise InputError(
            "`cell_labels` must name the cells: give a file, a DataFrame or a Series, "
            f"not a {type(given).__name__}"
        )
    if given.shape[1] < 2 or not isinstance(given.index, pd.RangeIndex):
        given = given.reset_index(allow_duplicates=True)
    return LabelTable("`cell_labels`", given.rename(columns=str))


def names_in_common(labels: LabelTable, names: pd.Index) -> tuple[int, int]:
    """How many rows of the table name one of `names`, and in which column."""
    known, best = names.astype(str).unique(), (0, 0)
    for spelling in _SPELLINGS:
        spelled = _spelled(known, spelling)
        for place, (_, column) in enumerate(labels.table.items()):
            if place == 0 or column.dtype.kind == "O":
                own = _spelled(pd.Index(column.dropna().unique()).astype(str), spelling)
                best = max(best, (int(are_among(own, spelled).sum()), -place))
            if 2 * best[0] >= min(len(known), len(labels.table)):
                return best[0], -best[1]
    return best[0], -best[1]


def join_labels(dataset: Dataset, labels: LabelTable) -> dict[str, Callable[[], Any]]:
    """The table's columns in the order of the cells. A cell that it lacks has no labels."""
    cells = dataset.cell_names().astype(str)
    (common, place), table = names_in_common(labels, cells), labels.table
    if not common:
        raise _strangers(0, dataset.name, cells, labels.name, table.iloc[:, 0])
    if table.columns[place] in cells:
        raise InputError(
            f"{labels.name} starts with the cell {table.columns[place]!r}; "
            "give it a header line, such as: cell, cell_type, sample"
        )
    if table.columns.delete(place).has_duplicates:
        twice = listing(table.columns[table.columns.duplicated()])
        raise InputError(f"{labels.name} has several columns named {twice}; rename one")
    table = table[table.iloc[:, place].notna()]
    if table.iloc[:, place].duplicated().any():
        table = table.drop_duplicates()
    rows = _rows_of_cells(dataset.name, cells, labels.name, pd.Index(table.iloc[:, place]))
    return {
        key: partial(column.array.take, rows, allow_fill=True)
        for index, (key, column) in enumerate(table.items())
        if index != place
    }


def _rows_of_cells(source: str, cells: pd.Index, table: str, listed: pd.Index) -> Integers:
    listed = listed.astype(str)
    for owner, names in ((table, listed), (source, cells)):
        if twice := listing(names[names.duplicated()].unique(), 3):
            raise InputError(
                f"{owner} has several cells named {twice}, "
                "so labels cannot be joined by name; make the names unique"
            )
    rows, possible = listed.get_indexer(cells), min(len(cells), len(listed))
    for spelling in _SPELLINGS[1:]:
        if np.count_nonzero(rows >= 0) == possible:
            break
        waiting, unused = np.flatnonzero(rows < 0), np.setdiff1d(np.arange(len(listed)), rows)
        ours, theirs = _spelled(cells[waiting], spelling), _spelled(listed[unused], spelling)
        single = ~theirs.duplicated(keep=False)
        found = np.where(ours.duplicated(keep=False), -1, theirs[single].get_indexer(ours))
        if len(hits := waiting[found >= 0]):
            rows[hits] = unused[single][found[found >= 0]]
            example = f"{cells[hits[0]]!r} as {listed[rows[hits[0]]]!r}"
            note(f"{table} spells {len(hits):,} cell names another way ({example}); joined them")
    joined = int(np.count_nonzero(rows >= 0))
    # Barcodes of two different runs agree now and then by chance.
    if 2 * joined < max(possible, 1):
        raise _strangers(joined, source, cells[rows < 0], table, listed)
    return rows


def _strangers(joined: int, source: str, cells: Any, table: str, listed: Any) -> InputError:
    return InputError(
        f"{table} names {joined:,} of the cells of {source}: it has {listing(listed, 2)} "
        f"where the cells are {listing(cells, 2)}; give both the same names"
    )


def _spelled(names: pd.Index, spelling: str | None) -> pd.Index:
    if spelling is None:
        return names
    return names.str.replace(spelling, "", regex=True).str.replace(r"\W", ".", regex=True)
