"""The identifiers in a table of genes, whichever column or compound name holds them."""

import re
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from celltally._utils.arrays import Integers
from celltally._utils.missing import IN_GENE_IDENTIFIERS

ENTREZ_COLUMN = re.compile(r"(?i)entrez|ncbi|^gene.?id$")

_ENSEMBL = r"(?P<id>ENS[A-Z]*G\d{11})"
# Two identifiers in one name: CD4|920, CD4 (920), ENSG00000010610.10_CD4, CD4_ENSG00000010610.
_COMPOUNDS = (
    r"^(?P<a>[^|]*)\|(?P<b>[^|]*)",
    r"^(?P<a>\S+) \((?P<b>\w+)\)$",
    r"^(?P<a>ENS[A-Z]*G[\d.]+)[_: ](?P<b>.+)$",
    r"^(?P<a>.+)[_: ](?P<b>ENS[A-Z]*G[\d.]+)$",
)
# Symbols that spreadsheets turn into dates. 1-Mar and 2-Mar each stand for two genes.
_DATED = {
    **{(9, day): f"SEPT{day}" for day in range(1, 15)},
    **{(3, day): f"MARCH{day}" for day in range(3, 12)},
    (9, 15): "SEP15",
    (12, 1): "DEC1",
}
_MONTHS = {3: "Mar", 9: "Sep", 12: "Dec"}
_DATE_STYLES = ("{d}-{name}", "{d:02}-{name}", "{name}-{d:02}", "{d:02}. {name}", "{m:02}-{d:02}")
_SYMBOL_OF_DATE = {
    style.format(d=day, m=month, name=_MONTHS[month]): symbol
    for (month, day), symbol in _DATED.items()
    for style in _DATE_STYLES
}
_DATE = r"^(\d\d?[-.] ?(Mar|Sep|Dec)|(Mar|Sep|Dec)-\d\d|\d{4}-(03|09|12)-\d\d( 00:00:00)?)$"


class Identifiers:
    """A table's columns of identifiers, as Arrow text with nulls. The names come first."""

    def __init__(self, genes: pd.DataFrame) -> None:
        self.genes = genes

    def __len__(self) -> int:
        return len(self.genes)

    @cached_property
    def columns(self) -> list[pa.Array]:
        columns = [] if are_row_numbers(self.genes.index) else [_text(self.genes.index)]
        for name, column in self.genes.items():
            if column.dtype.kind == "O" and _identifies(str(name), text := _text(column)):
                columns.append(text)
        return [_without_dates(part) for column in columns for part in _parts(column)]

    @cached_property
    def ensembl(self) -> pa.Array:
        """Ensembl's gene identifiers, without version."""
        found = [
            pc.struct_field(pc.extract_regex(column, _ENSEMBL), 0)
            for column in self.columns
            if pc.match_substring_regex(column, _ENSEMBL).true_count
        ]
        return pc.coalesce(*found, pa.nulls(len(self), pa.string()))

    @cached_property
    def unpunctuated(self) -> list[pa.Array]:
        return [_unpunctuated(column) for column in self.columns]

    @cached_property
    def folded(self) -> list[pa.Array]:
        """Without differences in punctuation or letter case."""
        return [pc.ascii_upper(column) for column in self.unpunctuated]


def _unpunctuated(names: pa.Array) -> pa.Array:
    """Undo R and Seurat, which swap dots, dashes and underscores, and put X before a digit."""
    names = pc.replace_substring(pc.replace_substring(names, ".", "-"), "_", "-")
    rest = pc.utf8_slice_codeunits(names, 1)
    is_digit = pc.ascii_is_decimal(pc.utf8_slice_codeunits(rest, 0, 1))
    return pc.if_else(pc.and_(pc.starts_with(names, "X"), is_digit), rest, names)


def positions_in(keys: pa.Array, among: pa.Array) -> Integers:
    """Each key's first position in `among`, or -1. A null is found nowhere."""
    return pc.index_in(keys, among, skip_nulls=True).fill_null(-1).to_numpy().astype(np.int64)


def are_row_numbers(names: pd.Index) -> bool:
    """Whether the names merely count the rows, perhaps with gaps. They would pass for Entrez's."""
    if not all(re.fullmatch(r"0|[1-9]\d*", str(name)) for name in names[:50]):
        return False
    numbers = pd.to_numeric(names, errors="coerce")
    return bool(len(names) and not numbers.hasnans and numbers.max() <= 4 * len(names))


def _text(values: pd.Index | pd.Series) -> pa.Array:
    text = pc.utf8_trim_whitespace(pa.array(values.to_numpy(object), pa.string(), from_pandas=True))
    return pc.if_else(pc.is_in(text, pa.array(IN_GENE_IDENTIFIERS)), None, text)


def _identifies(name: str, column: pa.Array) -> bool:
    """Not so a chromosome or a biotype, which many genes share, nor a position or a length."""
    present = column.drop_null()
    if 2 * len(present.unique()) <= len(present) or not len(present):
        return False
    numbers = pc.match_substring_regex(present, r"^[\d.;,+-]+$").true_count
    return 2 * numbers < len(present) or bool(ENTREZ_COLUMN.search(name))


def _parts(column: pa.Array) -> list[pa.Array]:
    few = column.take(pc.bottom_k_unstable(column, 20))
    for pattern in _COMPOUNDS:
        if 2 * pc.match_substring_regex(few, pattern).true_count > len(few):
            parts = pc.extract_regex(column, pattern)
            return [column, pc.struct_field(parts, 0), pc.struct_field(parts, 1)]
    return [column]


def _without_dates(column: pa.Array) -> pa.Array:
    is_date = pc.match_substring_regex(column, _DATE).fill_null(False)
    if not is_date.true_count:
        return column
    dates = (re.sub(r"^\d{4}-| 00:00:00", "", date) for date in column.filter(is_date).to_pylist())
    symbols = pa.array([_SYMBOL_OF_DATE.get(date) for date in dates], pa.string())
    return pc.replace_with_mask(column, is_date, symbols)
