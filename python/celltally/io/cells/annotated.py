"""AnnData objects: in memory, views, backed by a file, or backed by Dask."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from celltally.data.dataset import Dataset, Layer, reading, refuse_saved_reference
from celltally.data.matrices import Matrix, memory_matrix, sliced_matrix


def open_anndata(adata: Any, name: str | None = None) -> Dataset:
    """The data set in an AnnData, which is only ever read."""
    name = name or str(adata.filename or "the AnnData")
    refuse_saved_reference(name, adata.uns)

    def layer(owner: Any, values: Callable[[], Any]) -> Layer:
        matrix = cache(lambda: _matrix(name, values()))
        return Layer(owner.n_vars, lambda: _in_memory(owner.var), matrix)

    layers = {
        f"layers/{key}": layer(adata, partial(adata.layers.__getitem__, key))
        for key in adata.layers
        if key is not None
    }
    main = cache(lambda: adata.X)  # a view makes its matrix anew at each access
    if "X" in adata.file if adata.isbacked else main() is not None:
        layers["X"] = layer(adata, main)
    if (raw := adata.raw) is not None:
        layers["raw"] = layer(raw, lambda: raw.X)
    columns = {str(key): partial(_column, adata.obs, key) for key in adata.obs.columns}
    organism = stated if isinstance(stated := adata.uns.get("organism"), str) else None
    return Dataset(name, lambda: adata.obs_names, layers, columns, origin=adata, organism=organism)


def _in_memory(table: Any) -> pd.DataFrame:
    return table if isinstance(table, pd.DataFrame) else table.to_memory()


def _column(obs: Any, key: Any) -> Any:
    return obs[key] if isinstance(obs, pd.DataFrame) else obs[[key]].to_memory()[key]


def _matrix(name: str, values: Any) -> Matrix:
    if sparse.issparse(values) or isinstance(values, np.ndarray | pd.DataFrame):
        return memory_matrix(name, values)
    if hasattr(values, "dask"):
        return _dask_matrix(values)
    from .stores import stored_matrix

    @contextmanager
    def opener() -> Iterator[Any]:
        with reading(name):
            yield {"X": getattr(values, "group", values)}

    return stored_matrix(name, opener, "X")


def _dask_matrix(array: Any) -> Matrix:
    """Without a client, the chunks are computed one after another."""
    by_gene = array.numblocks[0] == 1 and array.numblocks[1] > 1

    def read(start: int, stop: int) -> Any:
        return (array[:, start:stop] if by_gene else array[start:stop]).compute()

    edges = sorted({0, *np.cumsum(array.chunks[by_gene]).tolist()})
    matrix = sliced_matrix(array.shape, read, edges, by_gene=by_gene, overlap=True)
    return replace(matrix, dask_array=array)
