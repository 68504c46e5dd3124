"""Serve a web page, on this machine alone, to upload files, run, and download the results."""

import argparse
import signal
from importlib.util import find_spec
from typing import Any

from celltally._utils.errors import InputError

_MAX_UPLOAD = 4000  # megabytes


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--port", type=int, default=0, metavar="N", help="default: any free port")
    add(
        "--max-upload",
        type=float,
        default=_MAX_UPLOAD,
        metavar="MB",
        help=f"of all files together (default: {_MAX_UPLOAD})",
    )


def run(options: dict[str, Any]) -> None:
    if not (find_spec("flask") and find_spec("waitress")):
        raise InputError("the web page needs two more packages; run: pip install flask waitress")
    from celltally.web.server import serving

    # Closing the terminal is a common way to stop, unless nohup said to go on.
    if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) == signal.SIG_DFL:
        signal.signal(signal.SIGHUP, signal.default_int_handler)
    with serving(**options) as (server, address):
        print(f"Open this address in a browser on this machine:\n\n  {address}\n")
        print("Ctrl-C stops the page and deletes its files.", flush=True)
        server.run()
