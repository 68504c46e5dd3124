"""The benchmarks' inputs. Large ones are made once and kept in the scratch folder."""

import os
import shutil
import subprocess
import sys
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path

import anndata
import h5py
import numpy as np
import pandas as pd
from scipy import sparse

import celltally as ct

ROOT = Path(__file__).parents[1]
SHARED = Path(os.environ.get("CELLTALLY_DATA", ROOT.parent / "shared")).resolve()
SCRATCH = Path(os.environ.get("CELLTALLY_SCRATCH", ROOT / "build" / "benchmarks")).resolve()
CELLTALLY = Path(sys.executable).with_name("celltally")
KANG = SHARED / "data/cells/kang.h5ad"
PBMC3K = SHARED / "data/cells/pbmc3k.h5ad"
BARON = SHARED / "data/cells/baron.h5ad"
ISLETS = SHARED / "data/bulk/fadista/counts.tsv.gz"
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
    """The interpreter of an environment that holds one rival. Some pin NumPy 1, so need 3.12."""
    folder = SCRATCH / name
    if not (folder / "ready").exists():
        shutil.rmtree(folder, ignore_errors=True)
        create = ["micromamba", "create", "--quiet", "--yes", "--channel", "conda-forge"]
        subprocess.run([*create, "--prefix", folder, "python=3.12", "pip"], check=True)
        for arguments in installs:
            subprocess.run([folder / "bin/pip", "install", "--quiet", *arguments], check=True)
        (folder / "ready").touch()
    return folder / "bin/python"


@cache
def _r_environment() -> dict[str, str]:
    """That of `.ci/r` with this checkout installed, unless CELLTALLY_R names Rscript's folder."""
    programs = os.environ.get("CELLTALLY_R", ROOT / ".envs/r/bin")
    variables = os.environ | {"PATH": f"{programs}:{os.environ['PATH']}"}
    if "CELLTALLY_R" not in os.environ:
        (library := SCRATCH / "r-library").mkdir(parents=True, exist_ok=True)
        variables["R_LIBS"] = str(library)
        for words in ("python -m pip install --quiet .", "R CMD INSTALL r-wrapper"):
            subprocess.check_output(words.split(), cwd=ROOT, env=variables)
    return variables


def r_script(*arguments: object) -> list[str]:
    """The lines that Rscript prints, run in this folder."""
    words, here = ["Rscript", *map(str, arguments)], Path(__file__).parent
    return subprocess.check_output(words, cwd=here, env=_r_environment(), text=True).splitlines()


def saved_reference(cells: Path) -> Path:
    name = f"{cells.stem}-reference.h5ad"
    return kept(name, lambda path: ct.Reference.from_cells(cells, **LABELS).save(path))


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


def foreign_profile() -> pd.Series:
    """The islets' mean, as a tissue that a reference of blood lacks."""
    return pd.read_csv(ISLETS, sep="\t", index_col=0).mean(axis=1).rename("islets")


def islet_cohort(n_genes: int, n_samples: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Real islet samples with noise of their own, in two groups that differ in a tenth of genes."""
    real = pd.read_csv(ISLETS, sep="\t", index_col=0)
    real = real.loc[real.mean(axis=1).nlargest(15_000).index].sample(n_genes, random_state=0)
    random, treated = np.random.default_rng(0), np.arange(n_samples) % 2
    means = real.to_numpy(float)[:, random.permutation(np.arange(n_samples) % real.shape[1])]
    change = random.normal(0, 0.7, n_genes) * (random.random(n_genes) < 0.1)
    means *= np.exp(random.normal(0, 0.15, means.shape) + np.outer(change, treated))
    samples = pd.Index([f"s{i}" for i in range(n_samples)], name="sample")
    sheet = pd.DataFrame({"group": np.where(treated, "treated", "control")}, samples)
    return pd.DataFrame(random.poisson(means), real.index, samples), sheet


def islet_files(n_samples: int) -> tuple[Path, Path]:
    bulk, sheet = islet_cohort(15_000, n_samples)
    return (
        kept(f"islets-{n_samples}.tsv", partial(bulk.to_csv, sep="\t")),
        kept(f"islets-{n_samples}.csv", sheet.to_csv),
    )


def _write_bins(count: int, path: Path) -> None:
    """Bins of about 300 counts from one cell each, on a square grid."""
    cells, random = anndata.read_h5ad(KANG), np.random.default_rng(0)
    thinned = sparse.csr_matrix(cells.X)
    thinned.data = random.binomial(thinned.data, 0.16).astype(np.float32)
    thinned.eliminate_zeros()
    names = pd.DataFrame(index=[f"bin{number}" for number in range(count)])
    bins = anndata.AnnData(thinned[random.integers(0, len(cells), count)], names, cells.var[[]])
    bins.obsm["spatial"] = np.column_stack(np.divmod(np.arange(count), int(count**0.5))) * 8.0
    bins.write_h5ad(path)


def bins_file(count: int) -> Path:
    return kept(f"bins-{count}.h5ad", partial(_write_bins, count))


def redeconv_text_files() -> tuple[Path, Path, Path]:
    """pbmc3k as the original's matrix and metadata, and a bulk table that it can read."""
    cells = anndata.read_h5ad(PBMC3K)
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


def many_types(n_types: int, n_samples: int) -> tuple[pd.DataFrame, ct.Reference, np.ndarray]:
    """A bulk, a reference whose types come in families of five, and the true shares of RNA."""
    random, n_genes = np.random.default_rng(4), 20_000

    def departures(count: int, share: float, sd: float) -> np.ndarray:
        return random.lognormal(0, sd * (random.random((count, n_genes)) < share))

    families = np.repeat(departures(-(-n_types // 5), 0.1, 2), 5, axis=0)[:n_types]
    profiles = random.lognormal(0, 1.5, n_genes) * families * departures(n_types, 0.03, 1.5)
    profiles /= profiles.sum(axis=1, keepdims=True)
    types, genes = np.repeat(np.arange(n_types), 30), [f"gene{n}" for n in range(n_genes)]
    counts = [sparse.csr_matrix(random.poisson(8000 * row, (30, n_genes))) for row in profiles]
    labels = pd.DataFrame({"cell_type": types, "sample": np.arange(len(types)) % 2})
    cells = anndata.AnnData(
        sparse.vstack(counts), labels.astype(str).rename(str), pd.DataFrame(index=genes)
    )
    truth = random.dirichlet(np.full(n_types, 0.5), n_samples)
    bulk = (
        truth
        @ profiles
        * random.lognormal(random.normal(0, 0.6, n_genes), 0.2, (n_samples, n_genes))
    )
    table = pd.DataFrame(random.poisson(2e7 * bulk).T, genes).add_prefix("s")
    return table, ct.Reference.from_cells(cells, **LABELS), truth
