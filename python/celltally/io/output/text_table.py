"""A table as tab-separated text, which Arrow formats in blocks of rows, on threads."""

from concurrent.futures import ThreadPoolExecutor
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from celltally._utils.threads import thread_count

_BLOCK_CELLS = 1 << 17


def write_tsv(path: Path, table: pd.DataFrame) -> None:
    """Write the table without its row labels. Numbers keep every digit; a missing cell is empty."""
    parts, step = _parts(table), max(_BLOCK_CELLS // max(table.shape[1], 1), 1)
    starts = range(0, len(table) if parts else 0, step)
    header = _text(table.columns.to_numpy(object)).to_pylist()

    def lines(start: int) -> pa.Buffer:
        blocks = (part[start : start + step] for part in parts)
        cells = [_text(block) if block.ndim == 1 else _numbers(block) for block in blocks]
        rows = pc.binary_join_element_wise(*cells, "\t")
        if table.shape[1] == 1:  # a reader would skip an empty line
            rows = pc.if_else(pc.equal(rows, ""), '""', rows)
        return _joined(rows, len(rows), "\n")[0].as_buffer()

    with path.open("wb") as file, ThreadPoolExecutor(thread_count()) as pool:
        file.write("\t".join(header).encode() + b"\n")
        for block in (pool.map if len(starts) > 1 else map)(lines, starts):
            file.writelines([block, b"\n"])


def _parts(table: pd.DataFrame) -> list[Any]:
    """A matrix for each run of columns with one type of number, and a vector for any other."""
    parts, first = [], 0
    for dtype, run in groupby(table.dtypes):
        columns = table.iloc[:, first : (first := first + len(list(run)))]
        if isinstance(dtype, np.dtype) and dtype.kind in "fiu":
            parts.append(columns.to_numpy())
        else:
            parts += [column.to_numpy(object) for _, column in columns.items()]
    return parts


def _numbers(block: Any) -> pa.Array:
    values = block.ravel()
    text = pa.array(values, from_pandas=True).cast(pa.string())
    if values.dtype.kind == "f" and (values == np.rint(values)).any():
        # Without its point, a column of whole floats would come back as integers.
        is_bare = pc.ascii_is_decimal(pc.ascii_ltrim(text, "-"))
        text = pc.binary_join_element_wise(text, pc.if_else(is_bare, ".0", ""), "")
    return _joined(text.fill_null(""), block.shape[1], "\t")


def _text(cells: Any) -> pa.Array:
    missing = None
    if pd.api.types.infer_dtype(cells, skipna=False) != "string":
        missing, cells = pd.isna(cells), np.fromiter(map(str, cells), object, len(cells))
    text = pa.array(cells, pa.string(), mask=missing).fill_null("")
    if not (special := pc.match_substring_regex(text, '["\t\r\n]')).true_count:
        return text
    quoted = pc.binary_join_element_wise('"', pc.replace_substring(text, '"', '""'), '"', "")
    return pc.if_else(special, quoted, text)


def _joined(text: pa.Array, count: int, separator: str) -> pa.Array:
    """Each `count` entries in a row, as one."""
    edges = np.arange(0, len(text) + 1, count, dtype=np.int32)
    return pc.binary_join(pa.ListArray.from_arrays(edges, text), separator)
