"""Counts times a factor for each cell, block by block."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from celltally._utils.arrays import Floats
from celltally._utils.errors import InputError, listing
from celltally._utils.progress import progress
from celltally.data.cells import Block
from celltally.data.matrices import Matrix, checked, taking_genes
from celltally.io.cells.reader import OpenSource


def aligned_matrix(source: OpenSource) -> Matrix:
    """The counts of every column of the source's X, also where they come from raw."""
    dataset, key = source.dataset, source.layer
    if dataset is None or key is None:
        return source.matrix
    matrix, own = dataset.layers[key].matrix(), dataset.layers[key].genes().index
    wanted = dataset.genes().index
    if own.equals(wanted):
        return matrix
    single = np.flatnonzero(~own.duplicated(keep=False))
    places = own[single].get_indexer(wanted)
    if (places < 0).any():
        raise InputError(
            f"the counts of {dataset.name} are in raw, which lacks or repeats "
            f"{listing(wanted[places < 0], 3)}; normalize raw.to_adata() instead"
        )
    return taking_genes(dataset.name, matrix, single[places])


def scaled_blocks(name: str, matrix: Matrix, scale: Floats) -> Iterator[Block]:
    """New blocks, which share nothing with the source."""
    with progress(f"normalizing {name}", matrix.shape[0] * matrix.shape[1]) as advance:
        for block in matrix.blocks():
            cells, genes = block.counts.shape
            own = scale[block.first_cell : block.first_cell + cells]
            yield replace(block, counts=_scaled(checked(name, block.counts), own))
            advance(cells * genes)


def scaled_dask_array(array: Any, scale: Floats) -> Any:
    """The product, still lazy."""
    import dask.array

    by_cell = dask.array.from_array(scale, (array.chunks[0],))
    meta = _scaled(array._meta, np.ones(array._meta.shape[0]))
    return dask.array.blockwise(_scaled, "ij", array, "ij", by_cell, "i", meta=meta)


def _scaled(counts: Any, scale: Floats) -> Any:
    dtype = np.float64 if counts.dtype == np.float64 else np.float32
    if not sparse.issparse(counts):
        return np.multiply(counts, scale[:, None], dtype=dtype)
    scale = scale.astype(dtype)
    by_cell = counts.format == "csr"
    values = np.repeat(scale, np.diff(counts.indptr)) if by_cell else scale[counts.indices]
    values *= counts.data
    product = type(counts)((values, counts.indices.copy(), counts.indptr.copy()), counts.shape)
    if not scale.all():
        product.eliminate_zeros()
    return product
