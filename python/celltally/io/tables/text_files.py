"""A file as text, however it was compressed and encoded."""

import bz2
import csv
import io
import lzma
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO

import charset_normalizer
from isal import igzip, isal_zlib

from celltally._utils.errors import InputError

from .archives import ARCHIVE_DAMAGE, ZIP, open_only_file

_DECOMPRESSORS: dict[bytes, Callable[..., Any]] = {
    b"\x1f\x8b\x08": igzip.open,
    b"BZh": bz2.open,
    b"\xfd7z": lzma.open,
    ZIP: open_only_file,
}
_DAMAGE: tuple[Any, ...] = (
    *(OSError, EOFError, csv.Error, zlib.error, isal_zlib.error, lzma.LZMAError),
    *ARCHIVE_DAMAGE,
)
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
# A table is no prose, so the library is not to judge how plausible the letters are.
_NO_PROSE: Any = {"threshold": 100, "steps": 1, "chunk_size": 1, "preemptive_behaviour": False}
# How much of a file tells its encoding. Less of a compressed one, which is slower to read twice.
_SAMPLED_BYTES, _SAMPLED_INFLATED_BYTES = 1 << 23, 1 << 20


@contextmanager
def reading_file(path: Path) -> Iterator[None]:
    """Turn the failures of a missing or damaged file into an error that names it."""
    try:
        yield
    except UnicodeError:
        raise not_text(path) from None
    except _DAMAGE as error:
        raise InputError(f"cannot read {path}: {getattr(error, 'strerror', 0) or error}") from None


@contextmanager
def open_text(path: Path, encoding: str = "") -> Iterator[tuple[TextIO, Callable[[], int]]]:
    """A file's text, and a function that tells how many of its bytes have been read."""
    with reading_file(path), path.open("rb") as raw:
        inflate = _DECOMPRESSORS.get(raw.peek(3)[:3])
        stream: Any = inflate(raw) if inflate else raw
        if not encoding:
            size = _SAMPLED_INFLATED_BYTES if inflate else _SAMPLED_BYTES
            stream = io.BufferedReader(stream, size)
            encoding = _encoding_of(stream.peek(size), size)
        with io.TextIOWrapper(stream, encoding) as text:
            yield text, raw.tell


def _encoding_of(start: bytes, size: int) -> str:
    if len(start) == size:  # end with a line, on an even byte, so as to cut no character in two
        start = start[: (start.rfind(b"\n") + 1) // 2 * 2]
    found = charset_normalizer.from_bytes(start, cp_isolation=_ENCODINGS, **_NO_PROSE).best()
    if found is None:
        raise UnicodeError
    return found.encoding.replace("utf_8", "utf_8_sig")


def not_text(path: Path) -> InputError:
    return InputError(f"{path} cannot be read as text; save the table as UTF-8, or as a workbook")
