"""Wall time and peak memory of a call or a command. Memory is read from Linux's /proc."""

import ctypes
import gc
import re
import statistics
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import ClassVar

MOST_RUNS = 5
PATIENCE = 8  # seconds, after which a measurement is not repeated


@dataclass(frozen=True)
class Cost:
    seconds: float
    megabytes: float  # a command's peak, or what a call adds to the process

    def cells(self) -> list[str]:
        return [f"{self.seconds:.3g}", f"{self.megabytes:,.0f}"]


@dataclass(frozen=True)
class Row:
    """One line of the table: celltally beside a rival or baseline from the same run."""

    HEADER: ClassVar[str] = (
        "| Job | Through | Seconds | MB | Beside | Seconds | MB | Times as fast |\n"
        "| --- | --- | ---: | ---: | --- | ---: | ---: | ---: |"
    )

    job: str
    interface: str
    ours: Cost
    baseline: str
    theirs: Cost

    def cells(self) -> list[str]:
        ours, theirs = self.ours.cells(), self.theirs.cells()
        ratio = self.theirs.seconds / self.ours.seconds
        return [self.job, self.interface, *ours, self.baseline, *theirs, f"{ratio:.3g}"]


def _memory(process: int | str, field: str) -> float:
    found = re.search(rf"{field}:\s+(\d+) kB", Path(f"/proc/{process}/status").read_text())
    return int(found[1]) * 1024 / 1e6 if found else 0


def _best(once: Callable[[], Cost]) -> Cost:
    costs = [once()]
    while len(costs) < MOST_RUNS and sum(cost.seconds for cost in costs) < PATIENCE:
        costs.append(once())
    return Cost(min(cost.seconds for cost in costs), max(cost.megabytes for cost in costs))


def call_once(
    function: Callable[[], object], clock: Callable[[], float] = time.perf_counter
) -> Cost:
    gc.collect()
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    resident, start = _memory("self", "VmRSS"), clock()
    function()
    return Cost(clock() - start, max(_memory("self", "VmHWM") - resident, 0))


def call(function: Callable[[], object], clock: Callable[[], float] = time.perf_counter) -> Cost:
    gc.collect()
    ctypes.CDLL(None).malloc_trim(0)  # memory that was freed but kept would hide the peak
    return _best(partial(call_once, function, clock))


def _command_once(words: Sequence[object]) -> Cost:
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


def command(*words: object) -> Cost:
    """The whole process, from its start to its exit."""
    return _best(partial(_command_once, words))


def in_turns(*commands: Sequence[object], rounds: int = 21) -> list[Cost]:
    """The medians of short commands, which take turns so that they meet the same noise."""
    runs = zip(*([_command_once(words) for words in commands] for _ in range(rounds)), strict=True)
    return [
        Cost(statistics.median(cost.seconds for cost in own), max(cost.megabytes for cost in own))
        for own in runs
    ]
