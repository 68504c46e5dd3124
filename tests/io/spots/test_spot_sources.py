import gzip
import io
import json
import shutil

import anndata
import numpy as np
import pandas as pd
import pytest
from PIL import Image
from scipy import io as scipy_io
from scipy import sparse

import celltally as ct
from celltally.data import matrices
from celltally.io.spots.reader import read_spots

FIELDS = ["in_tissue", "array_row", "array_col", "pxl_row_in_fullres", "pxl_col_in_fullres"]


@pytest.fixture(scope="module")
def section(toy):
    return ct.toy_spots(toy, side=8)


def read(source, section=None, layer=None):
    (spots,) = read_spots(source, section=section, layer=layer)
    return spots


def assert_holds(spots, section):
    assert spots.barcodes.tolist() == section.obs_names.tolist()
    assert spots.genes.index.tolist() == section.var_names.tolist()
    counts = spots.counts(np.arange(len(section))).toarray()
    np.testing.assert_array_equal(counts, section.X.toarray())
    np.testing.assert_array_equal(spots.totals, counts.sum(axis=1))
    np.testing.assert_allclose(spots.coordinates, section.obsm["spatial"])


def space_ranger(folder, section, positions="tissue_positions.csv", kind="raw"):
    """The first three spots lie outside the tissue."""
    (matrix := folder / f"{kind}_feature_bc_matrix").mkdir(parents=True)
    scipy_io.mmwrite(matrix / "matrix.mtx", section.X.T)
    (matrix / "barcodes.tsv").write_text("\n".join(section.obs_names))
    (matrix / "features.tsv").write_text("".join(f"id{n}\t{n}\n" for n in section.var_names))
    (spatial := folder / "spatial").mkdir()
    (x, y), inside = section.obsm["spatial"].T, 1 * (np.arange(len(section)) >= 3)
    table = pd.DataFrame(dict(zip(FIELDS, (inside, 0, 0, y, x), strict=True)), section.obs_names)
    table = table[::-1].rename_axis("barcode").reset_index()
    if positions.endswith("gz"):  # as if it had been edited
        table = table.iloc[:, ::-1].rename(columns=str.upper)
    if positions.endswith("parquet"):
        table.to_parquet(spatial / positions)
    else:
        table.to_csv(spatial / positions, index=False, header="list" not in positions)
    (spatial / "scalefactors_json.json").write_text(json.dumps({"tissue_hires_scalef": 0.5}))
    Image.new("RGB", (2000, 100), "red").save(spatial / "tissue_hires_image.png")
    return folder


@pytest.mark.parametrize(
    ("positions", "named"),
    [
        ("tissue_positions.csv", ""),
        ("tissue_positions_list.csv", "outs"),
        ("tissue_positions.parquet", "outs/raw_feature_bc_matrix"),
        ("tissue_positions.csv.gz", "outs/raw_feature_bc_matrix/matrix.mtx"),
    ],
)
def test_space_ranger_folders(section, tmp_path, positions, named):
    space_ranger(tmp_path / "A1/outs", section, positions)
    spots = read(tmp_path / "A1" / named)
    assert_holds(spots, section[3:])
    image = spots.images["A1"]
    assert Image.open(io.BytesIO(image.png)).size == (1000, 50) and image.scale == 0.25


def test_files_as_geo_names_them(section, tmp_path):
    for file in space_ranger(tmp_path / "run", section).rglob("*.*"):
        (tmp_path / f"GSM1_liver_{file.name}.gz").write_bytes(gzip.compress(file.read_bytes()))
    spots = read(tmp_path / "GSM1_liver_matrix.mtx.gz")
    assert_holds(spots, section[3:])
    assert list(spots.images) == ["GSM1_liver"]


def test_the_public_folders(shared):
    first, second = (read(shared / f"spatial/formats/spaceranger{n}") for n in (1, 2))
    assert (len(first.totals), len(first.genes)) == (100, 100) and first.coordinates.min() > 0
    assert second.barcodes[0] == "GTGGCGTGCACCAGAG-1" and second.counts(np.arange(1))[0, 0] == 38
    assert second.coordinates[0].tolist() == [19828, 3932]
    assert second.images["spaceranger2"].scale == 0.022536058
    with pytest.raises(ct.InputError, match=r"log values.*raw counts"):
        read(shared / "spatial/formats/normalised.h5ad")


def test_faults_of_a_folder_are_named(section, tmp_path):
    folder = space_ranger(tmp_path / "hd/binned_outputs/square_008um", section)
    assert list(read(folder).sections.categories) == ["hd"]
    with pytest.raises(ct.InputError, match=r"Visium HD bins in 'square_008um'"):
        read(tmp_path / "hd")
    positions = folder / "spatial/tissue_positions.csv"
    positions.write_text("".join(positions.read_text().splitlines(True)[:-2]))
    with pytest.raises(ct.InputError, match=r"lacks 2 barcodes.*'spot1'"):
        read(folder)
    positions.write_text("spot1,1,2\nspot2,1,2")
    with pytest.raises(ct.InputError, match=r"positions\.csv lacks the column"):
        read(folder)
    shutil.rmtree(folder / "spatial")
    with pytest.raises(ct.InputError, match="outside the tissue"):
        read(folder)


@pytest.mark.parametrize("layout", [sparse.csr_matrix, sparse.csc_matrix, lambda x: x.toarray()])
@pytest.mark.parametrize("place", ["memory", "file", "backed"])
def test_anndata_in_any_layout(section, tmp_path, monkeypatch, layout, place):
    monkeypatch.setattr(matrices, "BLOCK_VALUES", 500)
    given = section.copy()
    given.X = layout(section.X.astype(np.float32))
    given.obs["in_tissue"] = pd.Categorical(["0"] + ["1"] * (len(section) - 1))
    given.write_h5ad(file := tmp_path / "spots.h5ad")
    source = anndata.read_h5ad(file, "r") if place == "backed" else file
    spots = read(given if place == "memory" else source)
    assert_holds(spots, section[1:])
    assert (
        spots.images["toy"].scale
        == section.uns["spatial"]["toy"]["scalefactors"]["tissue_hires_scalef"]
    )


def test_counts_in_memory_are_not_copied(section):
    assert np.shares_memory(read(section).blocks[0].data, section.X.data)


def test_coordinates_as_a_table_or_as_columns(section, tmp_path):
    given = section.copy()
    given.obsm["spatial"] = pd.DataFrame(section.obsm["spatial"], section.obs_names, ["x", "y"])
    given.write_h5ad(tmp_path / "spots.h5ad")
    assert_holds(read(tmp_path / "spots.h5ad"), section)
    given.obs = given.obsm.pop("spatial")
    assert_holds(read(given), section)


def test_sections_are_found_by_the_libraries_or_named(section):
    given, library = section.copy(), section.uns["spatial"]["toy"]
    given.obs = given.obs.assign(batch="one", slide=np.resize(["b", "a"], len(given)))
    given.uns["spatial"] = {"a": library, "b": library, "is_single": False}
    spots = read(given)
    assert spots.sections.tolist() == given.obs["slide"].tolist() and set(spots.images) == {
        "a",
        "b",
    }
    assert set(read(given, "batch").sections) == {"one"}
    with pytest.raises(ct.InputError, match=r"no column 'slid'.*'batch', 'slide'"):
        read(given, "slid")


def test_only_counts_are_taken(section):
    counts, given = section.X.toarray(), section.copy()
    shares = counts / counts.sum(axis=1, keepdims=True)
    missing = np.where(counts == counts.max(), np.nan, counts)
    for values, cause in (
        (1e4 * shares, "normalized values"),
        (np.rint(1e6 * shares), "normalized values"),
        (np.log1p(1e4 * shares), "log values"),
        (counts - counts.mean(axis=0), "scaled values"),
        (missing, "missing"),
        (0 * counts, "no counts"),
    ):
        given.X = sparse.csr_matrix(values)
        with pytest.raises(ct.InputError, match=cause):
            read(given)
    given.X, given.layers["counts"] = np.log1p(shares), section.X
    assert_holds(read(given), section)
    with pytest.raises(ct.InputError, match="`spot_layer` can be"):
        read(given, layer="umi")
    given.layers["counts"] = np.random.default_rng(0).multinomial(500, shares)
    assert (read(given).totals == 500).all()


def test_each_command_names_the_other(toy, toy_reference, section, tmp_path):
    toy.bulk.to_csv(tmp_path / "bulk.tsv", sep="\t")
    for bulk in (tmp_path / "bulk.tsv", (20 * toy.bulk).round(), anndata.AnnData(toy.bulk.T)):
        with pytest.raises(ct.InputError, match="use celltally deconvolve"):
            ct.deconvolve_spots(bulk, toy_reference)
    section.write_h5ad(tmp_path / "spots.h5ad")
    for spots in (section, tmp_path / "spots.h5ad", space_ranger(tmp_path / "run", section)):
        with pytest.raises(ct.InputError, match="use celltally spots"):
            ct.deconvolve(spots, toy_reference)
    regions = anndata.AnnData(toy.bulk.T, obsm={"spatial": np.ones((toy.bulk.shape[1], 2))})
    assert ct.deconvolve(regions, toy_reference, unit="tpm").fractions.notna().all(axis=None)
