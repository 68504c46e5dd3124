"""The R package, in the environment that .ci/r creates."""

import json
import os
import subprocess
from collections.abc import Iterator

import inputs
from inputs import KANG, LABELS, ROOT, SCRATCH
from measure import Cost, Row, call

import celltally as ct

PROGRAMS, LIBRARY = ROOT / ".envs/r/bin", SCRATCH / "r-library"


def _output(program: str, *arguments: object) -> str:
    variables = {"PATH": f"{PROGRAMS}:{os.environ['PATH']}", "R_LIBS": str(LIBRARY)}
    words = [PROGRAMS / program, *map(str, arguments)]
    return subprocess.check_output(words, cwd=ROOT, env=os.environ | variables, text=True)


def r() -> Iterator[Row]:
    LIBRARY.mkdir(parents=True, exist_ok=True)
    _output("python", "-m", "pip", "install", "--quiet", ".")
    _output("R", "CMD", "INSTALL", "r-wrapper")

    for n_cells in (5000, 100_000):
        ours, theirs = map(
            json.loads, _output("Rscript", "benchmarks/r_reference.R", n_cells).splitlines()
        )
        job = f"reference: {n_cells:,} cells in a Seurat object of {ours['object_mb']:,.0f} MB"
        for key, when in (("seconds", ""), ("first_seconds", ", first call")):
            costs = [Cost(side[key], side["extra_peak_mb"]) for side in (ours, theirs)]
            yield Row(job + when, "R", costs[0], "AggregateExpression", costs[1])

    reference = ct.Reference.from_cells(KANG, **LABELS)
    for n_samples in (10, 2000):
        printed = _output(
            "Rscript", "benchmarks/r_deconvolve.R", KANG, inputs.cohort_file(n_samples)
        )
        bulk = inputs.cohort(n_samples).round(2)
        in_python = call(lambda bulk=bulk: ct.deconvolve(bulk, reference, unit="tpm"))
        yield Row(
            f"joint: {n_samples:,} samples",
            "R",
            Cost(*map(float, printed.split())),
            "the same in Python",
            in_python,
        )
