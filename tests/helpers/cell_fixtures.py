"""A small labelled matrix, its moments by pandas, and the files that it can be saved as."""

import gzip

import h5py
import numpy as np
import pandas as pd
import scipy.io
from anndata import AnnData
from scipy import sparse

LABELS = {"cell_type": "cell_type", "sample": "donor"}


def small_cells(n_cells=120, n_genes=60, seed=0):
    """Three types of unequal size in three donors of unequal depth."""
    random = np.random.default_rng(seed)
    types, donors = np.arange(n_cells) % 3, np.arange(n_cells) * 3 // n_cells
    sizes = (1 + types) * (1 + donors / 2) * random.gamma(8, 1 / 8, n_cells)
    counts = random.poisson(random.lognormal(-1, 1.5, (3, n_genes))[types] * sizes[:, None])
    obs = {
        "cell_type": pd.Categorical.from_codes(types, ["B", "NK/T", "CD4+ T (naive)"]),
        "donor": pd.Categorical.from_codes(donors, ["01", "d2", "d3"]),
    }
    obs = pd.DataFrame(obs, [f"ACGT{cell}N-1" for cell in range(n_cells)])
    var = pd.DataFrame(index=[f"G{gene}" for gene in range(n_genes)])
    return AnnData(sparse.csr_matrix(counts.astype(np.float32)), obs, var)


def dense(matrix):
    return np.asarray(matrix.toarray() if hasattr(matrix, "toarray") else matrix, float)


def per_ten_thousand(counts):
    counts = dense(counts)
    return (1e4 * counts / counts.sum(axis=1, keepdims=True)).astype(np.float32)


def per_length(counts):
    """As TPM is made: the counts cannot be recovered from it."""
    return per_ten_thousand(dense(counts) / np.linspace(0.5, 4, counts.shape[1]))


def assert_moments_of(moments, cells, sample="donor"):
    """The moments are those that pandas finds in an AnnData's X."""
    counts = pd.DataFrame(dense(cells.X), columns=cells.var_names)
    donors = cells.obs[sample] if sample else ["all"] * cells.n_obs
    keys = [np.asarray(donors, str), np.asarray(cells.obs["cell_type"], str)]
    groups = pd.MultiIndex.from_frame(moments.groups[["sample", "cell_type"]])
    sizes = counts.groupby(keys).size()
    assert dict(zip(groups, moments.groups["cells"], strict=True)) == sizes.to_dict()
    assert sorted(moments.genes.index) == sorted(cells.var_names)
    for found, values in ((moments.sums, counts), (moments.squares, counts**2)):
        expected = values.groupby(keys).sum().loc[groups, moments.genes.index]
        np.testing.assert_allclose(found, expected, rtol=1e-6)


def write_redeconv(cells, folder):
    """The original program's matrix and metadata files."""
    matrix, meta = folder / "matrix.tsv", folder / "meta.tsv"
    cells.to_df().T.astype(int).to_csv(matrix, sep="\t", index_label="Gene_symbol")
    labels = cells.obs[["cell_type", "donor"]].set_axis(["Cell_type", "Sample_ID"], axis=1)
    labels.to_csv(meta, sep="\t", index_label="Cell_ID")
    return matrix, meta


def _with_antibodies(cells):
    """Genes by cells, with an antibody in the second row, and the three lists of features."""
    counts = np.insert(dense(cells.X).T.astype(np.int32), 1, 5000, axis=0)
    names = np.insert(cells.var_names.to_numpy(), 1, "CD3_TotalSeqB")
    kinds = np.where(np.arange(len(names)) == 1, "Antibody Capture", "Gene Expression")
    ids = [f"ENSG{row:011d}" for row in range(len(names))]
    return sparse.csc_matrix(counts), {"id": ids, "name": names, "feature_type": kinds}


def write_tenx_folder(cells, folder, prefix=""):
    folder.mkdir(parents=True, exist_ok=True)
    counts, features = _with_antibodies(cells)
    with gzip.open(folder / f"{prefix}matrix.mtx.gz", "wb") as stream:
        scipy.io.mmwrite(stream, counts)
    for stem, table in (("features", features), ("barcodes", cells.obs_names)):
        path = folder / f"{prefix}{stem}.tsv.gz"
        pd.DataFrame(table).to_csv(path, sep="\t", header=False, index=False)
    return folder


def write_tenx_h5(cells, path):
    counts, features = _with_antibodies(cells)
    with h5py.File(path, "w") as file:
        for part in ("data", "indices", "indptr", "shape"):
            values = getattr(counts, part)
            file.create_dataset(f"matrix/{part}", data=values, compression="gzip", shuffle=True)
        file["matrix/barcodes"] = np.array(cells.obs_names, "S")
        for key, values in features.items():
            file[f"matrix/features/{key}"] = np.array(values, "S")
    return path
