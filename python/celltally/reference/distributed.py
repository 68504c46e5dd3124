"""The pass over the cells on a Dask cluster. A task whose worker dies is run again by Dask."""

import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import islice, pairwise
from typing import Any

import numpy as np
import pandas as pd

from celltally._utils.arrays import Integers
from celltally._utils.decisions import Record, announce, note, recording
from celltally._utils.errors import InputError
from celltally._utils.progress import progress
from celltally._utils.threads import using_threads
from celltally.data.cells import Cells
from celltally.data.matrices import memory_matrix
from celltally.data.moments import Moments

from .accumulation import Tally, tally_blocks

_FAN_IN = 8
_CONNECT_SECONDS = 10

# The rows of the moments that some cells add to, and the sums of those rows.
_Share = tuple[Integers, Tally]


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


def summarize_on_workers(client: Any, jobs: Iterable[Callable[[], Moments]]) -> Iterator[Moments]:
    """Each job's moments, in order. Few results wait at a time, so memory stays bounded."""
    submitted = (client.submit(_recorded, job, pure=False) for job in jobs)
    running: deque[Any] = deque()
    try:
        while True:
            room = 2 * max(sum(client.nthreads().values()), 1) - len(running)
            running.extend(islice(submitted, max(room, 0)))
            if not running:
                return
            moments, record = running[0].result()
            running.popleft()
            for decision in record.entries:
                announce(decision)
            yield moments
    finally:
        client.cancel(list(running))


def _recorded(job: Callable[[], Moments]) -> tuple[Moments, Record]:
    with using_threads(1), recording(silent=True) as record:  # Dask runs a task per core
        return job(), record


def tally_on_workers(
    client: Any, array: Any, cells: Cells, group_of_cell: Integers, n_groups: int
) -> Tally:
    """Sum each chunk of a Dask array where it lies, and merge the sums there too."""
    from dask import delayed
    from distributed import as_completed

    whole_cells = array.rechunk({0: "auto", 1: -1}) if array.numblocks[1] > 1 else array
    edges = pairwise(np.cumsum([0, *whole_cells.chunks[0]]))
    genes = delayed(cells.genes.index, traverse=False)
    shares = [
        delayed(_tally_chunk)(cells.name, genes, chunk, group_of_cell[start:stop])
        for chunk, (start, stop) in zip(whole_cells.to_delayed().ravel(), edges, strict=True)
        if stop > start
    ]
    ticks = [delayed(bool)(share) for share in shares]
    while len(shares) > 1:
        shares = [
            delayed(_merge_shares)(*shares[first : first + _FAN_IN])
            for first in range(0, len(shares), _FAN_IN)
        ]
    futures = client.compute([*shares, *ticks])
    try:
        with progress(f"reading {cells.name}", len(ticks)) as advance:
            for tick in as_completed(futures[1:], loop=client.loop):
                tick.result()
                advance(1)
        return futures[0].result()[1]
    finally:
        client.cancel(futures)


def _tally_chunk(name: str, genes: pd.Index, chunk: Any, group_of_cell: Integers) -> _Share:
    rows = np.unique(group_of_cell[group_of_cell >= 0])
    local = np.where(group_of_cell >= 0, np.searchsorted(rows, group_of_cell), -1)
    with using_threads(1):
        blocks = memory_matrix(name, chunk).blocks()
        return rows, tally_blocks(name, genes, blocks, local, len(rows))


def _merge_shares(*shares: _Share) -> _Share:
    rows = np.unique(np.concatenate([own for own, _ in shares]))
    sums, squares = (np.zeros((len(rows), shares[0][1].sums.shape[1])) for _ in range(2))
    for own, tally in shares:
        places = np.searchsorted(rows, own)
        sums[places] += tally.sums
        squares[places] += tally.squares
    return rows, Tally(sums, squares, np.concatenate([tally.totals for _, tally in shares]))
