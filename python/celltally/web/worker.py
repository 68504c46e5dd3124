"""The process that does the page's work. Killing it stops any step at once, which no thread can."""

import multiprocessing
import shutil
import signal
import tempfile
import threading
import traceback
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any

from tqdm import tqdm

from celltally._utils.decisions import logger, recording
from celltally._utils.errors import InputError
from celltally._utils.progress import Listener, listening

_PATIENCE = 0.02  # seconds between two looks for a stop
_OUT_OF_MEMORY = "the machine ran out of memory; close other programs and try again"


class StoppedError(Exception):
    """The user stopped the task."""


class Worker:
    """Runs tasks in turn. Its process starts with the first, and again after a stop."""

    def __init__(self, scratch: Path) -> None:
        self._scratch, self._stops = scratch, 0
        self._queue = ThreadPoolExecutor(1)  # only its thread touches the process
        self._process: Any = None
        self._pipe: Any = None

    def submit(
        self, task: Callable[..., Any], *arguments: Any, listener: Listener | None = None
    ) -> Future[Any]:
        """Call a module's function in the process. A fault comes back as an InputError."""
        return self._queue.submit(self._run, self._stops, (task, arguments), listener)

    def tell(self, task: Callable[[], None]) -> None:
        """Have the process, if there is one, let go of something. A stop does that as well."""

        def attempt() -> None:
            try:
                if self._process is not None:
                    self._run(self._stops, (task, ()), None)
            except StoppedError:
                self._end()

        self._queue.submit(attempt).result()

    def stop(self) -> None:
        """End the running task and those that wait, and return when nothing writes any more."""
        self._stops += 1
        self._queue.submit(lambda: None).result()

    def close(self) -> None:
        self._stops += 1
        self._queue.shutdown()
        self._end()

    def _run(self, stops: int, call: Any, listener: Listener | None) -> Any:
        if stops != self._stops:
            raise StoppedError
        if self._process is None or not self._process.is_alive():
            self._start()
        try:
            self._pipe.send(call)
            while stops == self._stops:
                match self._pipe.recv() if self._pipe.poll(_PATIENCE) else None:
                    case "progress", label, share if listener:
                        listener(label, share)
                    case "fault", text:
                        raise InputError(text)
                    case "answer", answer:
                        return answer
        except EOFError, ConnectionError:
            self._end()
            raise InputError(f"the work was cut short; most likely {_OUT_OF_MEMORY}") from None
        self._end()
        raise StoppedError

    def _start(self) -> None:
        self._end()
        self._scratch.mkdir(parents=True, exist_ok=True)
        context = multiprocessing.get_context("spawn")  # a fork of a threaded server may hang
        self._pipe, far_end = context.Pipe()
        with far_end:
            process = context.Process(target=_serve, args=[far_end, self._scratch], daemon=True)
            process.start()
        self._process = process

    def _end(self) -> None:
        if self._process is not None:
            self._process.kill()
            self._process.join()
            self._pipe.close()
            self._process = None
            shutil.rmtree(self._scratch, ignore_errors=True)


def _serve(pipe: Any, scratch: Path) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the server too, which ends this
    tempfile.tempdir = str(scratch)  # a killed task cannot delete its own temporary files
    tqdm.set_lock(threading.RLock())  # nor the semaphore that tqdm would make
    with suppress(EOFError, ConnectionError):  # the server is gone
        while True:
            task, arguments = pipe.recv()
            try:
                with recording(silent=True), listening(lambda *at: pipe.send(("progress", *at))):
                    reply = "answer", task(*arguments)
            except Exception as fault:
                reply = "fault", explain(fault)
            pipe.send(reply)


def explain(fault: BaseException) -> str:
    """A fault in plain words. Only one that is celltally's own leaves a trace in the terminal."""
    if isinstance(fault, InputError | OSError):
        return str(fault)
    if isinstance(fault, MemoryError):
        return _OUT_OF_MEMORY
    logger.error("".join(traceback.format_exception(fault)))
    return "celltally met a fault of its own; the terminal has the details to report"
