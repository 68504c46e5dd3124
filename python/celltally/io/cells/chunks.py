"""Rows of an HDF5 or Zarr array. Gzip chunks of HDF5 are inflated on several threads."""

from concurrent.futures import ThreadPoolExecutor
from itertools import product
from typing import Any

import h5py
import numpy as np
from isal import isal_zlib

from celltally._utils.threads import thread_count

_GZIP = (h5py.h5z.FILTER_DEFLATE,)
_SHUFFLED_GZIP = (h5py.h5z.FILTER_SHUFFLE, h5py.h5z.FILTER_DEFLATE)
_CHUNKS_PER_THREAD = 8


def read_rows(array: Any, start: int, stop: int) -> Any:
    """`array[start:stop]`."""
    if not isinstance(array, h5py.Dataset) or array.dtype.kind not in "iuf" or start == stop:
        return array[start:stop]
    layout = array.id.get_create_plist()
    filters = tuple(layout.get_filter(index)[0] for index in range(layout.get_nfilters()))
    if filters not in (_GZIP, _SHUFFLED_GZIP):
        return array[start:stop]
    return _inflate_rows(array, start, stop, shuffled=filters == _SHUFFLED_GZIP)


def _inflate_rows(array: h5py.Dataset, start: int, stop: int, *, shuffled: bool) -> Any:
    chunk, dtype, read_chunk = array.chunks, array.dtype, array.id.read_direct_chunk
    chunk_bytes = int(np.prod(chunk)) * dtype.itemsize
    spans = [(start - start % chunk[0], stop), *((0, length) for length in array.shape[1:])]
    starts = [range(*span, step) for span, step in zip(spans, chunk, strict=True)]
    # Room for whole chunks, so that none needs trimming.
    padded = np.empty([len(axis) * axis.step for axis in starts], dtype)
    top = spans[0][0]

    def inflate(corners: list[tuple[int, ...]]) -> bool:
        for corner in corners:
            try:
                skipped_filters, packed = read_chunk(corner)
            except (RuntimeError, OSError, MemoryError):  # HDF5 stores no chunk of fill values
                return False
            if skipped_filters:
                return False
            plain = np.frombuffer(isal_zlib.decompress(packed, bufsize=chunk_bytes + 1), np.uint8)
            if shuffled:
                plain = np.stack(tuple(plain.reshape(dtype.itemsize, -1)), axis=1)
            place = padded[corner[0] - top : corner[0] - top + chunk[0]]
            if len(chunk) == 2:
                place = place[:, corner[1] : corner[1] + chunk[1]]
            place[...] = plain.view(dtype).reshape(chunk)
        return True

    corners = list(product(*starts))
    threads = max(1, min(thread_count(), len(corners) // _CHUNKS_PER_THREAD))
    share = -(-len(corners) // threads)
    with ThreadPoolExecutor(threads) as pool:
        parts = [corners[first : first + share] for first in range(0, len(corners), share)]
        if not all(pool.map(inflate, parts)):
            return array[start:stop]
    wanted = (slice(start - top, stop - top), *(slice(length) for length in array.shape[1:]))
    return np.ascontiguousarray(padded[wanted])
