"""Wall time and peak memory of a call or a command. Memory is read from Linux's /proc."""

import gc
import re
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

MOST_RUNS = 5
PATIENCE = 8  # seconds, after which a measurement is not repeated


@dataclass(frozen=True)
class Cost:
    seconds: float
    megabytes: float  # a command's peak, or what a call adds to the process


@dataclass(frozen=True)
class Row:
    """One line of the table: celltally beside a rival or baseline from the same run."""

    job: str
    interface: str
    ours: Cost
    baseline: str
    theirs: Cost


def _memory(process: int | str, field: str) -> float:
    found = re.search(rf"{field}:\s+(\d+) kB", Path(f"/proc/{process}/status").read_text())
    return int(found[1]) * 1024 / 1e6 if found else 0


def _best(once: Callable[[], Cost]) -> Cost:
    costs = [once()]
    while len(costs) < MOST_RUNS and sum(cost.seconds for cost in costs) < PATIENCE:
        costs.append(once())
    return Cost(min(cost.seconds for cost in costs), max(cost.megabytes for cost in costs))


def call(function: Callable[[], object], clock: Callable[[], float] = time.perf_counter) -> Cost:
    def once() -> Cost:
        gc.collect()
        Path("/proc/self/clear_refs").write_text("5")  # resets the peak
        resident, start = _memory("self", "VmRSS"), clock()
        function()
        return Cost(clock() - start, _memory("self", "VmHWM") - resident)

    return _best(once)


def command(*words: object) -> Cost:
    """The whole process, from its start to its exit."""

    def once() -> Cost:
        peak, ended = 0.0, threading.Event()

        def watch() -> None:
            nonlocal peak
            while not ended.wait(0.02):
                with suppress(OSError):
                    peak = max(peak, _memory(process.pid, "VmHWM"))

        with tempfile.TemporaryFile("w+") as log:
            start = time.perf_counter()
            process = subprocess.Popen(list(map(str, words)), stdout=log, stderr=log)
            threading.Thread(target=watch, daemon=True).start()
            status, seconds = process.wait(), time.perf_counter() - start
            ended.set()
            if status:
                log.seek(0)
                raise RuntimeError(f"{words} failed:\n{log.read()[-2000:]}")
        return Cost(seconds, peak)

    return _best(once)
