"""A table on disk, as lines of text: its delimiter, and where its header is."""

import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from itertools import chain, islice
from pathlib import Path
from typing import TextIO

from celltally._utils.arrays import PathLike
from celltally._utils.errors import InputError

from .text_files import not_text, open_text
from .workbooks import is_workbook, sheet_as_text

Row = list[str]

_HEAD_LINES, _HEAD_CHARACTERS, _FEWEST_HEAD_LINES = 200, 1 << 19, 12
_GEO_START = re.compile(r'"?(!Series_|!Sample_|\^DATABASE )')
_GEO_TABLE = re.compile(r'"?!(series_matrix|dataset)_table_begin')
_QUOTED = re.compile(r'"[^"]*"')

# What the column of names is called, as opposed to a name in it.
LABEL = re.compile(
    r"(?i)\D*(gene|symbol|name|feature|sample|patient|subject|donor|ensembl|entrez|hugo|probe|transcript"
    r"|barcode|type|(\b|_)id)\D*|x|v1|index|cell|unnamed: 0|"
)


class TableFile:
    """Delimited text, compressed or not, or a workbook."""

    def __init__(self, path: PathLike) -> None:
        self.path = Path(path).expanduser()
        self._sheet = sheet_as_text(self.path) if is_workbook(self.path) else None
        self._encoding = ""
        self._head_lines: list[str] = []
        with self.open() as (text, _):
            self._encoding, size = text.encoding, 0
            described, lines = _past_geo_description(text, self.path)
            for line in islice(lines, _HEAD_LINES):
                self._head_lines.append(line)
                size += len(line)
                if size > _HEAD_CHARACTERS and len(self._head_lines) >= _FEWEST_HEAD_LINES:
                    break
            self.delimiter = _find_delimiter(self._head_lines) if self._sheet is None else "\t"
            rows = (next(self.split([line]), []) for line in ["\n"] * described + self._head_lines)
            self.head = [list(map(str.strip, row)) for row in rows]
        self.is_from_geo = described > 0
        if any("\0" in line for line in self._head_lines):
            raise not_text(self.path)
        if not any(filled(row) for row in self.head if not is_comment(row)):
            raise InputError(f"{self.path} is empty")

    @contextmanager
    def open(self) -> Iterator[tuple[TextIO, Callable[[], float]]]:
        """The text from its start, and a function that tells what share of it has been read."""
        if self._sheet is not None:
            sheet, size = io.StringIO(self._sheet), len(self._sheet)
            yield sheet, lambda: sheet.tell() / size
        else:
            with open_text(self.path, self._encoding) as (text, position):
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


def _past_geo_description(text: TextIO, path: Path) -> tuple[int, Iterator[str]]:
    """How many lines of a GEO series matrix or SOFT file precede its table, and the rest."""
    first = text.readline()
    if not _GEO_START.match(first):
        return 0, chain([first], text)
    for count, line in enumerate(text, 2):
        if _GEO_TABLE.match(line):
            if len(top := list(islice(text, 2))) == 2 and not top[1].startswith("!"):
                return count, chain(top, text)
            break
    raise InputError(
        f"{path} describes a GEO series but holds no values, as is usual for RNA-seq; "
        "give the counts, which are among the series' supplementary files"
    )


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
