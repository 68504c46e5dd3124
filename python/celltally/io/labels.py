"""Each cell's type and sample, from the data set's own columns."""

from typing import Any

import numpy as np
import pandas as pd

from ..errors import InputError, listing
from .dataset import Dataset

ONE_SAMPLE = "all"
# What pandas makes of a missing value when a column is turned into text.
_MISSING = ("", "nan", "<NA>")


def label_cells(
    dataset: Dataset, cell_type: str | None, sample: str | None, cell_labels: Any
) -> tuple[pd.Categorical, pd.Categorical]:
    """The type and the sample of each cell."""
    for option, column in (("cell_type", cell_type), ("sample", sample or cell_type)):
        if column not in dataset.columns:
            raise InputError(
                f"{dataset.name} has no column {column!r}; `{option}` can be {listing(dataset.columns, 40)}"
            )
    types = as_labels(dataset.columns[cell_type]())
    if sample is None:
        return types, pd.Categorical.from_codes(np.zeros(len(types), np.int8), [ONE_SAMPLE])
    return types, as_labels(dataset.columns[sample]())


def as_labels(values: Any) -> pd.Categorical:
    """Labels as text, with missing ones marked so."""
    given = pd.Categorical(values)
    texts = [_text(label) for label in given.categories]
    recoded, names = pd.factorize(
        np.array([None if text.strip() in _MISSING else text for text in texts], object)
    )
    return pd.Categorical.from_codes(np.append(recoded, -1)[given.codes], names, validate=False)


def _text(label: Any) -> str:
    # One missing value turns a column of cluster numbers into floats.
    return str(int(label) if isinstance(label, float) and label.is_integer() else label)
