"""Tables as a workbook, in which a name such as 01, SEPT2 or =A1 stays text."""

import io
from collections.abc import Mapping, Sequence
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from celltally._utils.arrays import PathLike
from celltally._utils.errors import InputError

from .atomic import replacing_file

# Excel's limits. A sheet's name also needs room for the number of its part.
_MOST_ROWS, _MOST_COLUMNS, _LONGEST_NAME = 1_048_575, 16_384, 26
_WIDTHS = (10, 40)  # of a column, in characters


def write_workbook(
    path: PathLike, tables: Mapping[str, pd.DataFrame], about: Sequence[str]
) -> None:
    """A sheet for each table, without its row labels, and a last one with the lines of `about`.

    A table that is too long for one sheet goes on in the next.
    """
    from xlsxwriter import Workbook

    if Path(path).suffix.lower() != ".xlsx":
        raise InputError(f"a workbook's name ends in .xlsx, unlike {path}")
    too_wide = [name for name, table in tables.items() if table.shape[1] > _MOST_COLUMNS]
    lines = [*about, *(f"{name} has too many columns for a sheet." for name in too_wide)]
    sheets = {name: table for name, table in tables.items() if name not in too_wide}
    with replacing_file(path) as draft:
        packed = io.BytesIO()
        with Workbook(packed, {"constant_memory": True, "tmpdir": draft.parent}) as book:
            book.use_zip64()
            formats = {
                "header": book.add_format({"num_format": "@", "bold": True}),
                "text": book.add_format({"num_format": "@"}),
            }
            for name, table in (sheets | {"about": pd.DataFrame({"about": lines})}).items():
                for part, start in enumerate(range(0, max(len(table), 1), _MOST_ROWS), 1):
                    sheet = book.add_worksheet(name[:_LONGEST_NAME] + (f" {part}" if start else ""))
                    _fill(sheet, table.iloc[start : start + _MOST_ROWS], formats)
        draft.write_bytes(packed.getvalue())


def _fill(sheet: Any, table: pd.DataFrame, formats: dict[str, Any]) -> None:
    sheet.freeze_panes(1, 1)
    for place, (name, column) in enumerate(table.items()):
        texts = [name, *(column.head(100) if column.dtype.kind not in "fiub" else ())]
        sheet.set_column(place, place, np.clip(max(len(str(text)) for text in texts) + 2, *_WIDTHS))
        _write_text(sheet, 0, place, str(name), formats["header"])
    for row, values in enumerate(table.itertuples(index=False, name=None), 1):
        for place, value in enumerate(values):
            if pd.isna(value):
                continue
            if isinstance(value, bool | np.bool_):
                sheet.write_boolean(row, place, value)
            elif isinstance(value, Real) and abs(value) != np.inf:
                sheet.write_number(row, place, value)
            else:
                _write_text(sheet, row, place, str(value), formats["text"])


def _write_text(sheet: Any, row: int, place: int, text: str, style: Any) -> None:
    if text.startswith("<r>") and text.endswith("</r>"):
        # XlsxWriter would take this for its own markup. In parts, it is escaped.
        sheet.write_rich_string(row, place, text[:1], text[1:2], text[2:], style)
    else:
        sheet.write_string(row, place, text, style)
