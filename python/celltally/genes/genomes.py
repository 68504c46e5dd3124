"""Names that start with their genome, as Cell Ranger writes them: `GRCh38_CD4`, `mm10___Cd4`."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from celltally._utils.arrays import Integers

_ASSEMBLY = r"GRC[hmrz]\d+|(?:hg|mm|rn|dm|danRer)\d\d?|Rnor.?\d|mRatBN\d|human|mouse|rat"
_VERSION = r"\.p?\d+(?=[-_])|[-_.]20\d\d[-.]A|[-_]\d\.\d\.\d|[-_]premrna"
# Shorter names of genomes are padded with underscores. Seurat makes those dashes, and R dots.
_PREFIX = re.compile(
    rf"(?i)^((?:{_ASSEMBLY})(?:{_VERSION})*(?=[-_.])|[a-z][a-z\d]*(?=___|---))[-_.]+"
)


@dataclass(frozen=True)
class Genome:
    name: str  # empty for names without a prefix
    rows: Integers
    genes: pd.DataFrame  # those rows, without the prefix


def genomes(genes: pd.DataFrame) -> list[Genome]:
    """The table's genes by genome. Most tables have no prefixes, and make one nameless genome."""
    few = genes.index[:: max(len(genes) // 20, 1)]
    if 2 * sum(bool(_PREFIX.match(str(name))) for name in few) <= len(few):
        return [Genome("", np.arange(len(genes)), genes)]
    prefixes = genes.index.str.extract(_PREFIX, expand=False).fillna("")
    bare = genes.map(_without_prefix).set_axis(genes.index.map(_without_prefix))
    parts = pd.RangeIndex(len(genes)).groupby(prefixes)
    return [Genome(str(name), rows.to_numpy(), bare.iloc[rows]) for name, rows in parts.items()]


def _without_prefix(name: object) -> object:
    return _PREFIX.sub("", name) if isinstance(name, str) else name
