"""What the uploaded files offer to the form's lists: columns, layers, types and donors."""

from collections.abc import Iterable
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

from natsort import natsorted

from celltally.data.dataset import Dataset
from celltally.io.cells.label_table import LabelTable, join_labels, read_labels
from celltally.io.cells.labels import (
    SAMPLE_COLUMN,
    TYPE_COLUMN,
    Columns,
    as_labels,
    follows_cellxgene,
    header_labels,
)
from celltally.io.cells.reader import open_dataset
from celltally.io.cells.tables import Hints
from celltally.io.tables.side_tables import read_table
from celltally.reference.file import is_reference_file
from celltally.reference.reference import Reference

from .uploads import Uploads

_MOST_LABELS = 1000  # a column with more is no column of types or donors
# A field, the names that its column usually has, and the list that its labels fill.
_LABEL_FIELDS = (("cell_type", TYPE_COLUMN, "types"), ("sample", SAMPLE_COLUMN, "baseline"))


def reference_files(uploads: Uploads) -> list[Path]:
    """A 10x matrix stands for the lists of barcodes and features that came with it."""
    files = uploads.of("cells")
    return [file for file in files if ".mtx" in map(str.lower, file.suffixes)] or files


def offered(uploads: Uploads, options: dict[str, Any]) -> dict[str, Any]:
    """The entries of each list by field, and under "likely" the columns that look right."""
    lists: dict[str, Any] = {"likely": {}}
    for sheet in uploads.of("sample_sheet"):
        lists["batch"] = list(read_table(sheet, what="the sample sheet").columns)
    if not (files := reference_files(uploads)):
        return lists
    if is_reference_file(files[0]):
        return lists | {"types": list(Reference.load(files[0]).cell_types)}

    datasets, columns = zip(*_opened(tuple(files), *uploads.of("cell_labels")), strict=True)
    names = [name for name in columns[0] if all(name in own for own in columns)]
    lists["layer"] = [key.removeprefix("layers/") for key in datasets[0].layers]
    for field, pattern, filled in _LABEL_FIELDS:
        lists[field], lists["likely"][field] = names, next(filter(pattern.fullmatch, names), "")
        if (column := options.get(field)) in names:
            lists[filled] = _distinct(as_labels(own[column]()) for own in columns)
    if all(map(follows_cellxgene, columns)):  # the authors' own columns may come first
        lists["likely"] = {"cell_type": "cell_type", "sample": "donor_id"}
    if not names and all(dataset.names_may_be_labels for dataset in datasets):
        lists["types"] = _distinct(header_labels(data.cell_names()) for data in datasets)
    return lists


def close_files() -> None:
    """The reference's files are opened once, so this must be called when they change."""
    _opened.cache_clear()


@lru_cache(1)
def _opened(files: tuple[Path, ...], table: Path | None = None) -> list[tuple[Dataset, Columns]]:
    labels = None if table is None else read_labels(table)
    datasets = [open_dataset(file, hints=Hints(labels=labels)) for file in files]
    return [(data, _columns(data, labels)) for data in datasets if isinstance(data, Dataset)]


def _columns(dataset: Dataset, labels: LabelTable | None) -> Columns:
    if labels is not None:
        return {**dataset.columns, **join_labels(dataset, labels)}
    if not dataset.names_may_be_labels:
        return dataset.columns
    # Naming a table's column of text as the labels is what makes its rows the cells.
    rows = dataset.layers["X"].genes()
    return {str(key): partial(rows.get, key) for key in rows.columns}


def _distinct(labels: Iterable[Any]) -> list[str]:
    names = {name for part in labels for name in part.remove_unused_categories().categories}
    return natsorted(names) if len(names) <= _MOST_LABELS else []
