"""The benchmarks' inputs. Large ones are made once and kept in the scratch folder."""

import os
import shutil
import subprocess
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path

import anndata
import h5py
import numpy as np
import pandas as pd
from scipy import sparse

ROOT = Path(__file__).parents[1]
SHARED = Path(os.environ.get("CELLTALLY_DATA", ROOT.parent / "shared"))
SCRATCH = Path(os.environ.get("CELLTALLY_SCRATCH", ROOT / "build" / "benchmarks"))
CELLTALLY = Path(sys.executable).with_name("celltally")
KANG = SHARED / "data/cells/kang.h5ad"
FINOTELLO = SHARED / "data/bulk/finotello/tpm.tsv.gz"
LABELS = {"cell_type": "cell_type", "sample": "sample"}
LABEL_FLAGS = ("--cell-type", "cell_type", "--sample", "sample")

_GENES, _TYPES, _DONORS, _DISTINCT_CELLS = 30_000, 15, 12, 10_000


def kept(name: str, make: Callable[[Path], object]) -> Path:
    """A file in the scratch folder, made if it is not there."""
    path = SCRATCH / name
    if not path.exists():
        SCRATCH.mkdir(parents=True, exist_ok=True)
        make(draft := path.with_name(f"draft-{name}"))
        draft.rename(path)
    return path


def rival_python(name: str, *installs: list[str]) -> Path:
    """The interpreter of an environment that holds one rival."""
    folder = SCRATCH / name
    if not (folder / "ready").exists():
        shutil.rmtree(folder, ignore_errors=True)
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        for arguments in installs:
            subprocess.run([folder / "bin/pip", "install", "--quiet", *arguments], check=True)
        (folder / "ready").touch()
    return folder / "bin/python"


@cache
def _distinct_cells() -> tuple[sparse.csr_matrix, np.ndarray]:
    """Cells with about 1,500 detected genes each, and their types."""
    random = np.random.default_rng(0)
    profiles = random.lognormal(0, 2, _GENES) * random.lognormal(0, 0.7, (_TYPES, _GENES))
    profiles *= 3000 / profiles.sum(axis=1, keepdims=True)
    types = random.integers(0, _TYPES, _DISTINCT_CELLS)
    blocks = [sparse.csr_matrix(random.poisson(profiles[part])) for part in np.split(types, 20)]
    return sparse.vstack(blocks, format="csr", dtype=np.float32), types


def _annotations(n_cells: int) -> anndata.AnnData:
    types = np.resize(_distinct_cells()[1], n_cells)
    donors = np.random.default_rng(1).integers(0, _DONORS, n_cells)
    obs = pd.DataFrame({"cell_type": types, "sample": donors}).astype(str).astype("category")
    genes = pd.DataFrame(index=[f"gene{number}" for number in range(_GENES)])
    return anndata.AnnData(obs=obs.rename(index=str), var=genes)


def atlas(n_cells: int) -> anndata.AnnData:
    """Cells by 30,000 genes in 180 groups, in random order."""
    cells = _annotations(n_cells)
    cells.X = sparse.vstack([_distinct_cells()[0]] * (n_cells // _DISTINCT_CELLS), format="csr")
    return cells


def atlas_file(n_cells: int, compression: str | None = None) -> Path:
    def write_in_blocks(path: Path) -> None:
        _annotations(n_cells).write_h5ad(path)
        block = _distinct_cells()[0].copy()
        block.indptr = block.indptr.astype(np.int64)
        with h5py.File(path, "a") as file:
            anndata.io.write_elem(file, "X", block, dataset_kwargs={"chunks": (1 << 18,)})
            for _ in range(n_cells // _DISTINCT_CELLS - 1):
                anndata.io.sparse_dataset(file["X"]).append(block)

    def write_whole(path: Path) -> None:
        atlas(n_cells).write_h5ad(path, compression=compression)

    name = f"atlas-{n_cells}-{compression or 'plain'}.h5ad"
    return kept(name, write_whole if compression else write_in_blocks)


def cohort(n_samples: int) -> pd.DataFrame:
    """Blends of the real PBMC samples, each gene with noise of its own."""
    real = pd.read_csv(FINOTELLO, sep="\t", index_col=0).groupby(level=0).sum()
    random = np.random.default_rng(2)
    values = real.to_numpy() @ random.dirichlet(np.full(real.shape[1], 0.3), n_samples).T
    for gene in values:
        gene *= random.lognormal(0, 0.2, n_samples)
    return pd.DataFrame(values, real.index, [f"s{i}" for i in range(n_samples)], copy=False)


def cohort_file(n_samples: int) -> Path:
    return kept(
        f"cohort-{n_samples}.tsv", lambda path: cohort(n_samples).round(2).to_csv(path, sep="\t")
    )


def redeconv_text_files() -> tuple[Path, Path, Path]:
    """pbmc3k as the original's matrix and metadata, and a bulk table that it can read."""
    cells = anndata.read_h5ad(SHARED / "data/cells/pbmc3k.h5ad")
    labels = cells.obs[["cell_type", "sample"]].set_axis(["Cell_type", "Sample_ID"], axis=1)
    tables = {
        "pbmc3k-matrix.tsv": cells.to_df().T.rename_axis("Gene"),
        "pbmc3k-meta.tsv": labels.rename_axis("Cell_ID"),
        "finotello.tsv": pd.read_csv(FINOTELLO, sep="\t", index_col=0),
    }
    matrix, meta, bulk = (
        kept(name, lambda path, table=table: table.to_csv(path, sep="\t"))
        for name, table in tables.items()
    )
    return matrix, meta, bulk
