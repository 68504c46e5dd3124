"""Spatial spots: CPU time beside FlashDeconv's, and time and memory at the size of Visium HD."""

import json
import os
import runpy
import subprocess
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import anndata
import inputs
from inputs import LABELS, SHARED
from measure import Cost, Row, call

import celltally as ct

_ONE_THREAD = dict.fromkeys(("NUMBA_NUM_THREADS", "OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS"), "1")


def _write_simulated(case: dict, sections: int, path: Path) -> None:
    """The scorer's spots, 500 to a seed, laid side by side."""
    simulate = runpy.run_path(str(SHARED / "spatial/score.py"))["simulate"]
    cells = anndata.read_h5ad(SHARED / "data" / case["cells"])
    parts = [simulate(cells, case, seed)[0] for seed in range(sections)]
    for number, part in enumerate(parts):
        part.obsm["spatial"][:, 0] += 2000 * number
    anndata.concat(parts, index_unique="-").write_h5ad(path)


def spots() -> Iterator[Row]:
    """CPU seconds on one thread. Only celltally's include matching genes and checking inputs."""
    python = inputs.rival_python("flashdeconv", ["flashdeconv==0.2.0", "anndata"])
    rival = [python, Path(__file__).with_name("rivals") / "run_flashdeconv.py"]
    cases = [c for c in json.loads((SHARED / "spatial/cases.json").read_text()) if "cells" in c]
    for case, sections in [*((case, 1) for case in cases), (cases[0], 10)]:
        name = f"spots-{case['name']}-{sections}.h5ad"
        file = inputs.kept(name, partial(_write_simulated, case, sections))
        cells = SHARED / "data" / case["reference"]
        section, reference = anndata.read_h5ad(file), ct.Reference.from_cells(cells, **LABELS)
        ours = call(partial(ct.deconvolve_spots, section, reference, threads=1), time.process_time)
        printed = subprocess.check_output([*rival, file, cells], env=os.environ | _ONE_THREAD)
        job = f"spots: {len(section):,} of {case['name']}, CPU time"
        yield Row(
            job, "Python", ours, "FlashDeconv 0.2.0's fit", Cost(*map(float, printed.split()))
        )


def bins() -> Iterator[Row]:
    """The memory is beyond the counts, which take about 0.8 GB."""
    reference = ct.Reference.from_cells(inputs.PBMC3K, **LABELS)
    files = [inputs.bins_file(n) for n in (500_000, 50_000)]
    many, few = (call(partial(ct.deconvolve_spots, anndata.read_h5ad(f), reference)) for f in files)
    yield Row("spots: 500,000 bins in memory", "Python", many, "a tenth of them", few)
