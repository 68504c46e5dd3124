"""Output that appears whole or not at all."""

import ctypes
import json
import os
import shutil
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from celltally._utils.arrays import PathLike
from celltally._utils.errors import InputError, listing

MANIFEST = "run.json"
_UNSTATED_COMMAND = "deconvolve"


def located(path: PathLike) -> Path:
    """Where a path leads, with ~ as the home folder, as the readers take it."""
    return Path(path).expanduser().resolve()


def refuse_to_overwrite(path: PathLike, inputs: Iterable[object]) -> None:
    """Stop if writing `path` would destroy one of the inputs."""
    target = located(path)
    for source in inputs:
        if isinstance(source, list | tuple):
            refuse_to_overwrite(path, source)
        if isinstance(source, str | os.PathLike) and located(source).is_relative_to(target):
            raise InputError(f"writing {path} would replace the input {source}; name another file")


@contextmanager
def _staging(folder: Path) -> Iterator[Path]:
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".celltally-", dir=folder) as scratch:
        yield Path(scratch)


def _flush(file: Path) -> None:
    with file.open("rb+") as stream:
        os.fsync(stream.fileno())


@contextmanager
def replacing_file(path: PathLike) -> Iterator[Path]:
    """Yield a scratch path of the same name, which takes the place of `path` on success."""
    target = located(path)
    if target.exists() and not target.is_file():
        raise InputError(f"{path} exists and is not a regular file; name a file to write")
    with _staging(target.parent) as scratch:
        draft = scratch / target.name
        try:
            yield draft
        except RuntimeError as fault:
            if "errno" not in str(fault):
                raise
            # This is how HDF5 reports a full disk.
            raise OSError(f"cannot write {path}: {fault}") from None
        _flush(draft)
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)


@contextmanager
def replacing_folder(path: PathLike, manifest: dict[str, object]) -> Iterator[Path]:
    """Yield an empty folder whose files take the place of the earlier output in `path`.

    `manifest` is written as run.json with the list of files. That list tells celltally's files
    from the user's, which are never replaced or removed. Nor is another command's output, which
    may well be this one's input.
    """
    target = located(path)
    if target.exists() and not target.is_dir():
        raise InputError(f"{path} is a file; name a folder to write into")
    if command_of(target) not in (None, manifest.get("command", _UNSTATED_COMMAND)):
        raise InputError(f"{path} holds the output of another command; name another folder")
    earlier = _earlier_files(target)
    foreign = {entry.name for entry in target.glob("*")} - earlier
    shared = target.exists() and (bool(foreign) or not _can_be_swapped(target))
    with _staging(target if shared else target.parent) as scratch:
        draft = scratch / "draft"
        draft.mkdir()
        yield draft
        names = sorted(file.name for file in draft.iterdir())
        text = json.dumps({**manifest, "files": names}, indent=2, ensure_ascii=False)
        (draft / MANIFEST).write_text(text + "\n", encoding="utf-8")
        names.append(MANIFEST)
        if clashes := foreign.intersection(names):
            raise InputError(
                f"{path} holds {listing(sorted(clashes))}, which celltally did not write there; "
                "name another folder"
            )
        for name in names:
            _flush(draft / name)
        if not target.exists():
            draft.rename(target)
        elif shared or not _swap(draft, target):
            for name in earlier.difference(names):
                (target / name).unlink()
            for name in names:
                (draft / name).replace(target / name)


def command_of(folder: PathLike) -> str | None:
    """The command that wrote `folder`, if one did."""
    try:
        manifest = json.loads((located(folder) / MANIFEST).read_bytes())
        return str(manifest.get("command", _UNSTATED_COMMAND))
    except (OSError, ValueError, AttributeError):
        return None


def _earlier_files(folder: Path) -> set[str]:
    """The files in `folder` that its manifest claims."""
    try:
        claimed = {MANIFEST, *json.loads((folder / MANIFEST).read_bytes())["files"]}
    except (OSError, ValueError, KeyError, TypeError):
        return set()
    return {file.name for file in folder.iterdir() if file.is_file()} & claimed


def _can_be_swapped(folder: Path) -> bool:
    return folder != Path.cwd() and not folder.is_mount() and os.access(folder.parent, os.W_OK)


def _swap(draft: Path, target: Path) -> bool:
    """Exchange two folders in one step, where the system and the file system can."""
    exchange = getattr(ctypes.CDLL(None), "renameat2", None) if sys.platform == "linux" else None
    if exchange is None:
        return False
    shutil.copymode(target, draft)
    working_directory, rename_exchange = -100, 2
    names = working_directory, bytes(draft), working_directory, bytes(target)
    return bool(exchange(*names, rename_exchange) == 0)
