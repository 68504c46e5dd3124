"""The pass over the cells on a Dask cluster. A task whose worker dies is run again by Dask."""

import ctypes
import os
import sys
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import islice, pairwise
from typing import Any

import numpy as np
import pandas as pd

from celltally._utils.arrays import Floats, Integers
from celltally._utils.decisions import Record, announce, note, recording
from celltally._utils.errors import InputError
from celltally._utils.progress import progress
from celltally._utils.threads import using_threads
from celltally.data.cells import Block, Cells
from celltally.data.matrices import Matrix, memory_matrix
from celltally.data.moments import Moments

from .accumulation import MakeTally, Tally, tally_blocks, tally_here

_FAN_IN = 8
_CONNECT_SECONDS = 10
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # of glibc's mallopt
_USUAL_MMAP_BYTES, _KEPT_BYTES = 2**17, 2**24

# The rows of the moments that some cells add to, and the sums of those rows.
_Share = tuple[Integers, Tally]
# A task's cells, its genes, and its blocks, which count from its first cell and gene.
_Part = tuple[slice, slice, Callable[[], Iterator[Block]]]


def current_client() -> Any:
    """The Dask client that the user has started, if any."""
    distributed = sys.modules.get("distributed")
    try:
        return distributed and distributed.default_client()
    except ValueError:
        return None


@contextmanager
def connected(client: Any) -> Iterator[Any]:
    """The user's client, or one of our own for a scheduler's address. None stays None."""
    if client is None:
        yield None
        return
    try:
        from distributed import Client, KilledWorker
    except ImportError:
        raise InputError("`client` needs Dask: pip install 'dask[array,distributed]'") from None
    own = not isinstance(client, Client)
    if own:
        try:
            client = Client(client, timeout=_CONNECT_SECONDS, set_as_default=False)
        except (OSError, TypeError, ValueError) as fault:
            raise InputError(f"`client`: no Dask scheduler answers at {client} ({fault})") from None
    try:
        if not client.nthreads():
            note("the Dask cluster has no workers yet; waiting for one")
        yield client
    except KilledWorker:
        raise InputError(
            "Dask's workers died again and again on the same cells; give them more memory"
        ) from None
    finally:
        if own:
            client.close()


def thread_total(client: Any) -> int:
    """How many tasks the cluster runs at once."""
    return max(sum(client.nthreads().values()), 1)


def summarize_on_workers(client: Any, jobs: Iterable[Callable[[], Moments]]) -> Generator[Moments]:
    """Each job's moments, in order, with its decisions repeated here."""
    for moments, record in _in_order(client, (partial(_recorded, job) for job in jobs)):
        for decision in record.entries:
            announce(decision)
        yield moments
        del moments


def _in_order[Answer](client: Any, jobs: Iterable[Callable[[], Answer]]) -> Iterator[Answer]:
    """Each job's result. Few wait at a time, so memory stays bounded."""
    submitted = (client.submit(job, pure=False) for job in jobs)
    running: deque[Any] = deque()
    try:
        while True:
            running.extend(islice(submitted, max(2 * thread_total(client) - len(running), 0)))
            if not running:
                return
            result = running[0].result()
            running.popleft()
            yield result
    finally:
        if client.status == "running":  # after an error, this may come once it is closed
            client.cancel(list(running))


@contextmanager
def _reusing_memory() -> Iterator[None]:
    """Let a task's allocator keep a few freed megabytes.

    Dask tells glibc to give freed memory back at once. Each inflated chunk then gets new pages
    from the system, which makes the pass half as long again.
    """
    trim = os.environ.get("MALLOC_TRIM_THRESHOLD_", "")
    is_eager = sys.platform == "linux" and trim.isdecimal() and int(trim) < _KEPT_BYTES
    mallopt = getattr(ctypes.CDLL(None), "mallopt", None) if is_eager else None
    if mallopt is None or "MALLOC_MMAP_THRESHOLD_" in os.environ:
        yield
        return
    mallopt(_M_TRIM_THRESHOLD, _KEPT_BYTES)
    mallopt(_M_MMAP_THRESHOLD, _KEPT_BYTES)
    try:
        yield
    finally:
        mallopt(_M_TRIM_THRESHOLD, int(trim))
        mallopt(_M_MMAP_THRESHOLD, _USUAL_MMAP_BYTES)


def _recorded(job: Callable[[], Moments]) -> tuple[Moments, Record]:
    # Dask runs a task per core.
    with using_threads(1), _reusing_memory(), recording(silent=True) as record:
        return job(), record


def choose_tally(client: Any, matrix: Matrix) -> MakeTally:
    """The workers sum a Dask array, or with a given client a stored matrix; else this process."""
    if matrix.dask_array is not None and (client := client or current_client()):
        return partial(_tally_array, client, matrix.dask_array)
    if client and matrix.is_stored:
        return partial(_tally_file, client, matrix)
    return tally_here


def _tally_array(
    client: Any, array: Any, cells: Cells, group_of_cell: Integers, n_groups: int
) -> Tally:
    """Sum each chunk of a Dask array where it lies."""
    from dask import delayed

    whole_cells = array.rechunk({0: "auto", 1: -1}) if array.numblocks[1] > 1 else array
    edges = pairwise(np.cumsum([0, *whole_cells.chunks[0]]))
    genes = delayed(cells.genes.index, traverse=False)
    shares = [
        delayed(_tally_chunk)(cells.name, genes, chunk, group_of_cell[start:stop])
        for chunk, (start, stop) in zip(whole_cells.to_delayed().ravel(), edges, strict=True)
        if stop > start
    ]
    return _merged_on_workers(client, cells.name, shares)


def _tally_file(
    client: Any, matrix: Matrix, cells: Cells, group_of_cell: Integers, n_groups: int
) -> Tally:
    """Each thread of the cluster opens the file and sums a run of its blocks."""
    name, genes = cells.name, cells.genes.index
    parts = _divide(matrix, genes, thread_total(client))
    jobs = [
        partial(_tally_to_send, name, genes[own_genes], read, group_of_cell[own_cells])
        for own_cells, own_genes, read in parts
    ]
    tally = Tally.empty(len(group_of_cell), n_groups, genes.nunique())
    with progress(f"reading {name}", len(jobs)) as advance:
        for part, (rows, share) in zip(parts, _in_order(client, jobs), strict=True):
            own_cells, own_genes, _ = part
            own = Tally(tally.sums[:, own_genes], tally.squares[:, own_genes], tally.totals)
            _add_rows(own, rows, share)
            tally.totals[own_cells] += share.totals
            advance(1)
    return tally


def _divide(matrix: Matrix, genes: pd.Index, most: int) -> list[_Part]:
    # A cell's repeated genes are added before they are squared, so one task must see them all.
    read = matrix.rows or (None if genes.has_duplicates else matrix.columns)
    if read is None or not matrix.spans:
        return [(slice(None), slice(None), partial(matrix.blocks))]
    by_gene = matrix.rows is None
    parts: list[_Part] = []
    for run in np.array_split(matrix.spans, min(len(matrix.spans), most)):
        own, blocks = slice(run[0, 0], run[-1, 1]), partial(_blocks_of, read, run.tolist(), by_gene)
        parts.append((slice(None), own, blocks) if by_gene else (own, slice(None), blocks))
    return parts


def _blocks_of(
    read: Callable[[int, int], Any], spans: list[list[int]], by_gene: bool
) -> Iterator[Block]:
    for start, stop in spans:
        counts, first = read(start, stop), start - spans[0][0]
        yield Block(counts, first_gene=first) if by_gene else Block(counts, first_cell=first)


def _merged_on_workers(client: Any, name: str, shares: list[Any]) -> Tally:
    from dask import delayed
    from distributed import as_completed

    ticks = [delayed(bool)(share) for share in shares]
    while len(shares) > 1:
        shares = [
            delayed(_merge_shares)(*shares[first : first + _FAN_IN])
            for first in range(0, len(shares), _FAN_IN)
        ]
    futures = client.compute([*shares, *ticks])
    try:
        with progress(f"reading {name}", len(ticks)) as advance:
            for tick in as_completed(futures[1:], loop=client.loop):
                tick.result()
                advance(1)
        return futures[0].result()[1]
    finally:
        client.cancel(futures)


def _tally_chunk(name: str, genes: pd.Index, chunk: Any, group_of_cell: Integers) -> _Share:
    return _tally_share(name, genes, memory_matrix(name, chunk).blocks, group_of_cell)


def _tally_share(
    name: str, genes: pd.Index, blocks: Callable[[], Iterator[Block]], group_of_cell: Integers
) -> _Share:
    rows = np.unique(group_of_cell[group_of_cell >= 0])
    local = np.where(group_of_cell >= 0, np.searchsorted(rows, group_of_cell), -1)
    with using_threads(1), _reusing_memory():  # Dask runs a task per core
        return rows, tally_blocks(name, genes, blocks(), local, len(rows))


def _tally_to_send(*arguments: Any) -> _Share:
    rows, tally = _tally_share(*arguments)
    return rows, Tally(_narrowest(tally.sums), _narrowest(tally.squares), tally.totals)


def _narrowest(values: Floats) -> Any:
    """Small integers where they lose nothing. Sums of counts then travel in a quarter the bytes."""
    if not (largest := values.max(initial=0)) < 2**32:
        return values
    narrow = values.astype(np.min_scalar_type(int(largest)))
    return narrow if np.array_equal(narrow, values) else values


def _add_rows(whole: Tally, rows: Integers, share: Tally) -> None:
    for row, sums, squares in zip(rows, share.sums, share.squares, strict=True):
        whole.sums[row] += sums
        whole.squares[row] += squares


def _merge_shares(*shares: _Share) -> _Share:
    rows = np.unique(np.concatenate([own for own, _ in shares]))
    sums, squares = np.zeros((2, len(rows), shares[0][1].sums.shape[1]))
    whole = Tally(sums, squares, np.concatenate([tally.totals for _, tally in shares]))
    for own, tally in shares:
        _add_rows(whole, np.searchsorted(rows, own), tally)
    return rows, whole
