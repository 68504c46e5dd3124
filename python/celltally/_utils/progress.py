"""Progress of long work: a bar on a terminal, or calls to a listener such as the web page."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from .decisions import is_silent

Listener = Callable[[str, float], None]

_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    """Send the enclosed work's progress to `listener(label, share_done)`."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


def begin(label: str) -> None:
    """Tell the listener of a step whose length is not known."""
    if listener := _listener.get():
        listener(label, 0)


@contextmanager
def progress(label: str, total: float) -> Iterator[Callable[[float], None]]:
    """Yield a function to call with each amount finished. Work under a second shows no bar."""
    listener, done = _listener.get(), 0.0
    with _bar(label, total) as show:

        def advance(amount: float) -> None:
            nonlocal done
            done += amount
            show(amount)
            if listener:
                listener(label, min(done / total, 1) if total else 1)

        yield advance


@contextmanager
def _bar(label: str, total: float) -> Iterator[Callable[[float], object]]:
    """Yield a function that moves a bar. Only a terminal shows one."""
    if is_silent() or not (hasattr(sys.stderr, "isatty") and sys.stderr.isatty()):
        yield lambda _: None
        return
    from tqdm import tqdm

    layout = "{desc} {percentage:3.0f}% |{bar}| {elapsed}<{remaining}"
    with tqdm(total=total, desc=label, delay=1, leave=False, bar_format=layout) as bar:
        yield bar.update
