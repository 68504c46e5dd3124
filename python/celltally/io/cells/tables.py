"""Cells as a table: a text matrix or a DataFrame, with genes in rows or cells in rows."""

import tempfile
import threading
import weakref
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from celltally._utils.errors import InputError
from celltally.data.dataset import Dataset, single_matrix
from celltally.data.matrices import Matrix, compressed_matrix, memory_matrix, read_ahead
from celltally.io.tables.annotation import without_row_numbers

from .label_table import LabelTable, names_in_common

_SPOOL_BYTES = 2**27


@dataclass(frozen=True)
class Hints:
    """What the user said of the labels, which tells whether a table's rows are cells."""

    columns: tuple[str, ...] = ()
    labels: LabelTable | None = None

    def rows_are_cells(self, rows: pd.DataFrame, header: pd.Index) -> bool:
        if self.labels is None:
            return any(column in rows.columns for column in self.columns)
        in_header = names_in_common(self.labels, header)[0]
        if 2 * in_header > len(header):
            return False
        return names_in_common(self.labels, rows.index)[0] > in_header


def open_frame(frame: pd.DataFrame, hints: Hints) -> Dataset:
    """The data set in a DataFrame. Columns that are not numbers annotate the rows."""
    name = "the DataFrame"
    numeric = np.array([dtype.kind in "iuf" for dtype in frame.dtypes], bool)
    numeric &= ~frame.columns.isin(hints.columns)
    rows, table = frame.loc[:, ~numeric], frame if numeric.all() else frame.loc[:, numeric]
    if not numeric.any():
        raise InputError(f"{name} has no columns of numbers; give the counts as numbers")
    if (
        isinstance(rows.index, pd.RangeIndex)
        and rows.shape[1]
        and rows.columns[0] not in hints.columns
    ):
        rows = rows.set_index(rows.columns[0])
    values = _frame_values(table)
    by_cell = hints.rows_are_cells(rows, table.columns)
    matrix = memory_matrix(name, values if by_cell else values.T)
    return _table_dataset(name, rows, table.columns.astype(str), matrix, by_cell)


def _frame_values(table: pd.DataFrame) -> Any:
    dtypes = set(table.dtypes)
    if all(isinstance(dtype, pd.SparseDtype) and dtype.fill_value == 0 for dtype in dtypes):
        return table.sparse.to_coo().tocsc()
    if all(isinstance(dtype, np.dtype) for dtype in dtypes):
        return table.to_numpy()
    return table.to_numpy(float, na_value=np.nan)


def open_text(path: Path, hints: Hints) -> Dataset:
    """The data set in a text matrix, which is parsed once and kept sparse."""
    from celltally.io.tables.text_matrix import open_matrix

    text, spool = open_matrix(path, hints.columns), _Spool()
    header, annotations = pd.Index(text.columns), []
    for rows, values in read_ahead(text.blocks()):
        annotations.append(rows)
        lines, positions = np.divmod(np.flatnonzero(values != 0), len(header))
        entries = values[lines, positions]
        if len(gaps := np.flatnonzero(~np.isfinite(entries))):
            raise InputError(
                f"{path} has a missing or infinite count in row {rows.index[lines[gaps[0]]]!r}, "
                f"column {header[positions[gaps[0]]]!r}; write 0 where nothing was counted"
            )
        spool.append(entries, positions, np.bincount(lines, minlength=len(rows)))
    if not annotations:
        raise InputError(f"{path} has no rows of counts")
    rows = without_row_numbers(pd.concat(annotations))
    if rows.index.name in hints.columns and rows.index.name not in rows:  # labels, not names
        rows = rows.assign(**{str(rows.index.name): rows.index}).rename_axis(None)
    by_cell = hints.rows_are_cells(rows, header)
    shape = (len(rows), len(header)) if by_cell else (len(header), len(rows))
    offsets = np.cumsum(np.concatenate(spool.lengths))
    matrix = compressed_matrix(
        str(path), shape, offsets, spool.read, stored=offsets[-1], by_gene=not by_cell, on_disk=True
    )
    return _table_dataset(str(path), rows, header, matrix, by_cell)


def _table_dataset(
    name: str, rows: pd.DataFrame, header: pd.Index, matrix: Matrix, rows_are_cells: bool
) -> Dataset:
    if not rows_are_cells:
        return replace(single_matrix(name, header, rows, matrix), names_may_be_labels=True)
    dataset = single_matrix(name, rows.index.astype(str), pd.DataFrame(index=header), matrix)
    return replace(dataset, columns={str(key): partial(rows.get, key) for key in rows.columns})


class _Spool:
    """The entries of a sparse matrix: in memory while they are few, then in a temporary file."""

    _DTYPES = (np.dtype(np.float64), np.dtype(np.int32))

    def __init__(self) -> None:
        self.lengths = [np.zeros(1, np.int64)]
        self._files = [tempfile.SpooledTemporaryFile(_SPOOL_BYTES) for _ in self._DTYPES]  # noqa: SIM115
        self._lock = threading.Lock()
        for file in self._files:
            weakref.finalize(self, file.close)

    def append(self, values: Any, positions: Any, line_lengths: Any) -> None:
        self.lengths.append(line_lengths)
        for file, dtype, part in zip(self._files, self._DTYPES, (values, positions), strict=True):
            file.write(part.astype(dtype, copy=False).data)

    def read(self, start: int, stop: int) -> tuple[Any, Any]:
        values, positions = parts = [np.empty(stop - start, dtype) for dtype in self._DTYPES]
        with self._lock:
            for file, part in zip(self._files, parts, strict=True):
                file.seek(start * part.itemsize)
                file.readinto(part.data)
        return values, positions
