"""AnnData on disk, as .h5ad or .zarr: only the columns and the matrix that are needed are read."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import pandas as pd

from celltally._utils.errors import InputError
from celltally.data.dataset import Dataset, Layer, reading, refuse_saved_reference
from celltally.data.matrices import (
    BLOCK_VALUES,
    Matrix,
    compressed_matrix,
    even_edges,
    sliced_matrix,
)

from .chunks import load_filters, read_rows

# Opens the store anew for each read, so that no file stays open or locked.
Opener = Callable[[], AbstractContextManager[Any]]


@contextmanager
def opened(path: Path, name: str | None = None) -> Iterator[Any]:
    """The root group of an HDF5 file or a Zarr store."""
    with reading(name or str(path)):
        if path.is_dir():
            import zarr

            yield zarr.open_group(path, mode="r")
        else:
            with h5py.File(path, "r") as file:
                yield file


def _has_tables(root: Any) -> bool:
    """Whether the annotations are stored by column, as since anndata 0.7."""
    return "_index" in root["obs"].attrs


def open_store(path: Path) -> Dataset | None:
    """The data set in a .h5ad file or a .zarr folder; None if it is too old to read in parts."""
    name, opener = str(path), partial(opened, path)
    anywhere = partial(opened, path.absolute(), name)  # Dask's workers have their own folders

    def matrix_at(key: str) -> Matrix:
        return replace(stored_matrix(name, anywhere, key), is_stored=True)

    with opener() as root:
        if "obs" not in root or "var" not in root:
            raise InputError(f"{name} is neither an AnnData nor a 10x file: it lacks obs or var")
        refuse_saved_reference(name, root.get("uns", {}))
        if not _has_tables(root):
            return None
        places = {"X": ("X", "var"), "raw": ("raw/X", "raw/var")}
        places |= {f"layers/{key}": (f"layers/{key}", "var") for key in root.get("layers", ())}
        layers = {
            key: Layer(
                _shape(root[matrix])[1],
                cache(partial(_genes, opener, var)),
                cache(partial(matrix_at, matrix)),
            )
            for key, (matrix, var) in places.items()
            if matrix in root and root[matrix].attrs.get("encoding-type") != "null"
        }
        obs = root["obs"].attrs
        columns = {key: partial(_annotation, opener, key) for key in obs["column-order"]}
        index = obs["_index"]
        organism = _stored_text(root["uns/organism"]) if "uns/organism" in root else None

    def cell_names() -> pd.Index:
        return pd.Index(_annotation(opener, index))

    return Dataset(name, cell_names, layers, columns, origin=path, organism=organism)


def _stored_text(node: Any) -> str | None:
    if node.attrs.get("encoding-type") != "string":
        return None
    return str(node.asstr()[()] if isinstance(node, h5py.Dataset) else node[()])


def read_whole(path: Path) -> Any:
    """The AnnData in a file of any age, in memory."""
    import anndata

    load_filters()
    with warnings.catch_warnings(action="ignore"):  # of the old format, and of repeated names
        return anndata.read_zarr(path) if path.is_dir() else anndata.read_h5ad(path)


def _annotation(opener: Opener, key: str) -> Any:
    with opener() as root:
        return _column(root["obs"], key)


def _genes(opener: Opener, key: str) -> pd.DataFrame:
    with opener() as root:
        return read_annotations(root[key], _may_describe_genes)


def read_annotations(table: Any, wanted: Callable[[Any], bool] = lambda _: True) -> pd.DataFrame:
    """A stored obs or var, with the columns whose nodes are `wanted`."""
    columns = {
        key: _column(table, key) for key in table.attrs["column-order"] if wanted(table[key])
    }
    return pd.DataFrame(columns, index=pd.Index(_column(table, table.attrs["_index"])))


def _may_describe_genes(node: Any) -> bool:
    """Text and flags may; statistics do not."""
    return not hasattr(node, "dtype") or node.dtype.kind in "OSUTb" or "categories" in node.attrs


def _column(table: Any, key: str) -> Any:
    node = table[key]
    if hasattr(node, "dtype"):
        if "categories" not in node.attrs:
            return read_vector(node)
        codes, categories = node, read_vector(table[node.attrs["categories"]])  # anndata 0.7
    elif "mask" in node:
        values = read_vector(node["values"]).astype(object)
        return np.where(read_vector(node["mask"]), np.array(None), values)
    else:
        codes, categories = node["codes"], _column(node, "categories")
    return pd.Categorical.from_codes(read_vector(codes), categories)


def read_vector(array: Any) -> Any:
    """A one-dimensional array, with any text as Python strings."""
    values = read_rows(array, 0, array.shape[0])
    if array.dtype.kind not in "OSUT":
        return values
    if isinstance(array, h5py.Dataset):
        return np.array([text.decode() for text in values.tolist()], object)
    return values.astype(object)


def _shape(node: Any) -> tuple[int, int]:
    if hasattr(node, "dtype"):
        cells, genes = node.shape
    else:
        cells, genes = node.attrs["shape" if "shape" in node.attrs else "h5sparse_shape"]
    return int(cells), int(genes)


def stored_matrix(name: str, opener: Opener, key: str) -> Matrix:
    """The dense or sparse matrix that AnnData wrote under `key`."""
    with opener() as root:
        node = root[key]
        shape = _shape(node)
        if not hasattr(node, "dtype"):
            encoding = node.attrs.get("encoding-type") or node.attrs["h5sparse_format"]
            return stored_sparse(name, opener, key, shape, by_gene=encoding.startswith("csc"))
        chunk_rows = node.chunks[0] if node.chunks else 1

    def read(start: int, stop: int) -> Any:
        with opener() as root:
            return read_rows(root[key], start, stop)

    # Whole chunks are inflated once only, but tall ones must not make a block too large.
    rows = max(BLOCK_VALUES // max(shape[1], 1), 1)
    rows = min(max(rows - rows % chunk_rows, chunk_rows), 6 * rows)
    return sliced_matrix(shape, read, even_edges(shape[0], rows), overlap=True)


def stored_sparse(
    name: str, opener: Opener, key: str, shape: tuple[int, int], *, by_gene: bool
) -> Matrix:
    """The matrix in a group of three arrays: data, indices and indptr."""

    def entries(start: int, stop: int) -> tuple[Any, Any]:
        with opener() as root:
            values, indices = root[key]["data"], root[key]["indices"]
            return read_rows(values, start, stop), read_rows(indices, start, stop)

    with opener() as root:
        offsets = read_vector(root[key]["indptr"])
        parts = root[key]["data"], root[key]["indices"]
        stored = min(part.shape[0] for part in parts)
        # Zarr reads a lost chunk as zeros.
        if Path(name).is_dir() and any(_lacks_chunks(Path(name), part) for part in parts):
            raise InputError(f"{name} is damaged: {key} lacks some of its chunks; copy it again")
    return compressed_matrix(
        name, shape, offsets, entries, stored=stored, by_gene=by_gene, on_disk=True
    )


def _lacks_chunks(store: Path, array: Any) -> bool:
    """Counts the files, since Zarr's own count takes quadratic time."""
    (per_file,) = getattr(array, "shards", None) or array.chunks
    files = sum(file.is_file() for file in (store / array.path).rglob("*[0-9]"))
    return bool(files * per_file < array.shape[0])
