"""One run of the pipeline, which the page can watch."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from celltally._utils.errors import InputError
from celltally._utils.progress import begin
from celltally.deconvolution.pipeline import deconvolve
from celltally.reference.opening import load_reference
from celltally.report import rewritten
from celltally.report.figures import report_figures

from .fields import FILE_FIELDS, RUN_FIELDS, message_parts, with_labels
from .lists import reference_files
from .uploads import Uploads
from .worker import StoppedError, Worker, explain


class Job:
    """Any thread may read its `state`."""

    def __init__(
        self, worker: Worker, uploads: Uploads, options: dict[str, Any], folder: Path
    ) -> None:
        for field in ("bulk", "cells"):
            if not uploads.of(field):
                raise InputError(f"choose the `{field}` first")
        self._uploads = uploads
        self._report("reading the files", 1)
        self.outcome = worker.submit(estimate, uploads, options, folder, listener=self._report)

    def _report(self, step: str, share: float) -> None:
        step = self._uploads.without_folders(step)
        self._progress = {"step": step, "share": share if 0 < share < 1 else None}

    @property
    def state(self) -> dict[str, Any]:
        if not self.outcome.done():
            return {"status": "running"} | self._progress
        if (fault := self.outcome.exception()) is None:
            return {"status": "done"} | self.outcome.result()
        if isinstance(fault, StoppedError):
            return {"status": "idle"}
        return {"status": "failed", "error": error_parts(fault, self._uploads)}


def estimate(uploads: Uploads, options: dict[str, Any], folder: Path) -> dict[str, list[str]]:
    """Save the result with its report, and name its files and figures."""
    for field in FILE_FIELDS:
        if field in RUN_FIELDS and RUN_FIELDS[field].kind == "file" and uploads.of(field):
            options[field] = str(uploads.of(field)[0])
    try:
        reference = load_reference(list(map(str, reference_files(uploads))), options)
    except InputError as fault:  # to the reference's own functions, `unit` is its unit
        raise InputError(str(fault).replace("`unit`", "`reference_unit`")) from None
    begin("reading the bulk")
    bulk = uploads.of("bulk")
    result = deconvolve(bulk[0] if len(bulk) == 1 else bulk, reference, **options)

    begin("drawing the report")
    replace(result, run=in_page_words(result.run, uploads)).save(folder, report=True)
    files = sorted(file.name for file in folder.iterdir())
    return {"files": files, "figures": list(report_figures(result))}


def in_page_words(run: dict[str, Any], uploads: Uploads) -> dict[str, Any]:
    """A run's record, with files known by their names and options by their fields' labels."""
    run = rewritten(run, uploads.without_folders)
    said = ("decisions", "warnings", "records")
    return run | {part: rewritten(run[part], with_labels) for part in said}


def error_parts(fault: BaseException, uploads: Uploads) -> list[dict[str, str]]:
    return message_parts(uploads.without_folders(explain(fault)))
