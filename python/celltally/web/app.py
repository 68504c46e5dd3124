"""The page's routes, and the guards in front of them."""

import secrets
from typing import Any

from flask import Flask, Response, abort, request
from werkzeug.exceptions import HTTPException

from celltally._utils.errors import InputError
from celltally.report import stylesheet

from . import example
from .fields import FILE_FIELDS
from .job import error_parts
from .worker import StoppedError
from .workspace import Workspace

_PAGE_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; "
    "connect-src 'self'; frame-src 'self'; form-action 'none'; base-uri 'none'; "
    "frame-ancestors 'none'"
)
_HEADERS = {
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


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
    app.post(f"{base}/stop")(workspace.stop)
    app.get(f"{base}/results/<name>")(workspace.result)
    app.post(f"{base}/example")(workspace.use_example)
    app.get(f"{base}/example/<any({','.join(example.FILES)}):field>")(workspace.example_file)
    app.post(f"{base}/comparison/lists")(workspace.sheet_lists)
    app.post(f"{base}/comparison")(workspace.compare)
    app.get(f"{base}/comparison/<name>")(workspace.comparison_file)
    app.post(f"{base}/downloads/<name>")(workspace.make_download)
    app.get(f"{base}/downloads/<name>")(workspace.download)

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
        if isinstance(fault, StoppedError):
            return {"stopped": True}, 409
        status = 400 if isinstance(fault, InputError) else 500
        return {"error": error_parts(fault, workspace.uploads)}, status

    return app
