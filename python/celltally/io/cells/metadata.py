"""What the other columns of a data set tell about its cells, by their conventional names."""

import re
from collections.abc import Callable, Iterator
from functools import cache, partial

import numpy as np
import pandas as pd

from celltally._utils.arrays import Floats
from celltally.data.cells import Batches

from .labels import Columns, as_labels
from .selection import only

_SUFFIX = r"([_. ]?(id|uuid|name|number|label|type))?"
_STUDY = re.compile(rf"(?i)(study|data[_. ]?set|project|cohort|publication){_SUFFIX}")
_ASSAY = re.compile(
    r"(?i)(\w+[_. ])?(assay|protocol|tech|technology|platform|chemistry|method|kit)"
)
_BATCH = re.compile(
    r"(?i)(\w+[_. ])?(study|dataset|batch|library|lane|run|channel|pool|plate|experiment|lab"
    rf"|laboratory|site|cent(er|re)|source|origin|sample|donor|subject|patient|individual){_SUFFIX}"
    r"|orig[_.]ident"
)
# As Seurat, Scanpy, scater and others name a cell's total when they first read the counts.
_TOTALS = re.compile(
    r"(?i)nCount_(RNA|originalexp)|total[_.]?(counts?|umis?)|n[_.]?(counts?|umis?)|umi[_.]counts?"
    r"|sum|raw_sum|lib(rary)?[_.]?size"
)
_SPECIES = {"Homo sapiens": "human", "Mus musculus": "mouse", "Rattus norvegicus": "rat"}


def find_batches(columns: Columns, used: tuple[str | None, ...]) -> tuple[Batches, ...]:
    """The columns that may divide a sample by how it was sequenced, studies first."""
    found = {}
    for kind, pattern in (("study", _STUDY), ("assay", _ASSAY), ("batch", _BATCH)):
        for key in filter(pattern.fullmatch, columns):
            if key not in used and key not in found:
                found[key] = Batches(key, kind, cache(partial(_labels, columns[key])))
    return tuple(found.values())


def _labels(column: Callable[[], object]) -> pd.Categorical:
    return as_labels(column())


def stated_totals(columns: Columns) -> Iterator[tuple[str, Floats]]:
    """Each column that states the cells' total counts."""
    for key in filter(_TOTALS.fullmatch, columns):
        yield key, np.asarray(pd.to_numeric(np.asarray(columns[key]()), errors="coerce"), float)


def describe(columns: Columns, organism: str | None, types: pd.Categorical) -> dict[str, str]:
    """The species, assay and suspension of the labelled cells, where they are stated."""

    def stated(key: str) -> str:
        values = only(as_labels(columns[key]()), types.codes >= 0) if key in columns else None
        return "" if values is None else ", ".join(sorted(values.dropna().unique()))

    organism = organism or stated("organism")
    found = {
        "species": _SPECIES.get(organism, organism),
        "assay": stated("assay"),
        "suspension": stated("suspension_type"),
    }
    return {key: text for key, text in found.items() if text}
