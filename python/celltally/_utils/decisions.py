"""Decisions taken on the user's behalf: each is printed in one line and kept with the result."""

import logging
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, Literal

from .errors import CelltallyWarning


@dataclass(frozen=True)
class Decision:
    """Programs go by `kind` and `facts`. The text is for people, and its wording may change."""

    level: Literal["note", "warning"]
    text: str
    kind: str
    facts: dict[str, Any]


@dataclass
class Record:
    """What was noted and warned of during a piece of work, in order."""

    entries: list[Decision] = field(default_factory=list)

    @property
    def decisions(self) -> list[str]:
        return [entry.text for entry in self.entries if entry.level == "note"]

    @property
    def warnings(self) -> list[str]:
        return [entry.text for entry in self.entries if entry.level == "warning"]


class _StandardError(logging.Handler):
    """Looks the stream up at each line, since notebooks and R replace it."""

    def emit(self, record: logging.LogRecord) -> None:
        print(record.getMessage(), file=sys.stderr)


logger = logging.getLogger("celltally")
logger.addHandler(_StandardError())
logger.setLevel(logger.level or logging.INFO)  # the user may have set one before this import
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


def note(text: str, kind: str = "other", /, **facts: Any) -> None:
    """Report a decision, as in `note("took the bulk as TPM", "bulk_unit", unit="tpm")`."""
    announce(Decision("note", text, kind, facts))


def warn(text: str, kind: str = "other", /, **facts: Any) -> None:
    """Report something to distrust."""
    announce(Decision("warning", text, kind, facts))


def announce(decision: Decision) -> None:
    """Add a decision to the open records, and show its text."""
    for record in _records.get():
        record.entries.append(decision)
    if decision.level == "note" and not is_silent():
        logger.info(decision.text)
    elif decision.level == "warning" and not _silent.get():
        warnings.warn(decision.text, CelltallyWarning, stacklevel=_users_level())


def _users_level() -> int:
    """The `stacklevel` of the first caller outside celltally, whose line a warning should show."""
    frame, level = sys._getframe(1), 1
    while frame.f_back and frame.f_globals.get("__name__", "").partition(".")[0] == "celltally":
        frame, level = frame.f_back, level + 1
    return level
