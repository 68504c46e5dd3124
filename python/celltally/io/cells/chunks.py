"""Rows of an HDF5 or Zarr array. Gzip chunks of HDF5 are handled on several threads."""

from concurrent.futures import ThreadPoolExecutor
from importlib import import_module
from itertools import product
from typing import Any, cast

import h5py
import numpy as np
from isal import isal_zlib

from celltally._utils.threads import thread_count

ChunkError = cast(type[Exception], isal_zlib.error)  # of a chunk that does not inflate

_GZIP = (h5py.h5z.FILTER_DEFLATE,)
_SHUFFLED_GZIP = (h5py.h5z.FILTER_SHUFFLE, h5py.h5z.FILTER_DEFLATE)
_BYTES_PER_THREAD = 2**20  # less is not worth a thread
_CHUNK_VALUES = 2**16  # of the arrays written here: a chunk stays in the cache


def load_filters() -> None:
    """Let HDF5 read Zstandard, Blosc, LZ4 and the other filters that it does not come with."""
    import_module("hdf5plugin")


def read_rows(array: Any, start: int, stop: int) -> Any:
    """`array[start:stop]`."""
    if not isinstance(array, h5py.Dataset) or start == stop:
        return array[start:stop]
    return _read_rows(array, start, stop, array.dtype)


def read_as(array: h5py.Dataset, dtype: Any) -> Any:
    """A whole array in another type, converted chunk by chunk."""
    return _read_rows(array, 0, len(array), np.dtype(dtype))


def _read_rows(array: h5py.Dataset, start: int, stop: int, dtype: np.dtype) -> Any:
    layout = array.id.get_create_plist()
    filters = tuple(layout.get_filter(index)[0] for index in range(layout.get_nfilters()))
    if not all(map(h5py.h5z.filter_avail, filters)):
        load_filters()
    if filters in (_GZIP, _SHUFFLED_GZIP) and array.dtype.kind in "iufb":
        rows = _inflate_rows(array, start, stop, dtype, shuffled=filters == _SHUFFLED_GZIP)
        if rows is not None:
            return rows
    return (array if dtype == array.dtype else array.astype(dtype))[start:stop]


def write_compressed(parent: h5py.Group, key: str, values: Any, dtype: Any) -> h5py.Dataset:
    """Store a matrix as `dtype`, with the shuffle and gzip filters that all of HDF5 can read."""
    rows = min(max(_CHUNK_VALUES // values.shape[1], 1), len(values))
    chunk = rows, values.shape[1]
    array = parent.create_dataset(
        key, values.shape, dtype, chunks=chunk, shuffle=True, compression="gzip"
    )

    def deflate(start: int) -> bytes:
        padded = np.zeros(chunk, dtype)
        padded[: len(values) - start] = values[start : start + rows]
        shuffled = padded.view(np.uint8).reshape(-1, dtype.itemsize).T
        return isal_zlib.compress(np.ascontiguousarray(shuffled).data)

    starts = range(0, len(values), rows)
    with ThreadPoolExecutor(thread_count()) as pool:
        for start, packed in zip(starts, pool.map(deflate, starts), strict=True):
            array.id.write_direct_chunk((start, 0), packed)
    return array


def _inflate_rows(
    array: h5py.Dataset, start: int, stop: int, wanted_type: np.dtype, *, shuffled: bool
) -> Any:
    """None if some chunk is not stored as the filters say."""
    chunk, dtype, read_chunk = array.chunks, array.dtype, array.id.read_direct_chunk
    chunk_bytes = int(np.prod(chunk)) * dtype.itemsize
    spans = [(start - start % chunk[0], stop), *((0, length) for length in array.shape[1:])]
    starts = [range(*span, step) for span, step in zip(spans, chunk, strict=True)]
    # Room for whole chunks, so that none needs trimming.
    padded = np.empty([len(axis) * axis.step for axis in starts], wanted_type)
    top = spans[0][0]

    def inflate(corners: list[tuple[int, ...]]) -> bool:
        for corner in corners:
            try:
                skipped_filters, packed = read_chunk(corner)
            except RuntimeError, OSError, MemoryError:  # HDF5 stores no chunk of fill values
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
    threads = max(1, min(thread_count(), len(corners) * chunk_bytes // _BYTES_PER_THREAD))
    share = -(-len(corners) // threads)
    with ThreadPoolExecutor(threads) as pool:
        parts = [corners[first : first + share] for first in range(0, len(corners), share)]
        if not all(pool.map(inflate, parts)):
            return None
    wanted = (slice(start - top, stop - top), *(slice(length) for length in array.shape[1:]))
    return np.ascontiguousarray(padded[wanted])
