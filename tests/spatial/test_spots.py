import json
import warnings

import anndata
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import celltally as ct
from celltally._utils.progress import listening
from celltally.cli import main
from celltally.spatial import model
from celltally.spatial.neighbours import local_shares


@pytest.fixture(scope="module")
def section(toy):
    return ct.toy_spots(toy, side=14)


@pytest.fixture(scope="module")
def result(section, toy_reference):
    return ct.deconvolve_spots(section, toy_reference)


def error(result, section):
    return np.sqrt(((result.fractions - section.obsm["truth"]) ** 2).mean(axis=None))


def with_counts(section, counts):
    changed = section.copy()
    changed.X = sparse.csr_matrix(counts)
    return changed


def test_fractions_are_near_the_truth_and_nearer_with_true_sizes(
    toy, toy_reference, section, result
):
    assert error(result, section) < 0.083
    np.testing.assert_allclose(result.fractions.sum(axis=1), 1)
    sizes = toy.expression.sum(axis=1)
    sized = ct.deconvolve_spots(section, toy_reference, cell_sizes=sizes)
    assert error(sized, section) < error(result, section)
    rna = sized.fractions * sizes
    pd.testing.assert_frame_equal(rna.div(rna.sum(axis=1), axis=0), sized.rna_fractions)


def test_the_deviation_between_platforms_is_measured_and_absorbed(toy_reference, section, result):
    random = np.random.default_rng(0)
    factors = random.lognormal(0, 0.8, section.n_vars)
    biased = with_counts(section, random.poisson(section.X.toarray() * factors))
    found = ct.deconvolve_spots(biased, toy_reference)
    own = result.facts("spot_platform")[0]["deviation"]
    assert own == pytest.approx(0.35, abs=0.07)
    assert found.facts("spot_platform")[0]["deviation"] == pytest.approx(
        np.hypot(0.8, own), abs=0.1
    )
    assert error(found, section) < 0.12


def test_order_blocks_and_threads_change_nothing(toy_reference, section, monkeypatch):
    monkeypatch.setattr(model, "_LEARNING_SPOTS", (100, 100))
    plain = ct.deconvolve_spots(section, toy_reference, threads=1)
    monkeypatch.setattr(model, "_BLOCK_SPOTS", 37)
    assert ct.deconvolve_spots(section, toy_reference, threads=3).fractions.equals(plain.fractions)
    shuffled = ct.deconvolve_spots(section[::-1, ::-1], toy_reference)
    np.testing.assert_allclose(shuffled.fractions[::-1], plain.fractions, atol=1e-3)


def test_neighbours_help_shallow_spots(toy_reference, section):
    shallow = with_counts(section, np.random.default_rng(0).binomial(section.X.toarray(), 0.03))
    placed = ct.deconvolve_spots(shallow, toy_reference)
    del shallow.obsm["spatial"]
    unplaced = ct.deconvolve_spots(shallow, toy_reference)
    assert error(placed, section) < error(unplaced, section)
    assert unplaced.samples[["x", "y"]].isna().all(axis=None)


def test_neighbours_come_from_the_same_section_only():
    grid = np.indices((5, 5)).reshape(2, -1).T.astype(float)
    shares = np.repeat(np.eye(2), 25, axis=0)
    shares[0] = np.nan
    sections = pd.Categorical(np.repeat(["a", "b"], 25))
    local = local_shares(shares, np.vstack([grid, grid]), sections, np.array([0.5, 0.5]))
    ring = 4 * (1 - 1 / 2) + 4 * (1 - 2**0.5 / 2)
    own = (ring + 0.25) / (ring + 0.5)
    np.testing.assert_allclose(local[[0, 12, 37]], [[0.5, 0.5], [own, 1 - own], [1 - own, own]])


def test_empty_and_faint_spots_get_a_status(toy_reference, section, result):
    counts = section.X.toarray()
    counts[3], counts[5] = 0, np.eye(section.n_vars)[counts[5].argmax()]
    with pytest.warns(ct.CelltallyWarning, match=r"no fractions for 1 of \d+ spots \('spot4'"):
        found = ct.deconvolve_spots(with_counts(section, counts), toy_reference)
    status = found.samples["status"]
    assert status[status != "ok"].to_dict() == {"spot4": "empty", "spot6": "few counts"}
    assert found.fractions.isna().any(axis=1).equals(status == "empty")
    np.testing.assert_allclose(found.fractions[40:], result.fractions[40:], atol=0.02)


def test_another_tissue_is_refused_unless_forced(toy_reference, section):
    other = ct.toy_spots(ct.toy_study(n_cells=10, n_genes=section.n_vars, seed=1), side=14)
    with pytest.raises(ct.InputError, match=r"another tissue.*`force`"):
        ct.deconvolve_spots(other, toy_reference)
    with pytest.raises(ct.InputError, match="describe section 'odd'"):
        ct.deconvolve_spots({"a": section, "b": section, "odd": other}, toy_reference)
    with pytest.warns(ct.CelltallyWarning, match="poorly"):
        assert (
            ct.deconvolve_spots(other, toy_reference, force=True).fractions.notna().all(axis=None)
        )


def test_one_spot_and_a_tissue_of_one_type_are_answered(toy, toy_reference, section):
    assert error(ct.deconvolve_spots(section[:1], toy_reference), section) < 0.12
    means = np.tile(toy.expression.loc["Fibroblast"], (section.n_obs, 1))
    pure = with_counts(section, np.random.default_rng(0).poisson(means))
    assert ct.deconvolve_spots(pure, toy_reference).fractions["Fibroblast"].min() > 0.9


def test_the_options_shared_with_bulk_apply(toy_reference, section):
    options = {
        "merge_types": {"Lymphocyte": ["B cell", "T cell"]},
        "genes": section.var_names[:300],
    }
    found = ct.deconvolve_spots(section, toy_reference, **options)
    assert found.run["inputs"]["shared_genes"] == 300
    truth = section.obsm["truth"][["B cell", "T cell"]].sum(axis=1)
    assert found.fractions["Lymphocyte"].corr(truth) > 0.9
    with pytest.raises(ct.InputError, match="the spatial data and the reference share only 0"):
        ct.deconvolve_spots(anndata.AnnData(section.X), toy_reference)


def test_sorted_profiles_give_shares_of_rna(toy, section):
    profiles = toy.expression.div(toy.expression.sum(axis=1), axis=0).T
    found = ct.deconvolve_spots(section, ct.Reference.from_profiles(profiles, unit="umi"))
    rna = section.obsm["truth"] * toy.expression.sum(axis=1)
    assert found.cell_fractions is None
    assert (found.rna_fractions - rna.div(rna.sum(axis=1), axis=0)).abs().mean(axis=None) < 0.03


def test_a_gene_that_one_study_lacks_is_not_a_zero(toy, section, result):
    first = toy.cells.obs["donor"] == "donor1"
    studies = [toy.cells[first].copy(), toy.cells[~first, :350].copy()]
    joined = ct.Reference.from_cells(studies, cell_type="cell_type", sample="donor")
    found = ct.deconvolve_spots(section, joined)
    assert found.facts("spot_platform")[0]["deviation"] < 0.5
    np.testing.assert_allclose(found.fractions.mean(), result.fractions.mean(), atol=0.02)


def test_progress_runs_to_the_end(toy_reference, section):
    calls = []
    with listening(lambda *call: calls.append(call)):
        ct.deconvolve_spots(section, toy_reference)
    assert calls[-1] == ("fitting spots", 1) and ("fitting spots", 0.5) in calls


def test_fractions_are_added_by_name_where_scanpy_looks(section, result):
    some = section[::-2].copy()
    some.obs_names = ["unknown", *some.obs_names[1:]]
    some.obs["celltally_mine"] = 1
    for _ in range(2):
        ct.add_fractions(some, result)
    expected = result.fractions.reindex(some.obs_names)
    np.testing.assert_array_equal(some.obsm["celltally"], expected)
    np.testing.assert_array_equal(some.obs["celltally_T cell"], expected["T cell"])
    assert some.obs["celltally"][1:].tolist() == expected[1:].idxmax(axis=1).tolist()
    assert some.obs.shape[1] == 7 and pd.isna(some.obs["celltally"].iloc[0])


def test_an_anndata_with_fractions_can_be_saved(toy_reference, section, tmp_path):
    found = ct.deconvolve_spots(section, toy_reference, merge_types={"NK/T": ["T cell"]})
    ct.add_fractions(annotated := section.copy(), found)
    annotated.write_h5ad(tmp_path / "spots.h5ad")
    obs = anndata.read_h5ad(tmp_path / "spots.h5ad").obs
    np.testing.assert_array_equal(obs["celltally_NK_T"], found.fractions["NK/T"])
    assert "NK/T" in set(obs["celltally"])


def test_sections_with_the_same_barcodes_are_not_confused(toy, toy_reference, section):
    second = ct.toy_spots(toy, side=14, seed=1)
    listed = ct.deconvolve_spots([section, second], toy_reference)
    with pytest.raises(ct.InputError, match="`section`"):
        ct.add_fractions(second, listed)
    ct.add_fractions(second, listed, section="toy (2)")
    np.testing.assert_array_equal(second.obsm["celltally"], listed.fractions[len(section) :])

    with warnings.catch_warnings(action="ignore"):  # of the repeated names
        joined = anndata.concat({"a": section, "b": second}, label="library_id")
    found = ct.deconvolve_spots(joined, toy_reference)
    np.testing.assert_allclose(found.fractions, listed.fractions)
    ct.add_fractions(joined, found)
    np.testing.assert_array_equal(joined.obsm["celltally"], found.fractions)
    del joined.obs["library_id"]
    with pytest.raises(ct.InputError, match=r"named 'spot1'.*`section`"):
        ct.deconvolve_spots(joined, toy_reference)


def test_the_command_writes_a_folder_that_opens_again(toy, section, result, tmp_path):
    section.write_h5ad(spots := tmp_path / "spots.h5ad")
    toy.cells.write_h5ad(cells := tmp_path / "cells.h5ad")
    labels, out = ["--cell-type", "cell_type", "--sample", "donor"], tmp_path / "out"
    words = ["spots", spots, "--reference", cells, *labels, "--out", out, "--report"]
    assert main(list(map(str, words))) == 0
    loaded = ct.Result.load(out)
    pd.testing.assert_frame_equal(loaded.fractions, result.fractions)
    pd.testing.assert_frame_equal(loaded.samples, result.samples)
    assert loaded.images == result.images and "tissue_1.png" in loaded.images
    assert json.loads((out / "run.json").read_text())["command"] == "spots"
    page = (out / "report.html").read_text()
    assert page.count("data:image/jpeg") == 2 and f"in {len(section)} spots" in page
    assert str(tmp_path) not in page
