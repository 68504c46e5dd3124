"""The uploaded files, which are all that the page may read."""

import os
import re
import threading
from pathlib import Path
from typing import IO, Any

import h5py

from celltally._utils.errors import InputError
from celltally.data.dataset import reading

from .fields import FIELDS, FILE_FIELDS
from .worker import StoppedError

_PLAIN_NAME = re.compile(r'[^./\\:*?"<>|\x00-\x1f][^/\\:*?"<>|\x00-\x1f]*(?<![. ])')
_LONGEST_NAME = 200  # bytes
# R runs code while it reads these.
_R_SUFFIXES = {".rds", ".rda", ".rdata"}


class Uploads:
    """A folder for each field of the form. Files keep their names, which may name samples."""

    def __init__(self, root: Path, limit: int) -> None:
        self.root, self.limit = root, limit
        for field in FILE_FIELDS:
            (root / field).mkdir(parents=True)

    def of(self, field: str) -> list[Path]:
        return sorted((self.root / field).iterdir())

    def size(self) -> int:
        return sum(file.stat().st_size for field in FILE_FIELDS for file in self.of(field))

    def clear(self, field: str) -> None:
        for file in self.of(field):
            file.unlink()

    def add(
        self, field: str, name: str, content: IO[bytes], size: int, stopped: threading.Event
    ) -> None:
        """Keep a file, unless it is too large or could make a reader go beyond the uploads."""
        if not _PLAIN_NAME.fullmatch(name) or len(name.encode()) > _LONGEST_NAME:
            raise InputError(f"the page cannot keep a file named {name!r}; give it a plainer name")
        if _R_SUFFIXES.intersection(Path(name.lower()).suffixes):
            raise InputError(
                f"{name} is an R file, which can run code when it is opened; save the data as "
                ".h5ad or as a table, or use celltally's R package"
            )
        if self.size() + size > self.limit:
            raise InputError(too_large(self.limit))
        if FIELDS[field].kind == "file":
            self.clear(field)
        path = self.root / field / name
        if path.exists():
            raise InputError(f"two files are named {name}; rename each after its sample")
        try:
            with path.open("xb") as file:
                while block := content.read(1 << 20):
                    if stopped.is_set():
                        raise StoppedError
                    file.write(block)
            _refuse_outside_data(path)
        except BaseException:
            path.unlink(missing_ok=True)
            raise

    def without_folders(self, text: str) -> str:
        """The user knows the files by their names alone."""
        for field in FILE_FIELDS:
            text = text.replace(f"{self.root / field}{os.sep}", "")
        return text


def too_large(limit: int) -> str:
    return (
        f"the files come to more than {limit / 1e6:,.0f} MB; upload a reference saved by "
        "'celltally reference', or start the page with a higher --max-upload"
    )


def _refuse_outside_data(path: Path) -> None:
    """HDF5 can point into any file on the machine: by links, and by virtual or external data."""
    if not h5py.is_hdf5(path):
        return
    with reading(str(path)), h5py.File(path, "r") as file:

        def points_outside(name: bytes, link: Any) -> bool | None:
            if link.type == h5py.h5l.TYPE_SOFT:
                return None  # it can only lead to another link, which has its own visit
            if link.type != h5py.h5l.TYPE_HARD:
                return True
            node = h5py.h5o.open(file.id, name)
            if not isinstance(node, h5py.h5d.DatasetID):
                return None
            storage = node.get_create_plist()
            return storage.get_layout() == h5py.h5d.VIRTUAL or storage.get_external_count() or None

        if file.id.links.visit(points_outside, info=True):
            raise InputError(
                f"{path} refers to data in other files, and the page reads only what is "
                "uploaded; save it again as one whole file"
            )
