"""From cells to a reference: in memory, from gzip, and at the scale of an atlas."""

import sys
from collections.abc import Iterator

import anndata
import inputs
import numpy as np
import scanpy
from inputs import CELLTALLY, LABEL_FLAGS, LABELS, SCRATCH
from measure import Cost, Row, call, command
from scipy import sparse

import celltally as ct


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
        call(lambda: scanpy.pp.normalize_total(atlas, inplace=False)),
    )
    for job, path in (("80,000 cells", inputs.atlas_file(80_000, "gzip")), ("kang", inputs.KANG)):
        yield Row(
            f"reference: {job} from gzip .h5ad",
            "Python",
            call(lambda path=path: ct.Reference.from_cells(path, **LABELS)),
            "anndata.read_h5ad",
            call(lambda path=path: anndata.read_h5ad(path)),
        )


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
