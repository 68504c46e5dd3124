"""Each cell's type and sample: from the data set's columns, a label table, or the header."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from celltally._utils.decisions import note
from celltally._utils.errors import InputError, listing
from celltally._utils.missing import IN_LABELS
from celltally.data.dataset import Dataset
from celltally.io.bulk.formats import TOTAL

from .label_table import LabelTable, join_labels

ONE_SAMPLE = "all"
TYPE_COLUMN = re.compile(r"(?i)cell[_. ]?types?|(cell[_. ]?)?(type|label|annotation)s?")
SAMPLE_COLUMN = re.compile(r"(?i)(sample|donor|subject|patient|individual)([_. ]?(id|name))?")
# R and pandas number a repeated header as T, T.1, T.2; people write T_rep1, T_rep2.
_NUMBERED, _REPLICATE = re.compile(r"\.\d+$"), re.compile(r"(?i)[_. -]rep(licate)?[_. -]?\d+$")
_POSITION = re.compile(r"(?<=.)\.\.\.\d+$")  # readr and readxl add the column's number: T...2
_NO_TYPE = re.compile(
    r"(?i)(unknown|unassigned|unlabell?ed|unannotated|unclassified|unidentified|undetermined"
    r"|undefined|not[_. ](assigned|annotated|applicable|available))([_. ](cells?|cell[_. ]?type))?"
)

Columns = Mapping[str, Callable[[], Any]]


@dataclass(frozen=True)
class Labelled:
    types: pd.Categorical
    samples: pd.Categorical
    columns: Columns  # the data set's, and those of the label table
    used: tuple[str | None, ...] = ()  # the columns that the labels are from


def label_cells(
    dataset: Dataset, cell_type: str | None, sample: str | None, labels: LabelTable | None
) -> Labelled:
    """The type and the sample of each cell."""
    columns, owner = dataset.columns, dataset.name
    if labels is not None:
        owner, table = labels.name, join_labels(dataset, labels)
        columns = {**columns, **table}
        if cell_type is None and not follows_cellxgene(table):
            cell_type, sample = _find_columns(owner, list(table), sample)
    elif not columns:
        if dataset.names_may_be_labels and cell_type is None and sample is None:
            types = header_labels(dataset.cell_names())
            if 2 * len(types.categories) <= len(types):
                return Labelled(types, one_sample(len(types)), columns)
        raise InputError(
            f"{dataset.name} carries no labels; give a table of names, cell types and samples "
            "as `cell_labels`"
        )
    if follows_cellxgene(columns) and None in (cell_type, sample):
        cell_type, sample = cell_type or "cell_type", sample or "donor_id"
        note(
            f"{owner} has CELLxGENE's columns: cell types from {cell_type!r}, "
            f"samples from {sample!r}",
            "cellxgene",
        )

    types = column_labels(owner, columns, "cell_type", cell_type)
    if sample is not None:
        samples = column_labels(owner, columns, "sample", sample)
        return Labelled(types, samples, columns, (cell_type, sample))
    for key in filter(SAMPLE_COLUMN.fullmatch, columns):
        if key != cell_type and len(as_labels(columns[key]()).categories) > 1:
            note(f"{owner}: taking all cells as one sample, since `sample` is not set to {key!r}")
            break
    return Labelled(types, one_sample(len(types)), columns, (cell_type,))


def follows_cellxgene(columns: Columns) -> bool:
    """Whether the columns are those of CELLxGENE's schema, as in its files and its Census."""
    return all(key in columns for key in ("cell_type", "donor_id", "assay", "suspension_type"))


def is_no_type(label: str) -> bool:
    """Whether a label only says that the cell's type is not known."""
    return bool(_NO_TYPE.fullmatch(label.strip()))


def one_sample(cells: int) -> pd.Categorical:
    """The samples of cells that name none."""
    return pd.Categorical.from_codes(np.zeros(cells, np.int8), [ONE_SAMPLE])


def column_labels(owner: str, columns: Columns, option: str, key: str | None) -> pd.Categorical:
    """The column that the user's `option` names."""
    offered = listing(columns, most=60)
    if key is None:
        raise InputError(f"set `{option}` to one of the columns of {owner}: {offered}")
    if not isinstance(key, str | int):
        raise InputError(f"`{option}` is the name of a column; give labels as `cell_labels`")
    if str(key) not in columns:
        raise InputError(f"{owner} has no column {key!r} for `{option}`; it has {offered}")
    return as_labels(columns[str(key)]())


def _find_columns(owner: str, keys: list[str], sample: str | None) -> tuple[str | None, str | None]:
    """The columns of types and samples, by name, or else by ReDeconv's order: type, sample."""
    keys = [key for key in keys if key != sample]
    types = list(filter(TYPE_COLUMN.fullmatch, keys))
    samples = [sample] if sample else list(filter(SAMPLE_COLUMN.fullmatch, keys))
    others = [key for key in keys if key not in (*types, *samples)]
    if len(keys) + bool(sample) <= 2:
        types = types or [others.pop(0)] if others or types else []
        samples = samples or others
    if len(types) != 1 or len(samples) > 1:
        return None, sample
    if len(keys) > 1:
        donors = f", samples from {samples[0]!r}" if samples else ", all as one sample"
        note(f"{owner}: cell types from the column {types[0]!r}{donors}")
    return types[0], samples[0] if samples else None


def header_labels(names: pd.Index) -> pd.Categorical:
    """The types in a header of labels, without the numbers that tell replicates apart."""
    plain = [_POSITION.sub("", name) for name in names]
    given = set(plain)
    stems = [_NUMBERED.sub("", name) for name in plain]
    labels = [stem if stem in given else name for stem, name in zip(stems, plain, strict=True)]
    if TOTAL.fullmatch(labels[-1]):
        labels[-1] = ""
    return as_labels([_REPLICATE.sub("", label) for label in labels])


def as_labels(values: Any) -> pd.Categorical:
    """Labels as text, with missing ones marked so."""
    given = pd.Categorical(values)
    texts = _alike_as_one([_text(label) for label in given.categories])
    recoded, names = pd.factorize(
        np.array([None if text.strip() in IN_LABELS else text for text in texts], object)
    )
    codes = np.append(recoded, -1).astype(given.codes.dtype)[given.codes]
    return pd.Categorical.from_codes(codes, names, validate=False)


def _alike_as_one(texts: list[str]) -> list[str]:
    """Labels that differ only in spaces, or in how an accent is encoded, are one. Others stay."""
    even = [" ".join(unicodedata.normalize("NFC", text).split()) for text in texts]
    spellings = Counter(even)
    return [
        plain if spellings[plain] > 1 else text for plain, text in zip(even, texts, strict=True)
    ]


def _text(label: Any) -> str:
    if isinstance(label, bytes):
        return label.decode()
    # One missing value turns a column of cluster numbers into floats.
    return str(int(label) if isinstance(label, float) and label.is_integer() else label)
