"""The columns that describe genes, which stand beside the samples in many tables."""

import re

import numpy as np
import pandas as pd

from celltally.genes.identifiers import ENTREZ_COLUMN, are_row_numbers

# In order of preference, as `plain_name` spells them.
LENGTH_COLUMNS = (
    *("effectivelength", "efflength", "transcriptlength", "txlength", "medianlength", "length"),
    *("lengthbp", "genelength", "exonlength", "exoniclength", "len", "width"),
    "transcriptlengthincludingutrsandcds",
)
# Columns of numbers that are no sample. Columns of text never are.
_DESCRIPTIVE = re.compile(
    r"(gene|transcript|tx)?(version|id|length(kb)?)|(percentage|percent|pct)(gene)?gc(content)?|gc(content|percent)"
    r"|(gene)?(name|symbol|description|biotype|type)|hgncid|taxid|basemean|log2foldchange|lfcse"
    r"|logfc|logcpm|aveexpr|pvalue|padj|adjpval|qvalue|fdr|unnamed0"
)
_LOCATION = re.compile(r"(gene|tx)?(chr|chrom|chromosome|seqnames?|strand)(name|scaffoldname)?")
_POSITION = re.compile(r"(gene|transcript|tx|chrom)?(start|end|stop)(position|pos|bp)?")
_PUNCTUATION = re.compile(r"[\W_]")


def plain_name(column: str) -> str:
    return _PUNCTUATION.sub("", column).lower()


def describes_genes(columns: list[str]) -> list[bool]:
    """Per column, whether its name says that it is annotation."""
    names = [plain_name(column) for column in columns]
    patterns = [_DESCRIPTIVE.pattern, *LENGTH_COLUMNS, _LOCATION.pattern]
    if any(map(_LOCATION.fullmatch, names)):  # else "start" and "end" may be times of sampling
        patterns.append(_POSITION.pattern)
    known = re.compile("|".join(patterns))
    return [bool(known.fullmatch(name) or ENTREZ_COLUMN.search(name)) for name in names]


def length_column(columns: pd.Index) -> int | None:
    """The position of the column that gives lengths."""
    names = [plain_name(column) for column in columns]
    return next((names.index(name) for name in LENGTH_COLUMNS if name in names), None)


def without_row_numbers(genes: pd.DataFrame) -> pd.DataFrame:
    """Where rows were merely numbered, the names are in the most varied other column."""
    if genes.columns.empty or genes.index.name or not are_row_numbers(genes.index):
        return genes
    position = int(np.argmax(genes.nunique().to_numpy() >= 0.9 * genes.nunique().max()))
    names = pd.Index(genes.iloc[:, position].fillna(""), dtype=object)
    return genes.iloc[:, np.arange(genes.shape[1]) != position].set_axis(names)
