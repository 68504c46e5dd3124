"""The page's routes, and the guards in front of them."""

import secrets
import shutil
import threading
from pathlib import Path
from typing import Any

from flask import Flask, Response, abort, render_template, request, send_from_directory
from werkzeug.exceptions import HTTPException

from celltally._utils.decisions import recording
from celltally._utils.errors import InputError
from celltally.report import stylesheet

from .fields import FIELDS, FILE_FIELDS, MORE, STEPS, message_parts, read_form
from .job import Job, explain
from .lists import Lists
from .uploads import Uploads, too_large

_PAGE_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src data:; connect-src 'self'; "
    "frame-src 'self'; form-action 'none'; base-uri 'none'; frame-ancestors 'none'"
)
_RESULT_POLICY = (
    "sandbox allow-same-origin allow-downloads; default-src 'none'; img-src data:; "
    "style-src 'unsafe-inline'; frame-ancestors 'self'"
)
_HEADERS = {
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


class Workspace:
    """One user's uploads and latest run. Each public method answers a request."""

    def __init__(self, folder: Path, limit: int) -> None:
        self.uploads, self.results = Uploads(folder / "uploads", limit), folder / "results"
        self.job: Job | None = None
        self._lists, self._lock = Lists(self.uploads), threading.RLock()

    def page(self) -> str:
        return render_template("page.html", steps=STEPS, more=MORE, fields=FIELDS)

    def state(self) -> dict[str, Any]:
        with self._lock:
            return {
                "files": {name: [f.name for f in self.uploads.of(name)] for name in FILE_FIELDS},
                "room": self.uploads.limit - self.uploads.size(),
                "tooLarge": message_parts(too_large(self.uploads.limit)),
                "job": self.job.state if self.job else {"status": "idle"},
            }

    def upload(self, field: str) -> dict[str, Any]:
        with self._lock:
            self._forget(field)
            name, size = request.args.get("name", ""), request.content_length or 0
            self.uploads.add(field, name, request.stream, size)
            return {}

    def remove(self, field: str) -> dict[str, Any]:
        with self._lock:
            self._forget(field)
            self.uploads.clear(field)
            return {}

    def lists(self) -> dict[str, Any]:
        with self._lock, recording(silent=True):
            return self._lists.offered(read_form(request.get_json()))

    def run(self) -> dict[str, Any]:
        with self._lock:
            self.discard()
            self.job = Job(self.uploads, read_form(request.get_json()), self.results)
            return {}

    def discard(self) -> dict[str, Any]:
        """Stop the run and delete its results, which must never outlive the inputs they show."""
        with self._lock:
            if self.job:
                self.job.stop()
            self.job = None
            shutil.rmtree(self.results, ignore_errors=True)
            return {}

    def result(self, name: str) -> Response:
        response = send_from_directory(self.results, name, as_attachment=name != "report.html")
        response.headers["Content-Security-Policy"] = _RESULT_POLICY
        return response

    def _forget(self, field: str) -> None:
        """Let go of all that came from a field's files."""
        self.discard()
        if field in ("cells", "cell_labels"):
            self._lists = Lists(self.uploads)


def create_app(workspace: Workspace, token: str) -> Flask:
    """The token leads every path. It is no cookie, which a browser would send for any site."""
    base = f"/{token}"
    app = Flask(__name__, static_url_path=f"{base}/static", template_folder=".")
    app.config.update(TRUSTED_HOSTS=["127.0.0.1", "localhost"])
    file_field = f"files/<any({','.join(FILE_FIELDS)}):field>"
    app.get(f"{base}/")(workspace.page)
    app.get(f"{base}/state")(workspace.state)
    app.put(f"{base}/{file_field}")(workspace.upload)
    app.delete(f"{base}/{file_field}")(workspace.remove)
    app.post(f"{base}/lists")(workspace.lists)
    app.post(f"{base}/run")(workspace.run)
    app.delete(f"{base}/run")(workspace.discard)
    app.get(f"{base}/results/<name>")(workspace.result)

    @app.get(f"{base}/style.css")
    def style() -> Response:
        return Response(stylesheet(), mimetype="text/css")

    @app.before_request
    def guard() -> None:
        if not secrets.compare_digest(request.path.split("/")[1].encode(), token.encode()):
            abort(403, "Open the whole address that 'celltally serve' printed.")
        if request.origin not in (None, f"http://{request.host}"):
            abort(403, "Only celltally's own page may ask this.")

    @app.after_request
    def protect(response: Response) -> Response:
        response.headers.update(_HEADERS)
        response.headers.setdefault("Content-Security-Policy", _PAGE_POLICY)
        return response

    @app.errorhandler(Exception)
    def refuse(fault: Exception) -> Any:
        if isinstance(fault, HTTPException):
            return Response(fault.description, fault.code, mimetype="text/plain")
        status = 400 if isinstance(fault, InputError) else 500
        return {"error": explain(fault, workspace.uploads.without_folders)}, status

    return app
