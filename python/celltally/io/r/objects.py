"""Seurat, SingleCellExperiment and other R objects, as the R package's extract.R describes them."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from celltally._utils.decisions import note
from celltally._utils.errors import InputError
from celltally._utils.names import are_among
from celltally.data.dataset import Dataset, Layer
from celltally.genes.identifiers import ENTREZ_COLUMN
from celltally.io.tables.annotation import length_column

from .matrices import gene_sets, stacked_matrix

Description = dict[str, Any]


@dataclass(frozen=True, eq=False)
class RObject:
    """An object that stays in R, with the two ways to ask for its description."""

    describe_cells: Callable[[str | None], Description]
    describe_bulk: Callable[[str | None], Description]
    kind: str  # its R class
    path: str | None = None

    @property
    def name(self) -> str:
        return self.path or f"the {self.kind} object"


def is_r_source(source: Any) -> bool:
    """Whether `source` is an .rds file, an rpy2 object, or an object from the R package."""
    if isinstance(source, str | os.PathLike):
        return Path(source).suffix.lower() == ".rds"
    return isinstance(source, RObject) or hasattr(type(source), "__sexp__")


def _as_r_object(source: Any) -> RObject:
    if isinstance(source, RObject):
        return source
    from .session import open_in_r

    return RObject(*open_in_r(source))


def held_in_r(source: Any) -> Any:
    """An .rds file or rpy2 object opened once, for several readers. Any other source as it is."""
    return _as_r_object(source) if is_r_source(source) else source


def read_r_layout(source: Any, layer: str | None) -> Description | None:
    """The coordinates, sections and images of an R object's spots, if it has any."""
    return _as_r_object(source).describe_cells(layer)["layout"]()


def open_r_cells(source: Any, layer: str | None = None) -> Dataset:
    """The data set in an R object. For a Seurat object, `layer` names the assay."""
    held = _as_r_object(source)
    found = _noted(held.describe_cells(layer), held.name)
    if not found["layers"]:
        raise InputError(f"{held.name} holds no expression matrix")
    keys = [f"layers/{name}" for name in found["layer_names"]] or ["X"]
    if len(keys) == 1 and layer is None:
        keys = ["X"]
    columns = zip(found["column_names"], found["columns"], strict=True)
    return Dataset(
        held.name,
        cache(lambda: pd.Index(list(found["cell_names"]()), object)),
        {key: _layer(held.name, parts) for key, parts in zip(keys, found["layers"], strict=False)},
        {name: partial(_described_column, describe) for name, describe in columns},
        names_may_be_labels=found["is_table"],
        gene_sets=gene_sets(found["layers"][0]),
    )


def read_r_bulk(source: Any, unit: str | None) -> tuple[pd.DataFrame, str | None]:
    """An R object's expression in the declared `unit`, and the unit that the object states for it.

    What the object knows of its genes becomes further levels of the index.
    """
    held = _as_r_object(source)
    found = _noted(held.describe_bulk(unit), held.name)
    table = as_table(found["table"])
    about = dict(zip(found["gene_columns"], map(as_column, found["genes"]), strict=True))
    kept = [name for name in about if about[name].dtype.kind == "O" or ENTREZ_COLUMN.search(name)]
    if (place := length_column(pd.Index(list(about)))) is not None:
        kept.append(list(about)[place])
    if kept:
        levels = [table.index, *(about[name] for name in kept)]
        table.index = pd.MultiIndex.from_arrays(levels, names=[table.index.name, *kept])
    return table, found["unit"]


def _noted(description: Description, name: str) -> Description:
    for text in description["notes"]:
        note(f"{name}: {text}")
    return description


def _layer(name: str, parts: list[Description]) -> Layer:
    tables = [_genes(part) for part in parts]
    genes = tables[0]
    for table in tables[1:]:
        genes = pd.concat([genes, table[~are_among(table.index, genes.index)]])
    return Layer(len(genes), lambda: genes, cache(lambda: stacked_matrix(name, parts, genes.index)))


def _genes(part: Description) -> pd.DataFrame:
    columns = zip(part["identifier_names"], map(as_column, part["identifiers"]), strict=True)
    return pd.DataFrame(dict(columns), pd.Index(list(part["genes"]), object))


def _described_column(describe: Callable[[], Description]) -> Any:
    return as_column(describe())


def as_column(column: Description) -> Any:
    """An R vector, with NaN for each NA."""
    if column["kind"] in ("numbers", "flags"):
        return np.array(column["values"], bool if column["kind"] == "flags" else None)
    text = pd.Categorical.from_codes(np.array(column["codes"]), list(column["levels"]))
    return text if column["kind"] == "factor" else np.asarray(text, object)


def as_table(table: Description) -> pd.DataFrame:
    """An R data frame or matrix. A matrix of numbers is not copied."""
    rows, names = int(table["rows"]), list(table["names"])
    if "values" in table:
        frame = pd.DataFrame(table["values"].reshape(len(names), rows).T, copy=False)
    else:
        frame = pd.DataFrame(dict(enumerate(map(as_column, table["columns"]))), range(rows))
    frame.columns = pd.Index(names, object)
    if table["index"] is not None:
        frame.index = pd.Index(as_column(table["index"]))
    for axis, name in zip(frame.axes, table["axes"], strict=False):
        axis.name = name or None
    return frame
