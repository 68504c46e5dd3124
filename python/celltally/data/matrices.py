"""Cells-by-genes matrices, wherever they lie, cut into blocks of a bounded size."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np

from celltally._utils.arrays import Flags, Floats, Integers
from celltally._utils.errors import InputError
from celltally._utils.threads import thread_count

from .cells import Block

BLOCK_VALUES = 2**23
# Blocks of a matrix in memory are views. They only keep progress and Ctrl-C prompt.
VIEWS_PER_BLOCK = 16


@dataclass(frozen=True)
class Matrix:
    """A matrix with cells in rows."""

    shape: tuple[int, int]
    blocks: Callable[[], Iterator[Block]]
    # Reads a range of cells, where the layout lets that be done without reading the rest.
    rows: Callable[[int, int], Any] | None = None
    dask_array: Any = None
    spans: Sequence[
        tuple[int, int]
    ] = ()  # the range of `rows`, or else of `columns`, in each block
    is_stored: bool = False  # it is read from a path, so its readers can be sent to other processes
    columns: Callable[[int, int], Any] | None = None  # as `rows`, for a range of genes


def sliced_matrix(
    shape: tuple[int, int],
    read: Callable[[int, int], Any],
    edges: list[int],
    *,
    by_gene: bool = False,
    overlap: bool = False,
) -> Matrix:
    """A matrix whose blocks are `read(start, stop)` between successive edges.

    With `overlap`, each block is read while the one before it is in use.
    """

    def blocks() -> Iterator[Block]:
        for start, stop in pairwise(edges):
            counts = read(start, stop)
            yield Block(counts, first_gene=start) if by_gene else Block(counts, first_cell=start)

    matrix = Matrix(shape, (lambda: read_ahead(blocks())) if overlap else blocks)
    matrix = replace(matrix, spans=list(pairwise(edges)))
    return replace(matrix, columns=read) if by_gene else replace(matrix, rows=read)


def reading_only(matrix: Matrix, wanted: Flags) -> Matrix:
    """The matrix with blocks that leave out runs of unwanted cells, where its layout allows."""
    if not (rows := matrix.rows) or not matrix.spans or wanted.all():
        return matrix
    spans = [
        (start + int(own[0]), start + int(own[-1]) + 1)
        for start, stop in matrix.spans
        if len(own := np.flatnonzero(wanted[start:stop]))
    ]

    def blocks() -> Iterator[Block]:
        return read_ahead(Block(rows(start, stop), start) for start, stop in spans)

    return replace(matrix, blocks=blocks, spans=spans)


def read_ahead[Part](blocks: Iterator[Part]) -> Iterator[Part]:
    """The same blocks, each made on another thread while the caller works on the one before."""
    if thread_count() == 1:
        yield from blocks
        return
    context = copy_context()

    def fetch() -> Part | None:
        return context.run(lambda: next(blocks, None))

    with ThreadPoolExecutor(1) as reader:
        pending = reader.submit(fetch)
        while (block := pending.result()) is not None:
            pending = reader.submit(fetch)
            yield block


def compressed_matrix(
    name: str,
    shape: tuple[int, int],
    offsets: Any,
    entries: Callable[[int, int], tuple[Any, Any]],
    *,
    stored: int,
    by_gene: bool,
    on_disk: bool,
) -> Matrix:
    """A CSR or CSC matrix, from its offsets and a reader of a range of its values and indices."""
    from scipy import sparse

    offsets = np.asarray(offsets).astype(np.int64)
    lines = shape[by_gene]
    if offsets.shape != (lines + 1,) or (np.diff(offsets, prepend=0, append=stored) < 0).any():
        raise InputError(f"{name} is damaged: its sparse offsets do not fit its values")

    def read(start: int, stop: int) -> Any:
        values, indices = entries(int(offsets[start]), int(offsets[stop]))
        if indices.dtype not in (np.int32, np.int64):
            indices = indices.astype(np.int64)
        # SciPy's constructor would copy the views.
        if by_gene:
            part = sparse.csc_array((shape[0], stop - start))
        else:
            part = sparse.csr_array((stop - start, shape[1]))
        part.data, part.indices = _native(values), indices
        part.indptr = (offsets[start : stop + 1] - offsets[start]).astype(indices.dtype)
        return part

    size = BLOCK_VALUES if on_disk else BLOCK_VALUES * VIEWS_PER_BLOCK
    cuts = np.searchsorted(offsets, np.arange(size, offsets[-1], size))
    edges = sorted({0, *cuts.tolist(), lines})
    return sliced_matrix(shape, read, edges, by_gene=by_gene, overlap=on_disk)


def even_edges(lines: int, step: int) -> list[int]:
    """The edges of blocks of `step` lines."""
    return [*range(0, lines, max(step, 1)), lines]


def memory_matrix(name: str, values: Any) -> Matrix:
    """A SciPy or NumPy matrix, in blocks that share its memory."""
    from scipy import sparse

    if sparse.issparse(values):
        held = values if values.format in ("csr", "csc") else values.tocsr()
        return compressed_matrix(
            name,
            held.shape,
            held.indptr,
            lambda start, stop: (held.data[start:stop], held.indices[start:stop]),
            stored=min(len(held.data), len(held.indices)),
            by_gene=held.format == "csc",
            on_disk=False,
        )
    dense = np.asarray(values)
    by_gene = dense.flags.f_contiguous and not dense.flags.c_contiguous
    size = BLOCK_VALUES * (VIEWS_PER_BLOCK if dense.flags.forc else 1)
    return sliced_matrix(
        dense.shape,
        lambda start, stop: _native(dense[:, start:stop] if by_gene else dense[start:stop]),
        even_edges(dense.shape[by_gene], size // max(dense.shape[not by_gene], 1)),
        by_gene=by_gene,
    )


def _native(values: Any) -> Any:
    """The values in a type that SciPy can compute with."""
    if values.dtype == np.float16:
        return values.astype(np.float32)
    return values.astype(values.dtype.newbyteorder("="), copy=False)


def checked(name: str, counts: Any) -> Any:
    """A block that is safe to hand to SciPy, which trusts sparse indices."""
    from scipy import sparse

    if sparse.issparse(counts) and len(counts.indices):
        width = counts.shape[counts.format == "csr"]
        if counts.indices.min() < 0 or counts.indices.max() >= width:
            raise InputError(f"{name} is damaged: it has sparse indices out of range")
    return counts


def taking_genes(name: str, matrix: Matrix, columns: Integers) -> Matrix:
    """The matrix with only these columns, in their order."""
    rows, lazy = matrix.rows, matrix.dask_array
    if rows is None and (np.diff(columns) < 0).any():
        return memory_matrix(name, checked(name, joined(matrix.blocks()))[:, columns])

    def blocks() -> Iterator[Block]:
        for block in matrix.blocks():
            local = columns - block.first_gene
            inside = np.flatnonzero((local >= 0) & (local < block.counts.shape[1]))
            if len(inside):
                counts = checked(name, block.counts)[:, local[inside]]
                yield Block(counts, block.first_cell, int(inside[0]))

    return Matrix(
        (matrix.shape[0], len(columns)),
        blocks,
        (lambda start, stop: checked(name, rows(start, stop))[:, columns]) if rows else None,
        None if lazy is None else lazy[:, columns],
        matrix.spans,
        matrix.is_stored,
    )


def scaled_block(name: str, block: Block, scale: Floats) -> Block:
    """A new block with each cell's counts times its entry in `scale`, which covers all cells."""
    own = scale[block.first_cell : block.first_cell + block.counts.shape[0]]
    return replace(block, counts=scaled_counts(checked(name, block.counts), own))


def scaled_counts(counts: Any, scale: Floats) -> Any:
    """A copy of a matrix, in its own layout, with a factor applied to each row."""
    from scipy import sparse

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


def joined(blocks: Iterable[Block]) -> Any:
    """The blocks as one matrix in memory, in their own layout."""
    from scipy import sparse

    parts = list(blocks)
    counts, by_gene = [part.counts for part in parts], parts[-1].first_gene > 0
    if len(parts) == 1:
        return counts[0]
    if not any(map(sparse.issparse, counts)):
        return np.concatenate(counts, axis=int(by_gene))
    if by_gene:
        return sparse.hstack(list(map(sparse.csc_array, counts)), "csc")
    return sparse.vstack(list(map(sparse.csr_array, counts)), "csr")
