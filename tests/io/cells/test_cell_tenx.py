"""Cell Ranger's folders and HDF5 files."""

import gzip

import h5py
import numpy as np
import pandas as pd
import pytest
from cell_fixtures import assert_moments_of, dense, small_cells, write_tenx_folder, write_tenx_h5

import celltally as ct
from celltally._utils.decisions import recording
from celltally.data.matrices import joined
from celltally.io.cells.reader import open_cells
from celltally.reference.counting.assembly import summarize


@pytest.fixture
def cells():
    return small_cells()


WRITERS = {
    "folder": lambda cells, at: write_tenx_folder(cells, at),
    "outs": lambda cells, at: write_tenx_folder(cells, at / "filtered_feature_bc_matrix").parent,
    "GEO": lambda cells, at: write_tenx_folder(cells, at, "GSM1_") / "GSM1_matrix.mtx.gz",
    "h5": lambda cells, at: write_tenx_h5(cells, at / "filtered.h5"),
}


@pytest.mark.parametrize("form", WRITERS)
def test_cells_are_joined_to_labels_and_antibodies_left_out(cells, tmp_path, form):
    with recording() as record:
        moments = summarize(WRITERS[form](cells, tmp_path), cell_labels=cells.obs[::-1])
    assert_moments_of(moments, cells)
    assert moments.genes.loc["G1", "gene_id"] == "ENSG00000000002"
    assert any("1 features that are not genes ('Antibody Capture')" in s for s in record.decisions)


def lines(folder, *stems):
    (path,) = (path for stem in stems for path in folder.glob(f"{stem}.*"))
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt") as stream:
        return [line.split() for line in stream if not line.startswith("%")]


@pytest.mark.parametrize(
    ("name", "layer"),
    [
        ("v1_mtx", None),
        ("v1_filtered_gene_bc_matrices_h5.h5", None),
        ("v1_multiple_genomes.h5", "hg19_chr21"),
        ("v3_mtx", None),
        ("v3_filtered_feature_bc_matrix.h5", None),
    ],
)
def test_cell_rangers_own_files(shared, name, layer):
    folder = shared / "data/formats/10x"
    text = folder / f"{name[:2]}_mtx"
    (n_genes, n_cells, _), *entries = np.array(lines(text, "matrix"), int)
    expected = np.zeros((n_cells, n_genes))
    for gene, cell, count in entries:
        expected[cell - 1, gene - 1] = count
    barcodes = [line[0] for line in lines(text, "barcodes")]
    labels = pd.Series([barcode[-3] for barcode in barcodes], barcodes)

    opened = open_cells(folder / name, cell_labels=labels.sort_values(), layer=layer)
    np.testing.assert_array_equal(dense(joined(opened.blocks())), expected)
    assert list(opened.genes.index) == [line[1] for line in lines(text, "genes", "features")]
    assert list(opened.cell_types) == list(labels)


def test_one_of_several_genomes_must_be_chosen(shared):
    with pytest.raises(ct.InputError, match=r"'another_genome', 'hg19_chr21'.*`layer`"):
        open_cells(shared / "data/formats/10x/v1_multiple_genomes.h5")


def halve(path):
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])


def rewrite(path, change):
    path.write_bytes(gzip.compress(change(gzip.decompress(path.read_bytes()))))


@pytest.mark.parametrize(
    ("file", "damage", "message"),
    [
        ("matrix.mtx.gz", halve, "matrix.mtx.gz is damaged"),
        ("matrix.mtx.gz", lambda path: rewrite(path, lambda text: text[:5000]), "is damaged"),
        (
            "matrix.mtx.gz",
            lambda p: rewrite(p, lambda t: t.replace(b"\n2 1 ", b"\n99 1 ")),
            "damaged",
        ),
        ("matrix.mtx.gz", lambda path: path.unlink(), "no matrix.mtx"),
        ("features.tsv.gz", halve, "cannot read .*features.tsv.gz"),
        ("barcodes.tsv.gz", lambda path: path.unlink(), "needs barcodes.tsv"),
        ("barcodes.tsv.gz", lambda path: rewrite(path, lambda t: b"x\n" + t), "121 barcodes"),
        ("other_matrix.mtx", lambda path: path.touch(), "several matrices"),
    ],
)
def test_a_broken_folder_is_named(cells, tmp_path, file, damage, message):
    damage(write_tenx_folder(cells, tmp_path) / file)
    with pytest.raises(ct.InputError, match=message):
        summarize(tmp_path, cell_labels=cells.obs)


def test_a_bad_index_in_an_h5_file_is_named(cells, tmp_path):
    with h5py.File(write_tenx_h5(cells, tmp_path / "c.h5"), "r+") as file:
        file["matrix/indices"][5] = 10**9
    with pytest.raises(ct.InputError, match=r"c\.h5 is damaged.*out of range"):
        summarize(tmp_path / "c.h5", cell_labels=cells.obs)
