"""Zip and tar archives."""

import re
import shutil
import tarfile
import tempfile
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path, PureWindowsPath
from typing import IO, Any

from celltally._utils.errors import InputError

ZIP = b"PK\x03"
# The last is for a kind of compression that Python lacks.
ARCHIVE_DAMAGE = (zipfile.BadZipFile, tarfile.TarError, NotImplementedError)
_TAR_NAME = re.compile(r"(?i).*\.(tar(\.(gz|bz2|xz))?|tgz)")


def is_tar(path: Path) -> bool:
    return bool(_TAR_NAME.fullmatch(path.name))


def open_only_file(raw: IO[bytes]) -> IO[bytes]:
    """The content of a zip archive that holds one file."""
    archive = zipfile.ZipFile(raw)
    names = [name for name in archive.namelist() if _is_wanted(name)]
    if len(names) != 1:
        raise InputError(f"the archive {raw.name} holds {len(names)} files; unpack it and give one")
    return _open_zipped(archive, archive.getinfo(names[0]))


@contextmanager
def unpacked(path: Path) -> Iterator[Path]:
    """A temporary folder with the archive's files. Errors name the archive in its place."""
    with tempfile.TemporaryDirectory(prefix="celltally-") as scratch:
        folder = Path(scratch) / path.name
        folder.mkdir()
        for name, size, open_file in _files(path):
            if size > shutil.disk_usage(folder).free:
                raise InputError(f"no room in {Path(scratch).parent} to unpack {path}; unpack it")
            target = folder.joinpath(*PureWindowsPath(name).parts)
            target.parent.mkdir(parents=True, exist_ok=True)
            with open_file() as source, target.open("wb") as copy:
                shutil.copyfileobj(source, copy)
        try:
            yield folder
        except InputError as error:
            raise InputError(str(error).replace(str(folder), str(path))) from None


def _files(path: Path) -> Iterator[tuple[str, int, Callable[[], Any]]]:
    """Each regular file's name and size, and a function that opens it."""
    if is_tar(path):
        with tarfile.open(path) as tar:
            for entry in tar:
                if entry.isfile() and _is_wanted(entry.name):
                    yield entry.name, entry.size, partial(tar.extractfile, entry)
    else:
        with zipfile.ZipFile(path) as archive:
            for info in archive.infolist():
                if _is_wanted(info.filename):
                    yield info.filename, info.file_size, partial(_open_zipped, archive, info)


def _open_zipped(archive: zipfile.ZipFile, info: zipfile.ZipInfo) -> IO[bytes]:
    if info.flag_bits & 1:
        raise InputError(f"the archive {archive.filename} has a password; unpack it first")
    return archive.open(info)


def _is_wanted(name: str) -> bool:
    """Not so a folder, a hidden file such as macOS adds, or a path out of the archive."""
    path = PureWindowsPath(name)  # which knows both separators, and drives
    is_hidden = any(part.startswith(".") for part in path.parts)
    return not (name.endswith(("/", "\\")) or is_hidden or path.anchor)
