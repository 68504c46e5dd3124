"""Counts recovered from normalized and log values, and files with unusual compression."""

import subprocess
import sys

import anndata
import numpy as np
import pytest
from cell_fixtures import LABELS, assert_moments_of, dense, per_ten_thousand, small_cells
from scipy import sparse, stats

import celltally as ct
from celltally.reference.counting.assembly import summarize

MADE_OF_COUNTS = {
    "CP10K": per_ten_thousand,
    "log CP10K": lambda u: np.log1p(per_ten_thousand(u)),
    "log2 CPM": lambda u: np.log2(1 + 100 * per_ten_thousand(u)),
    "log10 counts": lambda u: np.log10(1 + u),
    "log of size factors": lambda u: np.log2(1 + u / np.linspace(0.3, 3, len(u))[:, None]),
}


@pytest.fixture
def cells():
    return small_cells()


@pytest.mark.parametrize(
    "layout", [np.asarray, np.asfortranarray, sparse.csr_matrix, sparse.csc_matrix]
)
@pytest.mark.parametrize("made", MADE_OF_COUNTS)
def test_counts_come_back_exactly(cells, made, layout):
    counts = dense(cells.X)
    counts[5] = np.where(counts[5] > 0, counts[5] + 1, 0)  # no gene of this cell has one count
    cells.X = counts
    values = MADE_OF_COUNTS[made](counts).astype(np.float32)
    source = anndata.AnnData(layout(values.copy()), cells.obs, cells.var)
    moments = summarize(source, **LABELS)
    assert moments.kind == "counts"
    assert_moments_of(moments, cells)
    assert (dense(source.X) == values).all()


@pytest.mark.parametrize("with_layer", [False, True])
def test_the_object_of_the_scanpy_tutorial(cells, tmp_path, with_layer):
    logs = sparse.csr_matrix(np.log1p(per_ten_thousand(cells.X)))
    adata = anndata.AnnData(logs, cells.obs, cells.var)
    adata.raw = adata
    if with_layer:
        adata.layers["counts"] = cells.X
    adata = adata[:, 10:30].copy()
    adata.X = stats.zscore(dense(adata.X))
    adata.write_h5ad(tmp_path / "cells.h5ad")
    for source in (adata, tmp_path / "cells.h5ad"):
        assert_moments_of(summarize(source, **LABELS), cells)
    expected = dense(ct.normalize(cells, **LABELS))[:, 10:30]
    np.testing.assert_allclose(dense(ct.normalize(adata, **LABELS)), expected, rtol=1e-6)


def test_values_that_are_not_exact_are_refused(cells):
    logs = np.log1p(per_ten_thousand(cells.X))
    with pytest.raises(ct.InputError, match="log values in X"):
        summarize(anndata.AnnData(logs.round(2), cells.obs, cells.var), **LABELS)
    many = small_cells(n_cells=900)
    many.X = np.log1p(per_ten_thousand(many.X))
    many.X[50] *= 0.9  # a cell that the first look at the values passes over
    with pytest.raises(ct.InputError, match="cell 51 of the AnnData cannot be recovered"):
        summarize(many, **LABELS)


def test_zstandard_and_lz4(cells, tmp_path):
    """In a process of its own, where nothing has loaded the filters."""
    import hdf5plugin

    files = [tmp_path / "zstd.h5ad", tmp_path / "lz4.h5ad"]
    cells[::2].copy().write_h5ad(files[0], compression=hdf5plugin.FILTERS["zstd"])
    cells[1::2].copy().write_h5ad(files[1], compression=hdf5plugin.FILTERS["lz4"])
    command = [sys.executable, "-m", "celltally", "reference", *files, "--out", tmp_path / "r.h5ad"]
    subprocess.run([*command, "--cell-type", "cell_type", "--sample", "donor"], check=True)
    assert_moments_of(ct.Reference.load(tmp_path / "r.h5ad").moments, cells)
