"""One user's uploads, latest run and latest comparison."""

import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

from flask import Response, abort, render_template, request, send_from_directory

from celltally._utils.errors import InputError

from . import downloads, example
from .comparison import compare, sheet_lists
from .fields import (
    COMPARISON,
    FIELDS,
    FILE_FIELDS,
    MORE,
    RUN_FIELDS,
    STEPS,
    message_parts,
    read_form,
)
from .job import Job
from .lists import close_files, offered
from .outputs import Outputs
from .uploads import Uploads, too_large
from .worker import Worker

_RESULT_POLICY = (
    "sandbox allow-same-origin allow-downloads; default-src 'none'; img-src data:; "
    "style-src 'unsafe-inline'; frame-ancestors 'self'"
)


class Workspace:
    """Each public method answers a request. All that can take long is left to the worker."""

    def __init__(self, folder: Path, limit: int, worker: Worker) -> None:
        self.uploads, self.outputs = Uploads(folder / "uploads", limit), Outputs(folder / "outputs")
        self.job: Job | None = None
        self._comparison: Any = None  # the future of what the page shows of it
        self._is_example = False
        self._worker, self._lock, self._stopped = worker, threading.RLock(), threading.Event()

    def page(self) -> str:
        groups = {"steps": STEPS, "more": MORE, "comparison": COMPARISON}
        return render_template("page.html", **groups, fields=FIELDS, downloads=downloads)

    def state(self) -> dict[str, Any]:
        with self._lock:
            compared = self._comparison and self._comparison.done()
            compared = compared and not self._comparison.exception()
            return {
                "files": {name: [f.name for f in self.uploads.of(name)] for name in FILE_FIELDS},
                "example": self._is_example,
                "room": self.uploads.limit - self.uploads.size(),
                "tooLarge": message_parts(too_large(self.uploads.limit)),
                "job": self.job.state if self.job else {"status": "idle"},
                "comparison": self._comparison.result() if compared else None,
            }

    def upload(self, field: str) -> dict[str, Any]:
        with self._lock:
            self._stopped.clear()
            self._forget(field)
            name, size = request.args.get("name", ""), request.content_length or 0
            self.uploads.add(field, name, request.stream, size, self._stopped)
            return {}

    def remove(self, field: str) -> dict[str, Any]:
        with self._lock:
            self._forget(field)
            self.uploads.clear(field)
            return {}

    def use_example(self) -> dict[str, Any]:
        with self._lock:
            if any(map(self.uploads.of, FILE_FIELDS)):
                raise InputError("the example would replace your files; remove them first")
            self._is_example = True
            try:
                self._worker.submit(example.write_example, self.uploads).result()
            except Exception:
                self._forget("bulk")
                raise
            return {}

    def example_file(self, field: str) -> Response:
        if not self._is_example:
            abort(404)
        return _send(self.uploads.root / field, example.FILES[field])

    def lists(self) -> dict[str, Any]:
        options = read_form(request.get_json(), RUN_FIELDS)
        with self._lock:  # so that the files are whole
            outcome = self._worker.submit(offered, self.uploads, options)
        return outcome.result()

    def run(self) -> dict[str, Any]:
        options = read_form(request.get_json(), RUN_FIELDS)
        with self._lock:
            self._discard()
            options = (example.OPTIONS if self._is_example else {}) | options
            self.job = Job(self._worker, self.uploads, options, self.outputs.result)
            return {}

    def stop(self) -> dict[str, Any]:
        """End whatever is under way. A result that was already whole is kept."""
        self._stopped.set()
        self._worker.stop()  # not under the lock, which an upload holds until it sees the stop
        with self._lock:
            if self.job and self.job.state["status"] == "idle":
                self._discard()
            return {}

    def result(self, name: str) -> Response:
        return _send(self.outputs.result, name)

    def sheet_lists(self) -> dict[str, Any]:
        options = read_form(request.get_json(), COMPARISON)
        return self._with_result(sheet_lists, self.uploads, options).result()

    def compare(self) -> dict[str, Any]:
        options = read_form(request.get_json(), COMPARISON)
        with self._lock:
            self._comparison = outcome = self._with_result(compare, self.uploads, options)
        return outcome.result()

    def comparison_file(self, name: str) -> Response:
        return _send(self.outputs.comparison, name)

    def make_download(self, name: str) -> dict[str, Any]:
        self._with_result(downloads.make_download, name).result()
        return {}

    def download(self, name: str) -> Response:
        return _send(self.outputs.downloads, name)

    def _with_result(self, task: Callable[..., Any], *arguments: Any) -> Any:
        with self._lock:
            if not self.job or self.job.state["status"] != "done":
                raise InputError("there is no result yet; estimate the fractions first")
            return self._worker.submit(task, self.outputs, *arguments)

    def _discard(self) -> None:
        """Stop the run and delete its results, which must never outlive the inputs they show."""
        self._worker.stop()
        self.job = self._comparison = None
        self.outputs.clear()

    def _forget(self, field: str) -> None:
        """Let go of all that came from a field's files."""
        if field in COMPARISON:
            if self._comparison:
                self._worker.stop()
            self._comparison = None
            self.outputs.clear_comparison()
            return
        self._discard()
        # The example's unit and groups must never be applied to the user's own samples.
        leaves_example = self._is_example and field in example.FILES
        if leaves_example or field in ("cells", "cell_labels"):
            self._worker.tell(close_files)
        if leaves_example:
            self._is_example = False
            for own, name in example.FILES.items():
                (self.uploads.root / own / name).unlink(missing_ok=True)


def _send(folder: Path, name: str) -> Response:
    response = send_from_directory(folder, name, as_attachment=name != "report.html")
    response.headers["Content-Security-Policy"] = _RESULT_POLICY
    return response
