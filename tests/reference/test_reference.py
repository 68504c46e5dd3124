"""The reference and its file."""

from dataclasses import replace
from pathlib import Path

import anndata
import h5py
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal

import celltally as ct


def test_summary_gives_cells_samples_and_sizes(toy, toy_reference):
    summary = toy_reference.summary()
    assert summary["cells"].to_dict() == toy.cells.obs["cell_type"].value_counts().to_dict()
    assert (summary["samples"] == 4).all()
    assert_allclose(summary["size"] / summary["size"]["T cell"], [1.2, 5, 3, 2.2, 1], rtol=0.1)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"model": "affine", "baseline": "donor2", "unit": "reads"},
        {"same_scale": True},
        {"cell_sizes": {"NK/T": 1, "0": 2, "CD4+ T (naïve)": 3, "NA": 4, "01": 5}},
    ],
)
def test_a_saved_reference_comes_back_whole(toy, tmp_path, options):
    cells = toy.cells.copy()
    labels = ["NK/T", "0", "CD4+ T (naïve)", "NA", "01"]
    cells.obs["cell_type"] = cells.obs["cell_type"].cat.rename_categories(labels)
    cells.obs.loc["cell1", "cell_type"] = np.nan
    cells.var["gene_ids"] = [None, *(f"ENSG{number:011d}" for number in range(cells.n_vars - 1))]
    reference = ct.Reference.from_cells(cells, cell_type="cell_type", sample="donor", **options)
    reference.save(tmp_path / "reference.h5ad")
    loaded = ct.Reference.load(tmp_path / "reference.h5ad")
    assert set(loaded.cell_types) == set(labels)
    assert_frame_equal(loaded.summary(), reference.summary())
    assert_frame_equal(loaded.moments.genes.fillna(""), reference.moments.genes.fillna(""))
    assert_array_equal(loaded.pooled.variance, reference.pooled.variance)
    for name in ("unit", "settings", "decisions"):
        assert getattr(loaded, name) == getattr(reference, name)


def test_the_file_is_plain_anndata(toy, toy_reference, tmp_path):
    toy_reference.save(tmp_path / "reference.h5ad")
    saved = anndata.read_h5ad(tmp_path / "reference.h5ad")
    assert saved.uns["celltally"]["format_version"] == 2
    sample, name, cells = saved.obs.iloc[3, :3]
    members = toy.cells[(toy.cells.obs["donor"] == sample) & (toy.cells.obs["cell_type"] == name)]
    assert cells == members.n_obs
    assert_array_equal(saved.X[3], members.X.toarray().sum(axis=0))
    assert_array_equal(saved.layers["squares"][3], (members.X.toarray() ** 2).sum(axis=0))


def test_files_of_format_version_one_still_open():
    """These were written once and must never be made again."""
    folder = Path(__file__).parents[1] / "saved" / "version1"
    reference = ct.Reference.load(folder / "reference.h5ad")
    assert reference.summary()["cells"].sum() == 300
    saved = ct.Result.load(folder / "result")
    again = ct.deconvolve(folder / "bulk.tsv", reference, method="music", unit="tpm")
    assert_frame_equal(saved.fractions, again.fractions, atol=1e-8)


def test_files_of_format_version_two_still_open():
    """This was written once, from the moments of version one, and must never be made again."""
    folder = Path(__file__).parents[1] / "saved"
    old, new = (ct.Reference.load(folder / f"version{n}" / "reference.h5ad") for n in (1, 2))
    assert_array_equal(new.moments.squares, old.moments.squares)
    assert_frame_equal(new.summary(), old.summary())
    assert (new.species, new.assay, new.suspension) == ("human", "10x 3' v3", "nucleus")
    assert (old.species, old.assay, old.suspension) == (None, None, None)


def test_the_file_records_the_clts_fit(toy_reference, tmp_path):
    toy_reference.save(tmp_path / "reference.h5ad")
    saved = anndata.read_h5ad(tmp_path / "reference.h5ad")
    assert_frame_equal(saved.uns["celltally"]["clts_fit"], toy_reference.clts.fits)
    assert saved.uns["celltally"]["clts_baseline"] == toy_reference.clts.baseline
    assert_array_equal(saved.obs["clts_scale"], toy_reference.clts.scale)


@pytest.mark.parametrize("factor", [1, 0.37, 2.0**20, 2.0**40])
def test_compression_loses_nothing(toy_reference, tmp_path, monkeypatch, factor):
    monkeypatch.setattr("celltally.io.cells.chunks._CHUNK_VALUES", 1500)
    monkeypatch.setattr("celltally.io.cells.chunks._BYTES_PER_THREAD", 1)
    old = toy_reference.moments
    measured = np.arange(old.sums.size).reshape(old.sums.shape) % 501 > 0
    moments = replace(
        old, sums=old.sums * factor, squares=old.squares * factor**2, measured=measured
    )
    ct.Reference(moments).save(tmp_path / "reference.h5ad")
    loaded = ct.Reference.load(tmp_path / "reference.h5ad").moments
    for part in ("sums", "squares", "measured"):
        assert_array_equal(getattr(loaded, part), getattr(moments, part), strict=True)


def test_a_public_reference_is_small_and_names_its_species(public_reference, tmp_path):
    reference, path = public_reference("kang"), tmp_path / "reference.h5ad"
    reference.save(path)
    assert path.stat().st_size < 2 * reference.moments.sums.nbytes / 4
    with h5py.File(path, "r+") as file:
        assert file["uns/celltally/species"].asstr()[()] == "human"
        file["X"].id.write_direct_chunk((0, 0), b"not a compressed chunk")
    with pytest.raises(ct.InputError, match="is damaged"):
        ct.Reference.load(path)


def test_cells_can_stand_in_for_the_reference(toy, toy_reference, tmp_path):
    options = {"unit": "tpm", "method": "nnls"}
    expected = ct.deconvolve(toy.bulk, toy_reference, **options).fractions
    toy.cells.write_h5ad(tmp_path / "cells.h5ad")
    for cells in (toy.cells, tmp_path / "cells.h5ad", [toy.cells[::2], toy.cells[1::2]]):
        result = ct.deconvolve(toy.bulk, cells, cell_type="cell_type", sample="donor", **options)
        assert_frame_equal(result.fractions, expected)
    with pytest.raises(ct.InputError, match="set `cell_type` to one of the columns"):
        ct.deconvolve(toy.bulk, toy.cells)
    with pytest.raises(ct.InputError, match="`where` does not apply"):
        ct.deconvolve(toy.bulk, toy_reference, where="donor=donor1")


def test_other_files_are_refused_and_never_replaced(toy, toy_reference, tmp_path):
    path = tmp_path / "reference.h5ad"
    toy.cells.write_h5ad(path)
    with pytest.raises(ct.InputError, match="not a saved reference"):
        ct.Reference.load(path)
    with pytest.raises(ct.InputError, match="holds other data"):
        toy_reference.save(path)
    assert anndata.read_h5ad(path).shape == toy.cells.shape
    path.write_text("my notes")
    with pytest.raises(ct.InputError, match="holds other data"):
        toy_reference.save(path)


def test_a_later_or_damaged_file_is_refused(toy_reference, tmp_path):
    path = tmp_path / "reference.h5ad"
    toy_reference.save(path)
    with h5py.File(path, "r+") as file:
        file["X"][0, 0] = -1
    with pytest.raises(ct.InputError, match=r"reference\.h5ad is damaged"):
        ct.Reference.load(path)
    with h5py.File(path, "r+") as file:
        file["uns/celltally/format_version"][()] = 3
    with pytest.raises(ct.InputError, match="upgrade celltally"):
        ct.Reference.load(path)


def test_a_full_length_protocol_is_told_from_its_counts(shared, public_reference):
    names = [path.stem for path in (shared / "data" / "cells").glob("*.h5ad")]
    assert [name for name in names if public_reference(name).unit == "reads"] == ["segerstolpe"]
