"""AnnData in every form, and files that are broken."""

import io
import signal
import subprocess
import sys
import tracemalloc
import warnings
from dataclasses import replace

import anndata
import h5py
import numpy as np
import pandas as pd
import pytest
import zarr
from cell_fixtures import LABELS, assert_moments_of, dense, small_cells
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

import celltally as ct
from celltally._utils.threads import using_threads
from celltally.data import matrices
from celltally.io.cells import stores
from celltally.io.cells.chunks import read_rows
from celltally.io.cells.reader import open_cells
from celltally.reference.counting.assembly import summarize


@pytest.fixture
def cells():
    return small_cells()


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    for module in (matrices, stores):
        monkeypatch.setattr(module, "BLOCK_VALUES", 1000)
    monkeypatch.setattr(matrices, "VIEWS_PER_BLOCK", 1)


def unsorted_wide(counts):
    matrix = sparse.csr_array(counts)
    order = np.lexsort((np.random.default_rng(0).random(matrix.nnz), matrix.tocoo().row))
    matrix.data, matrix.indices = matrix.data[order], matrix.indices[order].astype(np.int64)
    matrix.indptr = matrix.indptr.astype(np.int64)
    return matrix


LAYOUTS = {
    "csr": sparse.csr_matrix,
    "csc": lambda counts: sparse.csc_matrix(counts, dtype=np.uint16),
    "dense": lambda counts: counts.astype(np.int16),
    "dense by gene": np.asfortranarray,
    "unsorted, 64-bit": unsorted_wide,
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("form", ["memory", "plain", "gzip", "lzf", "backed"])
def test_every_layout_in_every_form(cells, tmp_path, layout, form):
    source = anndata.AnnData(LAYOUTS[layout](dense(cells.X)), cells.obs, cells.var)
    if form != "memory":
        source.write_h5ad(
            tmp_path / "c.h5ad", compression=form if form in ("gzip", "lzf") else None
        )
        source = tmp_path / "c.h5ad"
    if form == "backed":
        source = anndata.read_h5ad(source, backed="r")
    assert_moments_of(summarize(source, **LABELS), cells)


@pytest.mark.parametrize(("layout", "version"), [("csr", 2), ("csc", 3), ("dense", 3)])
def test_zarr(cells, tmp_path, layout, version):
    source = anndata.AnnData(LAYOUTS[layout](dense(cells.X)), cells.obs, cells.var)
    with warnings.catch_warnings(action="ignore"):
        store = zarr.open_group(tmp_path / "c.zarr", mode="w", zarr_format=version)
        anndata.io.write_elem(store, "/", source)
    assert_moments_of(summarize(tmp_path / "c.zarr", **LABELS), cells)


@pytest.mark.parametrize("backed", [False, True])
def test_a_view_gives_only_its_own_cells(cells, tmp_path, backed):
    cells.write_h5ad(tmp_path / "c.h5ad")
    source = anndata.read_h5ad(tmp_path / "c.h5ad", backed="r") if backed else cells
    chosen = (cells.obs["cell_type"] != "B").to_numpy()
    view = source[chosen, 5:]
    assert_moments_of(summarize(view, **LABELS), cells[chosen, 5:])
    assert view.is_view


def test_the_callers_object_is_untouched_and_not_copied(cells):
    cells.X = unsorted_wide(dense(cells.X))
    cells.obs["cell_type"] = cells.obs["cell_type"].astype(str)
    before = cells.copy()
    assert all(
        np.shares_memory(b.counts.data, cells.X.data) for b in open_cells(cells, **LABELS).blocks()
    )
    ct.normalize(cells, **LABELS).sort_indices()
    np.testing.assert_array_equal(cells.X.indices, before.X.indices)
    np.testing.assert_array_equal(cells.X.data, before.X.data)
    pd.testing.assert_frame_equal(cells.obs, before.obs)


@given(st.integers(0, 2**31))
def test_the_order_of_cells_and_genes_does_not_matter(seed):
    cells, random = small_cells(40, 20), np.random.default_rng(seed)
    shuffled = cells[random.permutation(40), random.permutation(20)]
    assert_moments_of(summarize(shuffled, **LABELS), cells)


@pytest.mark.parametrize("version", ["0.7.0", "0.7.8"])
def test_files_of_anndata_0_7(shared, version):
    path = shared / "data/formats/h5ad" / f"anndata_v{version}.h5ad"
    with warnings.catch_warnings(action="ignore"):
        whole = anndata.read_h5ad(path)
    for layer, matrix in (("X", whole.X), ("raw", whole.raw.X)):
        opened = open_cells(path, cell_type="obs_cat", sample="uint8", layer=layer)
        np.testing.assert_array_equal(dense(matrices.joined(opened.blocks())), dense(matrix))
        assert list(opened.cell_types) == list(whole.obs["obs_cat"])
        assert list(opened.samples) == list(whole.obs["uint8"].astype(str))
    assert list(opened.genes.index) == list(whole.raw.var_names)


def test_a_file_of_anndata_0_5(shared, tmp_path):
    path = shared / "data/formats/h5ad/anndata_v0.5.0.h5ad"
    with pytest.raises(ct.InputError, match=r"log values in raw.*raw counts"):
        summarize(path, cell_type="bulk_labels")

    (tmp_path / "counts.h5ad").write_bytes(path.read_bytes())
    with h5py.File(tmp_path / "counts.h5ad", "r+") as file:
        counts = file["raw.X/data"][...] = np.rint(np.expm1(file["raw.X/data"][...]))
    moments = summarize(tmp_path / "counts.h5ad", cell_type="bulk_labels")
    assert moments.sums.sum() == counts.sum(dtype=float)
    assert moments.groups.set_index("cell_type")["cells"]["Dendritic"] == 240


@given(
    shape=st.tuples(st.integers(1, 400)) | st.tuples(st.integers(1, 60), st.integers(1, 30)),
    dtype=st.sampled_from(["i1", "<u2", ">i4", "f4", "f8"]),
    shuffle=st.booleans(),
    hole=st.booleans(),
    threads=st.sampled_from([1, 3]),
    seed=st.integers(0, 99),
)
def test_inflated_chunks_equal_those_of_hdf5(shape, dtype, shuffle, hole, threads, seed):
    random = np.random.default_rng(seed)
    chunks = tuple(int(random.integers(1, min(length, 9) + 1)) for length in shape)
    start, stop = sorted(random.integers(0, shape[0] + 1, 2).tolist())
    with h5py.File(io.BytesIO(), "w") as file, using_threads(threads):
        array = file.create_dataset(
            "a", shape, dtype, chunks=chunks, compression="gzip", shuffle=shuffle, fillvalue=7
        )
        written = slice(shape[0] // 2 if hole else 0, None)
        array[written] = random.integers(0, 100, shape)[written]
        np.testing.assert_array_equal(read_rows(array, start, stop), array[start:stop])


def test_memory_does_not_grow_with_the_file(tmp_path, monkeypatch):
    monkeypatch.setattr(matrices, "BLOCK_VALUES", 50_000)
    cells = small_cells(6000, 500)
    cells.write_h5ad(tmp_path / "c.h5ad")
    tracemalloc.start()
    moments = summarize(tmp_path / "c.h5ad", **LABELS)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert moments.sums.sum() == cells.X.data.sum(dtype=float)
    assert peak < 8 * cells.X.nnz / 4


def test_reading_needs_no_anndata_and_leaves_the_file_closed(cells, tmp_path):
    cells.write_h5ad(tmp_path / "c.h5ad")
    opened = open_cells(tmp_path / "c.h5ad", **LABELS)
    cells.write_h5ad(tmp_path / "c.h5ad")
    ct.Reference.from_cells(opened).save(tmp_path / "r.h5ad")
    script = (
        "import sys, celltally as ct; ct.Reference.from_cells('c.h5ad', cell_type='cell_type');"
        "ct.Reference.load('r.h5ad'); sys.exit('anndata' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script], cwd=tmp_path).returncode == 0


def test_ctrl_c_stops_after_the_block_being_read(cells):
    opened, made = open_cells(cells, **LABELS), []

    def blocks():
        for block in opened.blocks():
            made.append(block)
            if len(made) == 2:
                signal.raise_signal(signal.SIGINT)
            yield block

    with using_threads(2), pytest.raises(KeyboardInterrupt):
        summarize(replace(opened, blocks=lambda: matrices.read_ahead(blocks())))
    assert len(made) <= 3 < len(list(opened.blocks()))


def overwrite(key, place, value):
    def damage(path):
        with h5py.File(path, "r+") as file:
            file[key][place] = value

    return damage


def garble_a_chunk(path):
    with h5py.File(path) as file:
        chunk = file["X/indices"].id.get_chunk_info(1)
    with path.open("r+b") as stream:
        stream.seek(chunk.byte_offset + chunk.size // 2)
        stream.write(b"garbled")


def drop_a_label(path):
    with h5py.File(path, "r+") as file:
        file["obs/donor/codes"] = file.pop("obs/donor/codes")[:-1]


DAMAGE = {
    "truncated": (lambda path: path.write_bytes(path.read_bytes()[:9000]), "damaged or incomplete"),
    "empty": (lambda path: path.write_bytes(b""), "damaged or incomplete"),
    "a web page": (lambda path: path.write_text("<html>"), "damaged or incomplete"),
    "other HDF5": (lambda path: h5py.File(path, "w").close(), "neither an AnnData nor a 10x"),
    "missing": (lambda path: path.unlink(), "does not exist"),
    "garbled": (garble_a_chunk, "damaged or incomplete"),
    "index": (overwrite("X/indices", 2000, 10**8), "out of range"),
    "negative index": (overwrite("X/indices", 2000, -1), "out of range"),
    "offset": (overwrite("X/indptr", 7, 10**8), "offsets"),
    "last offset": (overwrite("X/indptr", -1, 10**8), "offsets"),
    "NaN": (overwrite("X/data", 3, np.nan), "missing or infinite"),
    "infinite": (overwrite("X/data", 3, np.inf), "missing or infinite"),
    "negative": (overwrite("X/data", 2000, -2), "negative"),
    "label code": (overwrite("obs/donor/codes", 0, 99), "damaged"),
    "label count": (drop_a_label, "damaged"),
}


@pytest.mark.parametrize("fault", DAMAGE)
def test_a_broken_file_is_named(cells, tmp_path, fault):
    damage, message = DAMAGE[fault]
    cells.write_h5ad(tmp_path / "broken.h5ad", compression="gzip")
    damage(tmp_path / "broken.h5ad")
    with pytest.raises(ct.InputError, match=rf"broken\.h5ad.*{message}"):
        summarize(tmp_path / "broken.h5ad", **LABELS)


def test_a_zarr_store_that_lost_a_chunk_is_refused(cells, tmp_path):
    with warnings.catch_warnings(action="ignore"):
        cells.write_zarr(tmp_path / "c.zarr")
    next(p for p in (tmp_path / "c.zarr/X/indices").rglob("0") if p.is_file()).unlink()
    with pytest.raises(ct.InputError, match=r"c\.zarr is damaged"):
        summarize(tmp_path / "c.zarr", **LABELS)


def test_a_bad_index_in_an_unlabelled_cell_never_reaches_scipy(cells):
    cells.var_names = ["G1", *cells.var_names[1:]]
    cells.obs.iloc[0, 0] = np.nan
    cells.X.indices[0] = 10**9
    with pytest.raises(ct.InputError, match="out of range"):
        summarize(cells, **LABELS)


def test_what_is_not_a_source_of_cells(cells, tmp_path):
    ct.Reference.from_cells(cells, **LABELS).save(tmp_path / "r.h5ad")
    for source, message in (
        (tmp_path / "r.h5ad", "is a saved reference"),
        (anndata.read_h5ad(tmp_path / "r.h5ad"), "is a saved reference"),
        (cells.X, "names no genes"),
        (anndata.AnnData(obs=cells.obs), "no expression matrix"),
        (cells[:0], "no cells"),
        ([], "is empty"),
    ):
        with pytest.raises(ct.InputError, match=message):
            summarize(source, **LABELS)
