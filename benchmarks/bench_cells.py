"""From cells to a reference: in memory, from gzip, and at the scale of an atlas."""

import json
import sys
from collections.abc import Iterator
from functools import partial
from importlib import import_module

import anndata
import inputs
import numpy as np
import pandas as pd
import scanpy
from inputs import CELLTALLY, LABEL_FLAGS, LABELS, SCRATCH
from measure import Cost, Row, call, command
from scipy import sparse

import celltally as ct
from celltally.data.moments import Moments


def _indicator_products(cells: anndata.AnnData) -> object:
    groups = cells.obs.groupby(list(LABELS), observed=True).ngroup().to_numpy()
    members = sparse.csr_matrix((np.ones(cells.n_obs), (groups, np.arange(cells.n_obs))))
    return members @ cells.X, members @ cells.X.power(2)


def cells() -> Iterator[Row]:
    atlas = inputs.atlas(80_000)
    job = "reference: 80,000 cells in memory"
    ours = call(lambda: ct.Reference.from_cells(atlas, **LABELS))
    yield Row(
        job, "Python", ours, "SciPy's indicator products", call(lambda: _indicator_products(atlas))
    )
    aggregate = call(lambda: scanpy.get.aggregate(atlas, list(LABELS), ["sum", "var"]))
    yield Row(job, "Python", ours, "scanpy.get.aggregate", aggregate)
    yield Row(
        "normalize: 80,000 cells in memory",
        "Python",
        call(lambda: ct.normalize(atlas, **LABELS)),
        "scanpy.pp.normalize_total",
        call(lambda: scanpy.pp.normalize_total(atlas, out=True)),
    )
    for job, path in (("80,000 cells", inputs.atlas_file(80_000, "gzip")), ("kang", inputs.KANG)):
        yield Row(
            f"reference: {job} from gzip .h5ad",
            "Python",
            call(lambda path=path: ct.Reference.from_cells(path, **LABELS)),
            "anndata.read_h5ad",
            call(lambda path=path: anndata.read_h5ad(path)),
        )


def saved() -> Iterator[Row]:
    """The moments of 50 donors by 40 types, compressed and as plain AnnData stores them."""
    blood, random = ct.Reference.from_cells(inputs.KANG, **LABELS).moments, np.random.default_rng(0)
    rows = random.integers(len(blood.groups), size=2000)
    names = {"sample": np.arange(2000) // 40, "cell_type": np.arange(2000) % 40}
    groups = pd.DataFrame(names).astype(str).assign(cells=blood.cells[rows])
    reference = ct.Reference(Moments(groups, blood.genes, blood.sums[rows], blood.squares[rows]))
    plain = anndata.AnnData(reference.moments.sums, layers={"squares": reference.moments.squares})
    ours, theirs = SCRATCH / "saved.h5ad", SCRATCH / "plain.h5ad"
    saving = call(lambda: reference.save(ours)), call(lambda: plain.write_h5ad(theirs))
    job, baseline = (
        f"{words}, {path.stat().st_size / 1e6:.0f} MB"
        for words, path in (("2,000 groups", ours), ("uncompressed AnnData", theirs))
    )
    yield Row(f"save a reference: {job}", "Python", saving[0], baseline, saving[1])
    opening = call(lambda: ct.Reference.load(ours)), call(lambda: anndata.read_h5ad(theirs))
    yield Row(f"open a reference: {job}", "Python", opening[0], baseline, opening[1])


def dask() -> Iterator[Row]:
    """A cluster's start is not timed. The memory is that of the process that gathers the sums."""
    from distributed import Client, LocalCluster

    build = partial(ct.Reference.from_cells, inputs.atlas_file(240_000, "gzip"), **LABELS)

    def on_workers(count: int) -> Cost:
        local = {"host": "127.0.0.1", "dashboard_address": None}
        with (
            LocalCluster(n_workers=count, threads_per_worker=1, **local) as cluster,
            Client(cluster) as client,
        ):
            client.run(import_module, "celltally.reference.counting.assembly")
            return call(partial(build, client=client))

    baselines = {
        "one thread, without Dask": call(partial(build, threads=1)),
        "two threads, without Dask": call(partial(build, threads=2)),
        "one Dask worker": on_workers(1),
    }
    job, ours = "reference: 240,000 cells in one gzip .h5ad, on two Dask workers", on_workers(2)
    for baseline, theirs in baselines.items():
        yield Row(job, "Python", ours, baseline, theirs)


def seurat() -> Iterator[Row]:
    for n_cells in (5000, 100_000):
        ours, theirs = map(json.loads, inputs.r_script("r_reference.R", n_cells))
        job = f"reference: {n_cells:,} cells in a Seurat object of {ours['object_mb']:,.0f} MB"
        for key, when in (("seconds", ""), ("first_seconds", ", first call")):
            costs = [Cost(side[key], side["extra_peak_mb"]) for side in (ours, theirs)]
            yield Row(job + when, "R", costs[0], "AggregateExpression", costs[1])


def atlas() -> Iterator[Row]:
    def cost(verb: str, n_cells: int) -> Cost:
        path, out = inputs.atlas_file(n_cells), SCRATCH / f"atlas-{verb}.h5ad"
        return command(CELLTALLY, verb, path, *LABEL_FLAGS, "--out", out)

    tenth = cost("reference", 100_000)
    yield Row(
        "reference: 1,000,000 cells on disk",
        "shell",
        cost("reference", 1_000_000),
        "a tenth of them",
        tenth,
    )
    path, copy = inputs.atlas_file(100_000), SCRATCH / "copy.h5ad"
    script = (
        f"import scanpy as sc; a = sc.read_h5ad({str(path)!r}); "
        f"a.layers['n'] = sc.pp.normalize_total(a, inplace=False)['X']; a.write({str(copy)!r})"
    )
    theirs = command(sys.executable, "-c", script)
    yield Row(
        "normalize: 100,000 cells, file to file",
        "shell",
        cost("normalize", 100_000),
        "Scanpy's CP10K",
        theirs,
    )
