"""Workbooks, known by their content: many a file named .xls is text."""

import csv
import io
import zipfile
from pathlib import Path

from celltally._utils.decisions import note
from celltally._utils.errors import InputError

from .archives import ZIP
from .text_files import reading_file

_OLD_EXCEL = b"\xd0\xcf\x11"
_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_PARTS = {"[Content_Types].xml", "mimetype"}  # of Excel's zip files, and of OpenDocument's


def is_workbook(path: Path) -> bool:
    with reading_file(path), path.open("rb") as file:
        start = file.read(3)
        if start != ZIP:
            return start == _OLD_EXCEL
        return path.suffix.lower() in _SUFFIXES or bool(
            _PARTS & {*zipfile.ZipFile(file).namelist()}
        )


def sheet_as_text(path: Path) -> str:
    """The longest sheet, with tabs between its cells."""
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
            sheets = [
                book.get_sheet_by_name(name, load_merged_cells=False) for name in book.sheet_names
            ]
    except (CalamineError, OSError) as error:
        raise InputError(f"cannot read the workbook {path}: {error}") from None
    sheet = max(sheets, key=lambda sheet: sheet.height)
    if sum(sheet.height > 0 for sheet in sheets) > 1:
        note(f"read the longest sheet of {path.name}, {sheet.name!r}")
    text = io.StringIO()
    writer = csv.writer(text, delimiter="\t", lineterminator="\n")
    writer.writerows(map(cell_text, row) for row in sheet.to_python())
    return text.getvalue()


def cell_text(value: object) -> str:
    """A value as a spreadsheet shows it: whole numbers have no decimal point."""
    return str(int(value)) if isinstance(value, float) and value.is_integer() else str(value)
