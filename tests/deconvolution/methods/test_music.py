import numpy as np
import oracles
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import celltally as ct


def build(cells, **options):
    return ct.Reference.from_cells(cells, cell_type="cell_type", sample="donor", **options)


def music(bulk, reference, **options):
    return ct.deconvolve(bulk, reference, method="music", unit="tpm", **options)


def expected_table(shared, name):
    return pd.read_csv(shared / "expected" / f"{name}.tsv", sep="\t", index_col=0)


@pytest.mark.parametrize(
    ("bulk", "cells", "method"),
    [("finotello", "kang", "music"), ("finotello", "kang", "nnls"), ("fadista", "baron", "music")],
)
def test_fractions_match_the_original_program(shared, public_reference, bulk, cells, method):
    expected = expected_table(shared, f"{bulk}_{cells}_{method}")
    counts = shared / "data" / "bulk" / bulk / "counts.tsv.gz"
    result = ct.deconvolve(counts, public_reference(cells), method=method, verbatim=True)
    assert_allclose(result.fractions.loc[expected.index, expected.columns], expected, atol=1e-6)


def test_variances_match_the_original_program(shared, public_reference):
    expected = expected_table(shared, "finotello_kang_music_variance")
    counts = shared / "data/bulk/finotello/counts.tsv.gz"
    result = ct.deconvolve(counts, public_reference("kang"), method="music", verbatim=True)
    ours = result.tables["variances"].pivot(index="sample", columns="cell_type", values="variance")
    assert_allclose(ours.loc[expected.index, expected.columns], expected, rtol=1e-3)


@pytest.mark.parametrize("covariance", [False, True])
@pytest.mark.parametrize("given_sizes", [False, True])
def test_every_output_follows_the_formulas(toy, covariance, given_sizes):
    obs = toy.cells.obs
    cells = toy.cells[~((obs["donor"] == "donor1") & (obs["cell_type"] == "T cell"))].copy()
    sizes = dict(zip(toy.truth.columns, [1, 2, 3, 4, 5], strict=True)) if given_sizes else None
    bulk = toy.bulk.mask(np.random.default_rng(0).random(toy.bulk.shape) < 0.1, 0)
    expected = oracles.music(bulk, oracles.music_basis(cells, sizes=sizes), covariance)
    result = music(bulk, build(cells), covariance=covariance, cell_sizes=sizes, sample_weights=True)
    variances = result.tables["variances"].set_index("sample")["variance"]
    weights = result.tables["sample_weights"].set_index("gene")
    for name, answer in expected.items():
        assert_allclose(result.fractions.loc[name], answer["fractions"], atol=1e-9)
        assert_allclose(variances[name], answer["variances"], rtol=1e-7)
        assert_allclose(result.samples.loc[name, "r_squared"], answer["r_squared"], rtol=1e-8)
        assert_allclose(weights.loc[answer["weights"].index, name], answer["weights"], rtol=1e-7)
    mean = pd.DataFrame({name: answer["weights"] for name, answer in expected.items()}).mean(axis=1)
    ranked = result.tables["gene_weights"]
    assert ranked["gene"].tolist() == mean.sort_values(ascending=False).index.tolist()


def test_markers_and_selected_types(toy, toy_reference):
    markers = list(toy.bulk.index[::3])
    cells = toy.cells[toy.cells.obs["cell_type"] != "B cell"]
    expected = oracles.music(toy.bulk.loc[markers], oracles.music_basis(cells))
    result = music(toy.bulk, toy_reference, genes=markers, drop_types=["B cell"])
    assert_allclose(result.fractions, [row["fractions"] for row in expected.values()], atol=1e-9)


def test_normalized_cells_work_with_their_sizes(toy, toy_reference):
    cells = toy.cells.copy()
    cells.X = cells.X.multiply(1e6 / cells.X.sum(axis=1)).tocsr()
    sizes = toy_reference.summary()["size"]
    expected = music(toy.bulk, toy_reference, cell_sizes=sizes).fractions
    assert_allclose(music(toy.bulk, build(cells, cell_sizes=sizes)).fractions, expected, atol=0.02)


def test_one_bulk_sample_gets_the_answer_that_it_has_in_a_cohort(toy, toy_reference):
    alone = music(toy.bulk["S02"], toy_reference).fractions
    assert_allclose(alone.loc["S02"], music(toy.bulk, toy_reference).fractions.loc["S02"])


@pytest.mark.parametrize("covariance", [False, True])
def test_a_type_in_one_donor_is_kept_and_named(toy, covariance):
    obs = toy.cells.obs
    cells = toy.cells[(obs["cell_type"] != "Fibroblast") | (obs["donor"] == "donor3")].copy()
    result = music(toy.bulk, build(cells), covariance=covariance)
    assert any("'Fibroblast': seen in one donor" in line for line in result.run["decisions"])
    assert_allclose(result.fractions["Fibroblast"], toy.truth["Fibroblast"], atol=0.06)


def test_a_one_cell_group_works(toy):
    obs = toy.cells.obs
    group = (obs["cell_type"] == "B cell") & (obs["donor"] == "donor2")
    cells = toy.cells[~group | (group.cumsum() == 1)].copy()
    expected = [
        row["fractions"] for row in oracles.music(toy.bulk, oracles.music_basis(cells)).values()
    ]
    assert_allclose(music(toy.bulk, build(cells)).fractions, expected, atol=1e-9)


def test_identical_types_are_named_and_share_their_sum(toy, toy_reference):
    rows = np.r_[np.arange(toy.cells.n_obs), np.flatnonzero(toy.cells.obs["cell_type"] == "T cell")]
    with pytest.warns(UserWarning, match="names are not unique"):
        cells = toy.cells[rows].copy()
    cells.obs_names = [str(number) for number in range(len(rows))]
    cells.obs["cell_type"] = [
        *toy.cells.obs["cell_type"],
        *["twin"] * (len(rows) - toy.cells.n_obs),
    ]
    with pytest.warns(ct.CelltallyWarning, match="no gene tells 'T cell' from 'twin'"):
        fractions = music(toy.bulk, build(cells), covariance=True).fractions
    assert_allclose(fractions["twin"], fractions["T cell"], rtol=0.01)
    whole = music(toy.bulk, toy_reference, covariance=True).fractions["T cell"]
    assert_allclose(fractions["twin"] + fractions["T cell"], whole, atol=1e-6)


def test_one_donor_points_to_the_other_methods(toy):
    reference = ct.Reference.from_cells(toy.cells, cell_type="cell_type")
    with pytest.raises(ct.InputError, match="joint, redeconv or nnls"):
        music(toy.bulk, reference)
    plain = ct.deconvolve(toy.bulk, reference, method="nnls", unit="tpm")
    assert_allclose(plain.fractions.sum(axis=1), 1)


def test_a_fit_cut_short_says_so(toy, toy_reference):
    with pytest.warns(ct.CelltallyWarning, match="did not converge"):
        result = music(toy.bulk, toy_reference, max_rounds=2, tolerance=1e-12)
    assert (result.samples["status"] == "not converged").all()
    assert result.samples["rounds"].tolist() == [2] * 6
