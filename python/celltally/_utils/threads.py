"""The one thread setting, which the engine, the readers and NumPy's BLAS all obey."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from numbers import Real

from celltally import _core

from .errors import InputError

_THREADED_PRODUCT = 1 << 18  # OpenBLAS does smaller ones on one thread
_threads: ContextVar[int | None] = ContextVar("threads", default=None)


def thread_count() -> int:
    """The threads that the current call may use: by default the cores the process is allowed."""
    return _threads.get() or os.process_cpu_count() or 1


@contextmanager
def using_threads(threads: int | None) -> Iterator[None]:
    """Apply a public function's `threads` argument to all the work inside. None changes nothing."""
    if threads is None:
        yield
        return
    if not isinstance(threads, Real) or not threads >= 1 or threads % 1:
        raise InputError(f"`threads` must be a whole number of at least 1, not {threads!r}")
    from threadpoolctl import threadpool_limits

    token = _threads.set(int(threads))
    try:
        with threadpool_limits(int(threads)):
            yield
    finally:
        _threads.reset(token)


@contextmanager
def serial_blas(product_size: int) -> Iterator[None]:
    """For work that alternates between the engine and products of about this many terms.

    After a large product BLAS's threads spin for a while, and so hold up the engine's.
    """
    if product_size < _THREADED_PRODUCT:
        yield
        return
    from threadpoolctl import threadpool_limits

    with threadpool_limits(1, "blas"):
        yield


def workers(advance: Callable[[float], None] | None = None) -> _core.Workers:
    """The engine's threads. They answer Ctrl-C, and tell `advance` of the work done."""
    return _core.Workers(min(thread_count(), 1024), advance)
