"""What the uploaded files offer to the form's lists: columns, layers, types and donors."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from natsort import natsorted

from ..errors import InputError
from ..io.cells import open_dataset
from ..io.dataset import Dataset
from ..io.label_table import join_labels, read_labels
from ..io.labels import SAMPLE_COLUMN, TYPE_COLUMN, as_labels, label_cells
from ..io.reference_file import is_reference_file
from ..io.tables import read_table
from ..reference import Reference
from .uploads import Uploads

_MOST_LABELS = 1000  # a column with more is no column of types or donors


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

    tables = uploads.of("cell_labels")
    labels = read_labels(tables[0]) if tables else None
    datasets = [open_dataset(file) for file in files]
    opened = [dataset for dataset in datasets if isinstance(dataset, Dataset)]
    columns = [
        {**dataset.columns, **(join_labels(dataset, labels) if labels else {})}
        for dataset in opened
    ]
    names = [name for name in columns[0] if all(name in own for own in columns)]
    lists |= {"cell_type": names, "sample": names}
    lists["layer"] = [key.removeprefix("layers/") for key in opened[0].layers]
    for field, pattern, shown in (
        ("cell_type", TYPE_COLUMN, "types"),
        ("sample", SAMPLE_COLUMN, "baseline"),
    ):
        lists["likely"][field] = next(filter(pattern.fullmatch, names), "")
        if (column := options.get(field)) in names:
            lists[shown] = _distinct(as_labels(own[column]()) for own in columns)
    if not names:
        with suppress(InputError):  # the run will say that labels are missing
            lists["types"] = _distinct(label_cells(data, None, None, None)[0] for data in opened)
    return lists


def _distinct(labels: Iterable[Any]) -> list[str]:
    names = {name for part in labels for name in part.remove_unused_categories().categories}
    return natsorted(names) if len(names) <= _MOST_LABELS else []
