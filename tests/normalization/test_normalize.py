"""CLTS values of the cells, in memory and from file to file."""

import warnings

import anndata
import numpy as np
import pandas as pd
import pytest
from cell_fixtures import (
    LABELS,
    dense,
    per_length,
    per_ten_thousand,
    small_cells,
    write_redeconv,
    write_tenx_h5,
)
from scipy import sparse

import celltally as ct
from celltally.cli import main
from celltally.data import matrices
from celltally.io.cells import stores
from celltally.normalization import file as normalized_file

FIT = {**LABELS, "baseline": "01"}
LAYOUTS = [sparse.csr_matrix, sparse.csc_matrix, np.array, np.asfortranarray]


@pytest.fixture
def cells():
    return small_cells()


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    for module in (matrices, stores, normalized_file):
        monkeypatch.setattr(module, "BLOCK_VALUES", 1000)
    monkeypatch.setattr(matrices, "VIEWS_PER_BLOCK", 2)
    monkeypatch.setattr(normalized_file, "_GATHERED_VALUES", 3000)


def by_the_formulas(cells, model="proportional"):
    counts, obs = dense(cells.X), cells.obs.astype(str)
    sizes = obs.assign(total=counts.sum(axis=1)).pivot_table("total", "cell_type", "donor")
    base = sizes["01"]
    slope, shift = base @ sizes / (base @ base), 0 * sizes.sum()
    if model == "affine":
        slope, intercept = (pd.Series(row, sizes.columns) for row in np.polyfit(base, sizes, 1))
        shift = intercept / slope
    offset = (shift.max() - shift) / cells.n_vars
    return (
        counts / slope[obs["donor"]].to_numpy()[:, None] + offset[obs["donor"]].to_numpy()[:, None]
    )


def assert_close(found, expected):
    np.testing.assert_allclose(dense(found), expected, rtol=1e-5, atol=1e-9)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_values_keep_their_layout_and_make_a_layer(cells, layout):
    cells.X = layout(dense(cells.X).astype(np.int32))
    cells.layers["clts"] = values = ct.normalize(cells, **FIT)
    assert type(values) is type(cells.X)
    assert_close(values, by_the_formulas(cells))


def test_the_affine_model_stays_sparse_until_asked(cells):
    values, expected = ct.normalize(cells, **FIT, model="affine"), by_the_formulas(cells, "affine")
    assert values.scaled.nnz == cells.X.nnz
    assert_close(values, expected)
    for key in (5, slice(30, 90), (slice(None), 3), ([1, 80], slice(4, 9)), (70, 2)):
        assert values[key].shape == expected[key].shape
        assert_close(values[key], expected[key])


@pytest.mark.parametrize("name", ["kang", "baron"])
def test_factors_match_the_original_program(shared, name, monkeypatch):
    monkeypatch.undo()
    path = shared / "data/cells" / f"{name}.h5ad"
    factors = ct.clts_factors(path, cell_type="cell_type", sample="sample", verbatim=True)
    obs = anndata.read_h5ad(path, backed="r").obs
    slopes = pd.read_csv(shared / "expected" / f"{name}_clts.tsv", sep="\t", index_col=0)
    assert list(factors.index) == list(obs.index)
    expected = slopes["proportional_slope"][obs["sample"]]
    np.testing.assert_allclose(1 / factors["scale"], expected, atol=1e-4)


@pytest.mark.parametrize("layout", LAYOUTS[:2])
@pytest.mark.parametrize("genes", [[3, 7, 40], [40, 3, 7]])
def test_counts_in_raw_are_aligned_with_x(cells, tmp_path, layout, genes):
    cells.X = layout(cells.X)
    processed = anndata.AnnData(
        np.log1p(per_ten_thousand(cells.X)), cells.obs, cells.var, raw=cells
    )
    processed = processed[:, genes].copy()
    assert_close(ct.normalize(processed, **FIT), by_the_formulas(cells)[:, genes])
    ct.normalize(processed, **FIT, out=tmp_path / "out.h5ad")
    written = anndata.read_h5ad(tmp_path / "out.h5ad")
    assert_close(written.layers["clts"], by_the_formulas(cells)[:, genes])
    assert_close(written.raw.X, dense(cells.X))


def test_a_cell_without_a_type_takes_its_samples_scale(cells):
    cells.obs.iloc[-1, 0] = np.nan
    scale = ct.clts_factors(cells, **FIT)["scale"]
    assert scale.iloc[-1] == scale.iloc[-2] < 1


def test_cells_that_cannot_be_placed_get_no_values(cells, tmp_path):
    cells.obs.iloc[0, 1] = np.nan
    cells.X = (
        sparse.diags(np.where(cells.obs.eval("donor == 'd3' & cell_type == 'B'"), 9.0, 1)) @ cells.X
    )
    options = {**FIT, "min_correlation": 0.5}
    with pytest.warns(ct.CelltallyWarning, match=r"41 cells \(of 'd3'\)"):
        values = ct.normalize(cells, **options)
        ct.normalize(cells, **options, out=tmp_path / "out.tsv")
    assert list(np.flatnonzero(values.getnnz(axis=1))) == list(range(1, 80))
    written = pd.read_csv(tmp_path / "out.tsv", sep="\t", index_col=0)
    assert list(written.columns) == list(cells.obs_names[1:80])
    assert_close(written.T, dense(values)[1:80])


def test_given_sizes_restore_normalized_values(cells):
    cells.X = per_length(cells.X)
    sizes = pd.Series({"B": 1, "NK/T": 2, "CD4+ T (naive)": 5})
    totals = ct.normalize(cells, **LABELS, cell_sizes=sizes).sum(axis=1)
    assert_close(totals / totals[0], sizes[cells.obs["cell_type"]])


def test_a_dataframe_comes_back_the_way_it_came(cells):
    expected = pd.DataFrame(by_the_formulas(cells), cells.obs_names, cells.var_names)
    for turn in (lambda table: table, lambda table: table.T):
        found = ct.normalize(turn(cells.to_df()), cell_labels=cells.obs, baseline="01")
        pd.testing.assert_frame_equal(found, turn(expected), check_dtype=False)


@pytest.mark.parametrize(
    ("form", "layout", "model"),
    [
        ("h5ad", sparse.csr_matrix, "proportional"),
        ("h5ad", sparse.csc_matrix, "affine"),
        ("backed", sparse.csc_matrix, "proportional"),
        ("zarr", sparse.csr_matrix, "affine"),
        ("memory", np.asfortranarray, "proportional"),
    ],
)
def test_an_h5ad_keeps_the_counts_and_annotations(cells, tmp_path, form, layout, model):
    cells.X = layout(dense(cells.X))
    cells.obsm["X_umap"], cells.uns["title"] = np.ones((120, 2)), "my study"
    cells.obs["age"], cells.layers["other"] = 40, cells.X * 2
    source = cells if form == "memory" else tmp_path / ("c.zarr" if form == "zarr" else "c.h5ad")
    with warnings.catch_warnings(action="ignore"):
        if form != "memory":
            (cells.write_zarr if form == "zarr" else cells.write_h5ad)(source)
    if form == "backed":
        source = anndata.read_h5ad(source, backed="r")
    ct.normalize(source, **FIT, model=model, out=tmp_path / "out.h5ad")

    written = anndata.read_h5ad(tmp_path / "out.h5ad")
    assert_close(written.layers["clts"], by_the_formulas(cells, model))
    scale, offset = written.obs[["clts_scale"]].to_numpy(), written.obs[["clts_offset"]].to_numpy()
    assert_close(dense(written.X) * scale + offset, by_the_formulas(cells, model))
    assert_close(written.layers["other"], 2 * dense(cells.X))
    pd.testing.assert_frame_equal(written.obs.iloc[:, :3], cells.obs)
    assert (written.uns["title"], written.obsm["X_umap"].shape) == ("my study", (120, 2))


def test_a_10x_file_becomes_a_labelled_h5ad(cells, tmp_path):
    source = write_tenx_h5(cells, tmp_path / "c.h5")
    ct.normalize(source, cell_labels=cells.obs, baseline="01", out=tmp_path / "out.h5ad")
    written = anndata.read_h5ad(tmp_path / "out.h5ad")[:, cells.var_names]
    assert_close(written.layers["clts"], by_the_formulas(cells))
    assert_close(written.X, dense(cells.X))
    assert list(written.obs["sample"]) == list(cells.obs["donor"])


@pytest.mark.parametrize("layout", LAYOUTS[:3])
def test_text_from_any_layout(cells, tmp_path, layout):
    cells.X, cells.var_names = layout(dense(cells.X)), ['a,"b"', *cells.var_names[1:]]
    ct.normalize(cells, **FIT, model="affine", out=tmp_path / "out.csv.gz")
    written = pd.read_csv(tmp_path / "out.csv.gz", index_col=0)
    assert list(written.index) == list(cells.var_names)
    assert_close(written.T, by_the_formulas(cells, "affine"))


def test_the_command_on_redeconvs_files(cells, tmp_path):
    matrix, meta = write_redeconv(cells, tmp_path)
    out = tmp_path / "new.tsv"
    assert (
        main(["normalize", f"{matrix}", f"--cell-labels={meta}", "--verbatim", f"--out={out}"]) == 0
    )
    assert out.read_text().splitlines()[0] == matrix.read_text().splitlines()[0]
    assert_close(pd.read_csv(out, sep="\t", index_col=0).T, by_the_formulas(cells))
    counts = pd.read_csv(tmp_path / "new_clts/cell_counts.tsv", sep="\t", index_col=0)
    assert counts.to_numpy().sum() == 120
    assert {"fits", "sizes", "correlations", "mergeable"} < {
        f.stem for f in tmp_path.glob("new_clts/*")
    }

    # As in the original workflow, the values are a reference that needs no more scaling.
    again = ct.Reference.from_cells(out, cell_labels=meta)
    np.testing.assert_allclose(again.clts.fits["slope"], 1, atol=0.02)


def test_a_failure_leaves_the_earlier_file_and_the_input_is_never_replaced(
    cells, tmp_path, monkeypatch
):
    cells.write_h5ad(source := tmp_path / "c.h5ad")
    (out := tmp_path / "out.h5ad").write_text("earlier")
    for given in (source, anndata.read_h5ad(source, backed="r")):
        with pytest.raises(ct.InputError, match="would replace the input"):
            ct.normalize(given, **FIT, out=source)
    with pytest.raises(ct.InputError, match=r"`out` must end in \.h5ad"):
        ct.normalize(source, **FIT, out=tmp_path / "out.loom")

    def interrupted(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(normalized_file, "_write_matrix", interrupted)
    with pytest.raises(KeyboardInterrupt):
        ct.normalize(source, **FIT, out=out)
    assert out.read_text() == "earlier"
    assert set(tmp_path.iterdir()) == {source, out}
