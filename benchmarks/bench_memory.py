"""Peak memory with a large reference, beside the size of its moments, in a new process a step."""

import logging
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import cache, partial
from importlib import import_module
from pathlib import Path
from typing import ClassVar

import anndata
import inputs
import numpy as np
import pandas as pd
from inputs import CELLTALLY, LABEL_FLAGS, LABELS, SCRATCH
from measure import call_once, command
from scipy import sparse

import celltally as ct

_DONORS, _TYPES, _GENES, _CELLS_PER_GROUP, _DISTINCT_CELLS = 50, 40, 20_000, 20, 100
_MOMENTS = 16 * _DONORS * _TYPES * _GENES / 1e6
_OPENING_IN_R = (
    "source('r_measure.R'); invisible(celltally::toy_study()); "
    "writeLines(format(measured(celltally::load_reference(commandArgs(TRUE)))[['megabytes']]))"
)
_NAMES = [f"gene{number}" for number in range(_GENES)]


@dataclass(frozen=True)
class MemoryRow:
    HEADER: ClassVar[str] = (
        "| Step | Through | Peak, MB | Times the moments |\n| --- | --- | ---: | ---: |"
    )

    step: str
    interface: str
    megabytes: float

    def cells(self) -> list[str]:
        shown = f"{self.megabytes:,.0f}", f"{self.megabytes / _MOMENTS:.2f}"
        return [self.step, self.interface, *shown]


@cache
def _profiles() -> np.ndarray:
    random = np.random.default_rng(0)
    profiles = random.lognormal(0, 2, _GENES) * random.lognormal(0, 1, (_TYPES, _GENES))
    return 3000 * profiles / profiles.sum(axis=1, keepdims=True)


def _cells(donors: range) -> Path:
    def write(path: Path) -> None:
        random = np.random.default_rng(donors.start)
        draws = (random.poisson(mean, (_DISTINCT_CELLS, _GENES)) for mean in _profiles())
        distinct = sparse.vstack([sparse.csr_matrix(d, dtype=np.float32) for d in draws], "csr")
        groups = np.arange(donors.start * _TYPES, donors.stop * _TYPES).repeat(_CELLS_PER_GROUP)
        samples, types = np.divmod(groups, _TYPES)
        rows = types * _DISTINCT_CELLS + random.integers(_DISTINCT_CELLS, size=len(groups))
        obs = pd.DataFrame({"cell_type": types, "sample": samples}).astype(str).rename(index=str)
        anndata.AnnData(distinct[rows], obs, pd.DataFrame(index=_NAMES)).write_h5ad(path)

    return inputs.kept(f"donors-{donors.start}-{donors.stop}.h5ad", write)


def _write_bulk(path: Path) -> None:
    random = np.random.default_rng(1)
    means = 3000 * _profiles().T @ random.dirichlet(np.ones(_TYPES), 20).T
    pd.DataFrame(random.poisson(means), _NAMES).add_prefix("s").to_csv(path, sep="\t")


def _peak(step: Callable[..., object], saved: Path | None = None) -> float:
    """What the step adds to a process that has the libraries and, if one is named, a reference."""
    for name in ("deconvolution.pipeline", "reference.counting.assembly"):
        import_module(f"celltally.{name}")
    logging.getLogger("celltally").setLevel(logging.WARNING)
    return call_once(partial(step, ct.Reference.load(saved)) if saved else step).megabytes


def memory() -> Iterator[MemoryRow]:
    whole, bulk = _cells(range(_DONORS)), inputs.kept("donors-bulk.tsv", _write_bulk)
    halves = [_cells(range(_DONORS // 2)), _cells(range(_DONORS // 2, _DONORS))]
    saved, build = SCRATCH / "donors.h5ad", partial(ct.Reference.from_cells, **LABELS)
    built = command(CELLTALLY, "reference", whole, *LABEL_FLAGS, "--out", saved)
    steps = {
        "build it from one file": [partial(build, whole)],
        "build it from two files": [partial(build, halves)],
        "open it": [partial(ct.Reference.load, saved)],
        "once open, save it": [partial(ct.Reference.save, path=SCRATCH / "again.h5ad"), saved],
        "once open, merge two types": [
            partial(ct.Reference.revised, merge_types={"both": ["0", "1"]}),
            saved,
        ],
        "once open, fit 20 samples": [partial(ct.deconvolve, bulk, unit="umi"), saved],
    }
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
        for name, step in steps.items():
            yield MemoryRow(name, "Python", pool.submit(_peak, *step).result())
    [in_r] = inputs.r_script("-e", _OPENING_IN_R, saved)
    yield MemoryRow("open it", "R", float(in_r))
    yield MemoryRow("build and save it", "shell", built.megabytes)
    flags = "--reference", saved, "--unit", "umi", "--out", SCRATCH / "deconvolve"
    fitted = command(CELLTALLY, "deconvolve", bulk, *flags)
    yield MemoryRow("open it and fit 20 samples", "shell", fitted.megabytes)
