"""A table on disk, as lines of text: its delimiter, and where its header is."""

import bz2
import csv
import io
import lzma
import re
import warnings
import zlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any, TextIO

from isal import igzip, isal_zlib

from celltally._utils.arrays import PathLike
from celltally._utils.decisions import note
from celltally._utils.errors import InputError

Row = list[str]

_DECOMPRESSORS: dict[bytes, Callable[..., Any]] = {
    b"\x1f\x8b\x08": igzip.open,
    b"BZh": bz2.open,
    b"\xfd7z": lzma.open,
}
_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_DAMAGE: tuple[Any, ...] = (
    OSError,
    EOFError,
    csv.Error,
    zlib.error,
    isal_zlib.error,
    lzma.LZMAError,
)
_HEAD_LINES, _HEAD_CHARACTERS, _FEWEST_HEAD_LINES = 200, 1 << 19, 12
_QUOTED = re.compile(r'"[^"]*"')

# What the column of names is called, as opposed to a name in it.
LABEL = re.compile(
    r"(?i)\D*(gene|symbol|name|feature|sample|patient|subject|donor|ensembl|entrez|hugo|probe|transcript"
    r"|barcode|type|(\b|_)id)\D*|x|v1|index|cell|unnamed: 0|"
)


@contextmanager
def open_text(path: Path) -> Iterator[tuple[TextIO, Callable[[], int]]]:
    """A file's text, and a function that tells how many of its bytes have been read."""
    try:
        with path.open("rb") as raw:
            inflate = _DECOMPRESSORS.get(raw.peek(3)[:3])
            with io.TextIOWrapper(inflate(raw) if inflate else raw, "utf-8-sig") as text:
                yield text, raw.tell
    except UnicodeDecodeError:
        raise InputError(
            f"{path} is not UTF-8 text; save the table as UTF-8, or as a workbook ending in .xlsx"
        ) from None
    except _DAMAGE as error:
        raise InputError(f"cannot read {path}: {getattr(error, 'strerror', 0) or error}") from None


class TableFile:
    """Delimited text, compressed or not, or a workbook."""

    def __init__(self, path: PathLike) -> None:
        self.path = Path(path).expanduser()
        is_workbook = self.path.suffix.lower() in _WORKBOOKS
        self._sheet = _sheet_as_text(self.path) if is_workbook else None
        self._head_lines: list[str] = []
        with self.open() as (text, _):
            size = 0
            for line in islice(text, _HEAD_LINES):
                self._head_lines.append(line)
                size += len(line)
                if size > _HEAD_CHARACTERS and len(self._head_lines) >= _FEWEST_HEAD_LINES:
                    break
            self.delimiter = "\t" if is_workbook else _find_delimiter(self._head_lines)
            rows = (next(self.split([line]), []) for line in self._head_lines)
            self.head = [list(map(str.strip, row)) for row in rows]
        if any("\0" in line for line in self._head_lines):
            raise InputError(f"{self.path} is not UTF-8 text; save the table as UTF-8")
        if not any(filled(row) for row in self.head if not is_comment(row)):
            raise InputError(f"{self.path} is empty")

    @contextmanager
    def open(self) -> Iterator[tuple[TextIO, Callable[[], float]]]:
        """The text from its start, and a function that tells what share of it has been read."""
        if self._sheet is not None:
            sheet, size = io.StringIO(self._sheet), len(self._sheet)
            yield sheet, lambda: sheet.tell() / size
        else:
            with open_text(self.path) as (text, position):
                yield text, lambda: position() / max(self.path.stat().st_size, 1)

    def split(self, lines: Iterable[str]) -> Iterator[Row]:
        """The cells of each line."""
        return csv.reader(lines, delimiter=self.delimiter, skipinitialspace=True)

    @cached_property
    def header_line(self) -> int:
        """The first line that belongs to the table: below any titles, comments and blank lines."""
        lines = [at for at, row in enumerate(self.head) if filled(row) and not is_comment(row)]
        counts = sorted(filled(self.head[at]) for at in lines)
        usual = counts[len(counts) * 3 // 4]
        for at, following in zip(lines, [*lines[1:], None], strict=True):
            if following is None or not self._is_title(at, following, usual):
                break
        above = self.head[at - 1] if at else []
        # Some programs put a # before the header itself.
        is_hidden = is_comment(above) and len(above) == len(self.head[at]) > 1
        if is_hidden and LABEL.fullmatch(above[0].lstrip("# ")) and not is_label(self.head[at]):
            return at - 1 if filled(above) >= usual else at
        return at

    def _is_title(self, at: int, following: int, usual: int) -> bool:
        row, below = self.head[at], self.head[following]
        if filled(row) >= usual or (filled(row) > usual / 2 and is_label(row) > is_label(below)):
            return False
        if following > at + 1 and not row[0].strip() and filled(row) == usual - 1:
            return is_label(below)
        if filled(row) < usual - 1:
            return filled(row) <= usual / 2 or is_label(below)
        # One cell short: R's header, or one with an empty corner, unless the real one follows.
        has_corner = len(row) == len(below) - 1 or not row[0].strip()
        return is_label(below) or (usual <= 3 and (not has_corner or following > at + 1))


def filled(row: Row) -> int:
    """How many cells hold something."""
    return len(row) - row.count("")


def is_comment(row: Row) -> bool:
    return bool(row) and row[0].startswith("#")


def is_label(row: Row) -> bool:
    """Whether the row opens as a header does: with a word such as 'gene', or an empty corner."""
    cells = [cell for cell in row[:4] if cell]
    return bool(cells and LABEL.fullmatch(cells[0]))


def align_header(header: Row, body: list[Row]) -> Row:
    """R leaves the corner out of its header; put it back."""
    widths = Counter(len(row) for row in body if filled(row) > 1)
    if widths and widths.most_common(1)[0][0] == len(header) + 1:
        is_padded = all(row[-1] == "" for row in body if len(row) > len(header))
        if not (is_padded and is_label(header)):
            return ["", *header]
    return header


def _find_delimiter(lines: list[str]) -> str:
    bare = [_QUOTED.sub("x", line).strip(" \n") for line in lines if not line.startswith("#")]
    marked = [line for line in bare if any(mark in line for mark in "\t;,")]
    if 3 * len(marked) < sum(map(bool, bare)) and len(marked) < 2:
        spaces = Counter(len(line.split()) for line in bare[1:] if line)
        return " " if len(spaces) == 1 and min(spaces) > 1 else "\t"
    # In this order, since a table may hold commas, as decimal marks, but seldom tabs.
    for mark in "\t;,":
        counts = Counter(line.count(mark) for line in marked)
        if any(count and share > 0.6 * len(marked) for count, share in counts.items()):
            return mark
    return max("\t;,", key=lambda mark: sum(mark in line for line in marked))


def _sheet_as_text(path: Path) -> str:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        # Newer versions ask for an option on merged cells, which older ones do not have.
        quiet = warnings.catch_warnings(action="ignore", category=DeprecationWarning)
        with quiet, CalamineWorkbook.from_path(path) as book:
            sheets = [book.get_sheet_by_name(name) for name in book.sheet_names]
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
