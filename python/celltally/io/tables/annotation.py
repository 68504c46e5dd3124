"""The columns that describe genes, which stand beside the samples in many tables."""

import re
from itertools import compress, pairwise

import numpy as np
import pandas as pd

from celltally._utils.errors import InputError, listing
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
    r"|(gene)?(name|symbol|description|biotype|type)|hgncid|taxid|unnamed0"
)
# The results of DESeq2, edgeR, limma, Seurat, Cuffdiff and sleuth. A contrast's name may be added.
_STATISTIC = re.compile(
    r"(?i)(?<![a-z\d])(base.?mean[ab]?|(avg.?)?log.?(2|10)?.?(fc|fold.?change|ratio)|fold.?change|lfc.?se"
    r"|ave.?expr|(adj.?)?p.?val(ue)?s?|p.?adj(ust(ed)?)?|q.?val(ue)?|fdr|(test|wald).?stat)(?![a-z\d])"
    r"|^log.?cpm$|^pct\.[12]$"
)
# These could name a sample or a cell type, unless they stand next to such a column.
_SHORT_STATISTIC = re.compile(
    r"(?i)(.*[\W_])?(stat|lfc|svalue)([\W_].*)?|[tbfzp]|lr|fc|se|df|rank|score|statistic|ci.[lr]|dispersion"
    r"|se_b|(mean|var)_obs|tech_var|(smooth_|final_)?sigma_sq"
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
    return [
        bool(is_statistic or known.fullmatch(name) or ENTREZ_COLUMN.search(name))
        for name, is_statistic in zip(names, _are_statistics(columns), strict=True)
    ]


def refuse_statistics(columns: list[str], source: str) -> None:
    """Say why a table of test results has no samples."""
    if found := list(compress(columns, _are_statistics(columns))):
        raise InputError(
            f"{source} holds the results of a test for differential expression "
            f"({listing(found, 3)}) and no samples; give the counts that were tested"
        )


def _are_statistics(columns: list[str]) -> list[bool]:
    found = [bool(_STATISTIC.search(column)) for column in columns]
    if sum(found) < 2:  # alone, such a word inside a name may be a sample's
        return [bool(_STATISTIC.fullmatch(column)) for column in columns] if any(found) else found
    for step in (1, -1):
        order = range(len(columns))[::step]
        for before, at in pairwise(order):
            found[at] |= found[before] and bool(_SHORT_STATISTIC.fullmatch(columns[at]))
    return found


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
