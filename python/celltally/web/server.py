"""The page's server, which listens on this machine alone and leaves nothing behind."""

import logging
import secrets
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import waitress

from celltally._utils.errors import InputError

from .app import create_app
from .worker import Worker
from .workspace import Workspace


@contextmanager
def serving(port: int, max_upload: float) -> Iterator[tuple[Any, str]]:
    """Yield a server to `run`, and its secret address. `max_upload` is in megabytes."""
    if not 0 <= port <= 65535:
        raise InputError(f"`port` must be from 0 to 65535, not {port}")
    if not 0 < max_upload <= 1e7:
        raise InputError(f"`max_upload` must be a number of megabytes above 0, not {max_upload}")
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)  # waiting in line is no fault
    token, limit = secrets.token_urlsafe(24), int(max_upload * 1e6)
    with (
        tempfile.TemporaryDirectory(prefix="celltally-") as folder,
        closing(Worker(Path(folder, "scratch"))) as worker,
    ):
        app = create_app(Workspace(Path(folder).resolve(), limit, worker), token)
        try:
            server: Any = waitress.create_server(
                app,
                host="127.0.0.1",
                port=port,
                max_request_body_size=limit + 1,
                channel_timeout=3600,
            )
        except OSError as fault:
            raise InputError(
                f"cannot listen on port {port} ({fault}); set another `port`"
            ) from None
        try:
            yield server, f"http://127.0.0.1:{server.effective_port}/{token}/"
        finally:
            server.close()
