"""Counts times a factor for each cell, block by block."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from celltally._utils.arrays import Floats
from celltally._utils.errors import InputError, listing
from celltally._utils.progress import progress
from celltally.data.cells import Block
from celltally.data.matrices import Matrix, scaled_block, scaled_counts, taking_genes
from celltally.io.cells.reader import OpenSource


def aligned_matrix(source: OpenSource) -> Matrix:
    """The counts of every column of the source's X, also where they come from raw."""
    dataset, key = source.dataset, source.layer
    if dataset is None or key is None:
        return source.matrix
    matrix, own = dataset.layers[key].matrix(), dataset.layers[key].genes().index
    matrix = source.recovery(matrix) if source.recovery else matrix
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
            yield scaled_block(name, block, scale)
            advance(block.counts.shape[0] * block.counts.shape[1])


def scaled_dask_array(array: Any, scale: Floats) -> Any:
    """The product, still lazy."""
    import dask.array

    by_cell = dask.array.from_array(scale, (array.chunks[0],))
    meta = scaled_counts(array._meta, np.ones(array._meta.shape[0]))
    return dask.array.blockwise(scaled_counts, "ij", array, "ij", by_cell, "i", meta=meta)
