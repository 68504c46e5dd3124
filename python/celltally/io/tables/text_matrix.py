"""A matrix of any size in a text file or workbook, read a block of rows at a time."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from itertools import chain, islice
from operator import itemgetter
from typing import Any

import numpy as np
import pandas as pd

from celltally import _core
from celltally._utils.arrays import Floats, PathLike
from celltally._utils.errors import InputError
from celltally._utils.progress import progress
from celltally._utils.threads import workers

from .annotation import describes_genes, refuse_statistics
from .files import Row, TableFile, align_header, filled, is_comment, is_label
from .further_headers import further_headers, joined_header
from .numbers import NumberReader, holds_numbers, looks_numeric
from .truncation import check_unended_line

_BLOCK_CHARACTERS = 1 << 22
_stripped: Callable[[Any], Any] = np.frompyfunc(str.strip, 1, 1)


@dataclass(frozen=True)
class TextMatrix:
    """Rows are genes. Columns hold numbers, or else text about the genes."""

    file: TableFile
    header: Row
    has_header: bool  # without one, the columns are called "1", "2", ...
    first_line: int  # of the numbers, counted from zero
    number_columns: list[int]
    text_columns: list[int]  # the first holds the names

    @property
    def columns(self) -> list[str]:
        """The names of the columns of numbers, exactly as written. They may repeat."""
        return [self.header[column] for column in self.number_columns]

    def blocks(self) -> Iterator[tuple[pd.DataFrame, Floats]]:
        """Some genes with their annotation as text, and their values, NaN where missing."""
        numbers = NumberReader(ambiguous_points=self.file.delimiter == ";")
        names, *annotation = (self.header[column] for column in self.text_columns)
        with self.file.open() as (text, share_read), progress(self.file.path.name, 1) as advance:
            line, done = len(list(islice(text, self.first_line))), 0.0
            is_closed = not self.file.is_from_geo
            while lines := text.readlines(_BLOCK_CHARACTERS):
                last = lines[-1]
                if self.file.is_from_geo and last.lstrip('"').startswith("!"):
                    is_closed, lines[-1] = True, "\n"
                plain = self._parse_plain(lines) if numbers.decimal != "," else None
                cells, values = plain or self._parse_cells(lines, line, numbers)
                if not last.endswith("\n"):
                    check_unended_line(self.file, self.first_line, last, line + len(lines))
                cells = _stripped(cells)
                index = pd.Index(cells[:, 0], object, name=names or None)
                about = np.where(cells[:, 1:] == "", np.nan, cells[:, 1:])
                advance(share_read() - done)
                line, done = line + len(lines), share_read()
                if len(index):
                    yield pd.DataFrame(about, index, annotation, dtype=object), values
        if not is_closed:
            raise InputError(
                f"{self.file.path} lacks GEO's closing line: it was cut short; download it again"
            )

    def _parse_plain(self, lines: list[str]) -> tuple[np.ndarray, Floats] | None:
        """The quick way, for a block with nothing but plain numbers in full rows."""
        if self.file.delimiter == ";":  # there a point may mark thousands
            return None
        is_number = np.zeros(len(self.header), bool)
        is_number[self.number_columns] = True
        lines = [line for line in lines if line != "\n"]
        values = np.empty((len(lines), len(self.number_columns)))
        texts = _core.parse_number_rows(
            lines, self.file.delimiter, is_number.tolist(), values, workers()
        )
        if texts is None:
            return None
        cells = np.array(texts, object).reshape(len(lines), np.count_nonzero(~is_number))
        kept = np.searchsorted(np.flatnonzero(~is_number), self.text_columns)
        return cells[:, kept], values

    def _parse_cells(
        self, lines: list[str], lines_above: int, numbers: NumberReader
    ) -> tuple[np.ndarray, Floats]:
        width, needed = len(self.header), self.number_columns[-1] + 1
        rows, line_numbers = [], []
        for line, row in enumerate(self.file.split(lines), lines_above + 1):
            is_remark = (filled(row) <= 1 or is_comment(row)) and len(row) < needed
            if is_remark or not filled(row) or row == self.header:
                continue
            if len(row) < needed or any(row[width:]):
                raise InputError(
                    f"line {line:,} of {self.file.path} has {len(row):,} cells and the header "
                    f"{width:,}; the file may be cut short, or a cell holds the separator"
                )
            rows.append(row + [""] * (width - len(row)) if len(row) < width else row)
            line_numbers.append(line)

        def place(position: int) -> str:
            row, column = divmod(position, len(self.number_columns))
            return (
                f"line {line_numbers[row]:,}, column {self.columns[column]!r} of {self.file.path}"
            )

        values = numbers.read(_pick(rows, self.number_columns), place)
        cells = np.array(_pick(rows, self.text_columns), object)
        return cells.reshape(-1, len(self.text_columns)), values.reshape(
            -1, len(self.number_columns)
        )


def _pick(rows: list[Row], columns: list[int]) -> list[str]:
    picked = map(itemgetter(*columns), rows)
    return list(picked if len(columns) == 1 else chain.from_iterable(picked))


def open_matrix(path: PathLike, labels: Collection[str] = ()) -> TextMatrix:
    """Find a file's header and its columns of numbers, from its first lines.

    The columns named in `labels` are text, even if they hold numbers.
    """
    file = TableFile(path)
    if file.head[0][:1] in (["#1.2"], ["#1.3"]):
        return _open_gct(file)
    top = file.header_line
    body = [row for row in file.head[top + 1 :] if filled(row) > 1]
    header = align_header(file.head[top], body)
    body = [row + [""] * (len(header) - len(row)) for row in body]
    if further := further_headers(header, body):
        header, body = joined_header(header, further[0]), body[len(further) :]
    is_used = [bool(name) or any(row[at] for row in body) for at, name in enumerate(header)]
    names, *others = (at for at, used in enumerate(is_used) if used)
    numbers = [at for at in others if holds_numbers(row[at] for row in body)]
    labelled = [at for at in sorted(set(others) - set(numbers)) if is_label([header[at]])]
    if labelled and _is_sample(header[names], [row[names] for row in body]):  # genes come later
        first, names = names, labelled[0]
        others, numbers = sorted({first, *others} - {names}), [first, *numbers]
    has_header = (
        not header[names]
        or is_label(header[names:])
        or not all(looks_numeric(header[at]) for at in numbers)
    )
    if has_header:
        is_annotation = describes_genes(header)
        numbers = [at for at in numbers if not is_annotation[at] and header[at] not in labels]
    else:
        header = ["", *map(str, range(1, len(header)))]
    if not numbers:
        refuse_statistics(header, str(file.path))
    if not numbers or not body:
        raise InputError(
            f"{file.path} has no columns of numbers; it should have genes in its first column and "
            "a column for each sample, separated by tabs, commas or semicolons"
        )
    text = [names, *sorted(set(others) - set(numbers))]
    first_line = top + has_header
    if further:
        lines = [at for at, row in enumerate(file.head) if at > top and filled(row) > 1]
        first_line = lines[len(further) - 1] + 1
        # Firehose repeats a column of text for each sample. One of them is enough.
        text = sorted({further[0][at] or at: at for at in reversed(text)}.values())
    return TextMatrix(file, header, has_header, first_line, numbers, text)


def _is_sample(name: str, cells: list[str]) -> bool:
    is_about_genes = not name or is_label([name]) or describes_genes([name])[0]
    counting = [str(number + 1) for number in range(len(cells))]
    return not is_about_genes and holds_numbers(cells) and cells != counting


def _open_gct(file: TableFile) -> TextMatrix:
    """The second line counts the samples and, in version 1.3, the rows that describe them."""
    try:
        _, n_samples, *extra = (int(size) for size in file.head[1] if size)
        header = file.head[2][: max(at for at, name in enumerate(file.head[2]) if name) + 1]
    except ValueError, IndexError:
        raise InputError(f"{file.path} opens as a GCT file, but has no sizes and header") from None
    if not 0 < n_samples < len(header):
        raise InputError(f"{file.path} promises {n_samples:,} samples, but its header lacks them")
    columns = list(range(len(header)))
    first_line = 3 + (extra[1] if len(extra) > 1 else 0)
    return TextMatrix(file, header, True, first_line, columns[-n_samples:], columns[:-n_samples])
