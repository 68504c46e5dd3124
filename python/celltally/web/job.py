"""One run of the pipeline, on a thread of its own so that the page can watch and stop it."""

import threading
import traceback
import zipfile
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from celltally._utils.decisions import logger, recording
from celltally._utils.errors import InputError
from celltally._utils.progress import listening
from celltally.deconvolution.pipeline import deconvolve
from celltally.reference.opening import load_reference
from celltally.report import rewritten

from .fields import FIELDS, FILE_FIELDS, message_parts, with_labels
from .lists import reference_files
from .uploads import Uploads

ARCHIVE = "celltally-results.zip"


class _StoppedError(BaseException):
    """Like Ctrl-C, it passes the handlers that blame a fault on the file being read."""


class Job:
    """Its `state` is replaced whole at each step, so any thread may read it."""

    def __init__(self, uploads: Uploads, options: dict[str, Any], folder: Path) -> None:
        for field in ("bulk", "cells"):
            if not uploads.of(field):
                raise InputError(f"choose the `{field}` first")
        self.uploads, self.folder = uploads, folder
        self.state: dict[str, Any] = {"status": "running", "step": "reading the files"}
        self._stopping = False
        self._thread = threading.Thread(target=self._work, args=[options])
        self._thread.start()

    def stop(self) -> None:
        """Return when the work has ended, which it does at its next report of progress."""
        self._stopping = True
        self._thread.join()

    def _report(self, step: str, share: float | None = None) -> None:
        if self._stopping:
            raise _StoppedError
        step = self.uploads.without_folders(step)
        self.state = {"status": "running", "step": step, "share": None if share == 1 else share}

    def _work(self, options: dict[str, Any]) -> None:
        try:
            with recording(silent=True), listening(self._report):
                self._run(options)
        except _StoppedError:
            self.state = {"status": "idle"}
        except Exception as fault:
            self.state = {"status": "failed", "error": explain(fault, self.uploads.without_folders)}
        else:
            self.state = {"status": "done", "files": sorted(f.name for f in self.folder.iterdir())}

    def _run(self, options: dict[str, Any]) -> None:
        for field in FILE_FIELDS:
            if FIELDS[field].kind == "file" and (files := self.uploads.of(field)):
                options[field] = str(files[0])
        try:
            reference = load_reference(list(map(str, reference_files(self.uploads))), options)
        except InputError as fault:  # to the reference's own functions, `unit` is its unit
            raise InputError(str(fault).replace("`unit`", "`reference_unit`")) from None
        self._report("reading the bulk")
        bulk = self.uploads.of("bulk")
        result = deconvolve(bulk[0] if len(bulk) == 1 else bulk, reference, **options)

        self._report("drawing the report")
        run = rewritten(result.run, self.uploads.without_folders)
        run |= {
            part: rewritten(run[part], with_labels) for part in ("decisions", "warnings", "records")
        }
        replace(result, run=run).save(self.folder, report=True)
        files = sorted(self.folder.iterdir())
        with zipfile.ZipFile(self.folder / ARCHIVE, "w", zipfile.ZIP_DEFLATED) as archive:
            for file in files:
                archive.write(file, file.name)


def explain(fault: Exception, without_folders: Callable[[str], str]) -> list[dict[str, str]]:
    """A fault in plain words. Only one that is celltally's own leaves a trace in the terminal."""
    if isinstance(fault, InputError | OSError):
        return message_parts(without_folders(str(fault)))
    if isinstance(fault, MemoryError):
        return message_parts("the machine ran out of memory; close other programs and try again")
    logger.error("".join(traceback.format_exception(fault)))
    return message_parts("celltally met a fault of its own; the terminal has the details to report")
