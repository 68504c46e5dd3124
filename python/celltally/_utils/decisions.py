"""Decisions taken on the user's behalf: each is printed in one line and kept with the result."""

import logging
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field

from .errors import CelltallyWarning


@dataclass
class Record:
    """What was noted and warned of during a piece of work."""

    decisions: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


class _StandardError(logging.Handler):
    """Looks the stream up at each line, since notebooks and R replace it."""

    def emit(self, record: logging.LogRecord) -> None:
        print(record.getMessage(), file=sys.stderr)


logger = logging.getLogger("celltally")
logger.addHandler(_StandardError())
logger.setLevel(logging.INFO)
logger.propagate = False

_records: ContextVar[tuple[Record, ...]] = ContextVar("records", default=())
_silent: ContextVar[bool] = ContextVar("silent", default=False)


@contextmanager
def recording(*, silent: bool = False) -> Iterator[Record]:
    """Collect the lines of the enclosed work. If `silent`, they reach nobody outside it."""
    record = Record()
    records = _records.set((record,) if silent else (*_records.get(), record))
    silence = _silent.set(silent or _silent.get())
    try:
        yield record
    finally:
        _silent.reset(silence)
        _records.reset(records)


def is_silent() -> bool:
    """Whether the user asked for no output, or the work runs inside a silent recording."""
    return _silent.get() or not logger.isEnabledFor(logging.INFO)


def note(text: str) -> None:
    """Report a decision."""
    for record in _records.get():
        record.decisions.append(text)
    if not is_silent():
        logger.info(text)


def warn(text: str) -> None:
    """Report something to distrust."""
    for record in _records.get():
        record.warnings.append(text)
    if not _silent.get():
        warnings.warn(text, CelltallyWarning, stacklevel=2)
