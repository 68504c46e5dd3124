"""R's matrices of genes by cells, read in blocks of columns. R is called on this thread only."""

from collections.abc import Callable
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
import pandas as pd

from celltally._utils.errors import InputError
from celltally.data.cells import GeneSet
from celltally.data.matrices import (
    BLOCK_VALUES,
    VIEWS_PER_BLOCK,
    Matrix,
    checked,
    compressed_matrix,
    sliced_matrix,
)

Part = dict[str, Any]
Reader = Callable[[int, int], Any]


def _spans(parts: list[Part]) -> list[tuple[int, int]]:
    return list(pairwise(accumulate((int(part["cells"]) for part in parts), initial=0)))


def gene_sets(parts: list[Part]) -> tuple[GeneSet, ...]:
    """The genes of each run of cells, where there are several runs."""
    if len(parts) == 1:
        return ()
    return tuple(
        GeneSet(part["name"], slice(*span), pd.Index(list(part["genes"]), object))
        for part, span in zip(parts, _spans(parts), strict=True)
    )


def stacked_matrix(name: str, parts: list[Part], genes: pd.Index) -> Matrix:
    """The parts' cells one after another, over `genes`."""
    from scipy import sparse

    spans, readers = _spans(parts), []
    edges: list[int] = []
    for part, (first, last) in zip(parts, spans, strict=True):
        own = pd.Index(list(part["genes"]), object)
        readers.append(_reader(name, part))
        block_values = BLOCK_VALUES * (VIEWS_PER_BLOCK // 2 if part["is_sparse"] else 1)
        if not own.equals(genes):
            readers[-1] = _widened(name, readers[-1], genes.get_indexer(own), len(genes))
        elif part["in_memory"]:
            block_values *= VIEWS_PER_BLOCK
        edges += range(first, last, max(block_values // max(len(genes), 1), 1))

    def read(start: int, stop: int) -> Any:
        pieces = [
            reader(max(start, first) - first, min(stop, last) - first)
            for reader, (first, last) in zip(readers, spans, strict=True)
            if start < last and first < stop
        ]
        if len(pieces) == 1:
            return pieces[0]
        return sparse.vstack([sparse.csr_array(checked(name, piece)) for piece in pieces], "csr")

    cells = spans[-1][1]
    return sliced_matrix((cells, len(genes)), read, [*edges, cells])


def _reader(name: str, part: Part) -> Reader:
    """Blocks of a matrix in R's memory are views of it. R slices any other class."""

    def opened(start: int, stop: int) -> Reader:
        return _views(name, part["read"](start, stop), (stop - start, len(part["genes"])))

    if part["in_memory"]:
        return opened(0, int(part["cells"]))
    return lambda start, stop: opened(start, stop)(0, stop - start)


def _views(name: str, block: dict[str, Any], shape: tuple[int, int]) -> Reader:
    values = block["values"]
    if "offsets" not in block:
        if values.size != shape[0] * shape[1]:
            raise InputError(f"{name} is damaged: its names do not fit its matrix")
        return lambda start, stop: values.reshape(shape)[start:stop]
    indices = block["indices"]
    rows = compressed_matrix(
        name,
        shape,
        block["offsets"],
        lambda start, stop: (values[start:stop], indices[start:stop]),
        stored=min(len(values), len(indices)),
        by_gene=False,
        on_disk=False,
    ).rows
    assert rows is not None
    return rows


def _widened(name: str, reader: Reader, places: Any, width: int) -> Reader:
    """The reader's blocks with each gene moved to its place, and zeros elsewhere."""
    from scipy import sparse

    places = places.astype(np.int32)

    def read(start: int, stop: int) -> Any:
        block = checked(name, reader(start, stop))
        block = block if sparse.issparse(block) else sparse.csr_array(block)
        wide = sparse.csr_array((stop - start, width))
        wide.data, wide.indices, wide.indptr = block.data, places[block.indices], block.indptr
        return wide

    return read
