"""Small side tables: sample sheets, labels, cell sizes and the like."""

import os
from collections.abc import Mapping
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from celltally._utils.errors import InputError

from .files import TableFile, align_header, is_label
from .numbers import NumberReader, looks_numeric
from .workbooks import cell_text

_SEMICOLONS = "semicolons"  # a key of `attrs`, which follow a table through slicing


def read_table(source: Any, *, what: str, header: bool | None = None) -> pd.DataFrame:
    """A table of text, indexed by its first column. Empty cells are missing.

    Args:
        source: A delimited file or a workbook; or a DataFrame, a Series or a mapping.
        what: The table's name in messages, such as "the sample sheet".
        header: Whether a file's first row names its columns. By default it does, unless the file
            is a plain list of names and numbers. Without a header the columns are "1", "2", ...
    """
    if isinstance(source, str | os.PathLike):
        table = _read_file(TableFile(source), header)
    elif isinstance(source, pd.DataFrame | pd.Series | Mapping):
        table = _from_memory(source)
    else:
        raise InputError(f"{what} must be a file or a table, not a {type(source).__name__}")
    if not len(table):
        raise InputError(f"there are no rows in {what}")
    return table


def numeric(table: pd.DataFrame, *, what: str, large: bool = False) -> pd.DataFrame:
    """A table from `read_table` as floats; NaN where it is empty or says NA.

    1.234 may mean 1234 in a file with semicolons, and wherever the values are `large` by nature.
    """

    def place(position: int) -> str:
        row, column = divmod(position, table.shape[1])
        return f"row {table.index[row]!r}, column {table.columns[column]!r} of {what}"

    cells = [None if pd.isna(cell) else str(cell) for cell in table.to_numpy(object).ravel()]
    values = NumberReader(ambiguous_points=large or _SEMICOLONS in table.attrs).read(cells, place)
    return pd.DataFrame(values.reshape(table.shape), table.index, table.columns)


def as_text(values: pd.Index | pd.Series) -> pd.Index:
    """Values as text, missing where they were. Whole numbers have no decimal point."""
    cells = values.to_numpy(object)
    if pd.api.types.infer_dtype(cells, skipna=False) != "string":
        is_missing = pd.isna(cells)
        cells = np.array([cell_text(cell) for cell in cells], object)
        cells[is_missing] = None
    return pd.Index(cells, dtype=object, name=values.name)


def _from_memory(source: pd.DataFrame | pd.Series | Mapping) -> pd.DataFrame:
    table = pd.DataFrame(pd.Series(dict(source)) if isinstance(source, Mapping) else source)
    is_numbered = isinstance(table.index, pd.RangeIndex) and table.index.name is None
    if isinstance(source, pd.DataFrame) and is_numbered and table.shape[1] > 1:
        table = table.iloc[:, 1:].set_axis(pd.Index(table.iloc[:, 0]))
    cells = np.empty(table.shape, object)
    for position, (_, column) in enumerate(table.items()):
        cells[:, position] = as_text(column).fillna("")
    return _frame(cells, as_text(table.index).fillna(""), as_text(table.columns))


def _read_file(file: TableFile, has_header: bool | None) -> pd.DataFrame:
    first, *below = file.head[file.header_line :]
    if has_header is None:
        has_header = len(first) != 2 or is_label(first) or not looks_numeric(first[1])
    header = align_header(first, below) if has_header else ["", *map(str, range(1, len(first)))]
    cells = _read_cells(file, file.header_line + has_header, len(header))
    names = np.array(header, object)
    used = np.flatnonzero((names != "") | (cells != "").any(axis=0))
    index = pd.Index(cells[:, used[0]], dtype=object, name=names[used[0]].lstrip("# ") or None)
    table = _frame(cells[:, used[1:]], index, pd.Index(names[used[1:]], dtype=object))
    table.attrs = {_SEMICOLONS: True} if file.delimiter == ";" else {}
    return table


def _read_cells(file: TableFile, first_line: int, width: int) -> np.ndarray:
    """The rows that are not blank, all of one width."""
    flat: list[str] = []
    with file.open() as (text, _):
        for row in file.split(islice(text, first_line, None)):
            if len(row) > width and any(row[width:]):
                raise InputError(
                    f"the row {row[0]!r} of {file.path} has {len(row)} cells and the header "
                    f"{width}; name every column, and quote cells that hold the separator"
                )
            flat += row if len(row) == width else (row + [""] * width)[:width]
    cells = np.array(list(map(str.strip, flat)), object).reshape(-1, width)
    return cells[(cells != "").any(axis=1)]


def _frame(cells: np.ndarray, index: pd.Index, columns: pd.Index) -> pd.DataFrame:
    cells[cells == ""] = np.nan
    return pd.DataFrame(cells, index, columns, dtype=object)


def read_orthologs(source: Any) -> pd.DataFrame | None:
    """The table that `match_genes` takes. A header is read as a row, which matches no gene."""
    return None if source is None else read_table(source, what="the orthologs", header=False)
