"""Output that appears whole or not at all."""

import ctypes
import json
import os
import shutil
import sys
import tempfile
import uuid
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

from celltally._utils.arrays import PathLike
from celltally._utils.decisions import warn
from celltally._utils.errors import InputError, listing

from .ownership import JOURNAL, MANIFEST, later_views, own_files, write_journal

_SCRATCH = ".celltally-"
_UNSTATED_COMMAND = "deconvolve"
_FILES_AT_ONCE = 16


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


def check_file(path: PathLike) -> None:
    """Stop if a file cannot be written at `path`. Nothing is left behind."""
    target = _writable(path)
    if target.exists() and not target.is_file():
        raise InputError(f"{path} exists and is not a regular file; name a file to write")


def check_folder(path: PathLike, command: str, names: Iterable[str] = ()) -> None:
    """Stop if `command` cannot write its folder, with files of these names, at `path`."""
    _check_contents(path, _writable(path), command, names)


def _check_contents(path: PathLike, target: Path, command: str, names: Iterable[str]) -> None:
    if not target.exists():
        return
    if not target.is_dir():
        raise InputError(f"{path} is a file; name a folder to write into")
    if command_of(target) not in (None, command):
        raise InputError(f"{path} holds the output of another command; name another folder")
    wanted = {*names, MANIFEST} - own_files(target)
    if clashes := [name for name in wanted if os.path.lexists(target / name)]:
        raise InputError(
            f"{path} holds {listing(sorted(clashes))}, which celltally did not write there; "
            "name another folder"
        )


def _writable(path: PathLike) -> Path:
    """Where `path` leads, after a trial in the nearest folder that exists."""
    try:
        target = located(path)
        folder = next(place for place in (target, *target.parents) if place.is_dir())
        if blocked := [place for place in target.parents if place.is_file()]:
            raise InputError(
                f"cannot write {path}, since {blocked[0]} is a file; name another place"
            )
        # Not tempfile, which on Windows tries name after name in a folder that it may not write to.
        trial = folder / f"{_SCRATCH}{uuid.uuid4().hex[:8]}"
        trial.mkdir()
        try:
            (trial / target.relative_to(folder)).mkdir(parents=True, exist_ok=True)
        finally:
            shutil.rmtree(trial)
    except (OSError, RuntimeError, StopIteration) as fault:
        reason = getattr(fault, "strerror", None) or str(fault) or "no such drive"
        raise InputError(f"cannot write {path}: {reason}; name another place") from None
    return target


@contextmanager
def _staging(folder: Path) -> Iterator[Path]:
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=_SCRATCH, dir=folder) as scratch:
        yield Path(scratch)


def _flush(file: Path) -> None:
    with file.open("rb+") as stream:
        os.fsync(stream.fileno())


def _at_once(action: Callable[[Path], None], files: list[Path]) -> None:
    """Let the files wait for the disk together. In turn, a dozen can take longer than a fit."""
    try:
        with ThreadPoolExecutor(_FILES_AT_ONCE) as pool:
            list(pool.map(action, files))
    except RuntimeError:  # a scheduler may cap the threads of a job
        for file in files:
            action(file)


@contextmanager
def replacing_file(path: PathLike) -> Iterator[Path]:
    """Yield a scratch path of the same name, which takes the place of `path` on success."""
    check_file(path)
    target = located(path)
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
    command = str(manifest.get("command", _UNSTATED_COMMAND))
    check_folder(path, command)
    target = located(path)
    inside = target.exists() and not _can_be_swapped(target)
    with _staging(target if inside else target.parent) as scratch:
        draft = scratch / "draft"
        draft.mkdir()
        yield draft
        names = sorted(file.name for file in draft.iterdir())
        text = json.dumps({**manifest, "files": names}, indent=2, ensure_ascii=False)
        (draft / MANIFEST).write_text(text + "\n", encoding="utf-8")
        _check_contents(path, target, command, names)
        _at_once(_flush, list(draft.iterdir()))
        if not target.exists():
            draft.rename(target)
            return
        earlier = own_files(target)
        stale = later_views(target, earlier)
        if inside or not _can_be_swapped(target) or not _swap(draft, target):
            _move_in(draft, target, earlier)
        with suppress(OSError):  # whatever stays goes with the scratch folder
            _at_once(Path.unlink, [file for file in scratch.glob("*/*") if file.is_file()])
    if stale:
        warn(
            f"{path} still holds {listing(stale)}, which may show the earlier run; "
            "make them again or delete them",
            "stale_files",
            files=stale,
        )


def command_of(folder: PathLike) -> str | None:
    """The command that wrote `folder`, if one did."""
    try:
        manifest = json.loads((located(folder) / MANIFEST).read_bytes())
        return str(manifest.get("command", _UNSTATED_COMMAND))
    except OSError, ValueError, AttributeError:
        return None


def _move_in(draft: Path, target: Path, earlier: set[str]) -> None:
    """Take all the earlier files out before any new one goes in, so that two runs never mix.

    The manifest leaves first and comes last: a folder that has one is whole. An error or Ctrl-C
    puts everything back.
    """
    aside, journal = draft.with_name("earlier"), draft.with_name(JOURNAL)
    aside.mkdir()
    old = sorted((target / name for name in earlier - {JOURNAL}), key=lambda f: f.name != MANIFEST)
    new = sorted(draft.iterdir(), key=lambda file: file.name == MANIFEST)
    write_journal(journal, [*old, *new])
    journal.replace(target / JOURNAL)
    moves = [(file, aside / file.name) for file in old] + [(f, target / f.name) for f in new]
    try:
        for source, destination in moves:
            source.rename(destination)
    except BaseException:
        for source, destination in reversed(moves):
            if destination.exists() and not source.exists():
                destination.rename(source)
        if JOURNAL not in earlier:
            (target / JOURNAL).unlink()
        raise
    (target / JOURNAL).unlink()


def _can_be_swapped(folder: Path) -> bool:
    """Whether the folder itself may be exchanged for another: it holds nothing of the user's."""
    others = {entry.name for entry in folder.iterdir()} - own_files(folder)
    return (
        sys.platform == "linux"
        and folder != Path.cwd()
        and not os.path.ismount(folder)
        and os.access(folder.parent, os.W_OK)
        and all(name.startswith(_SCRATCH) for name in others)
    )


def _swap(draft: Path, target: Path) -> bool:
    """Exchange two folders in one step, where the C library and the file system can."""
    exchange = getattr(ctypes.CDLL(None), "renameat2", None)
    if exchange is None:
        return False
    shutil.copymode(target, draft)
    working_directory, rename_exchange = -100, 2
    names = working_directory, bytes(draft), working_directory, bytes(target)
    return bool(exchange(*names, rename_exchange) == 0)
