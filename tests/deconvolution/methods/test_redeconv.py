"""Signature genes and both of ReDeconv's solvers."""

import numpy as np
import oracles
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, stats

import celltally as ct


def read(path):
    return pd.read_csv(path, sep="\t", index_col=0)


def test_signature_matches_the_original_program(shared, public_reference):
    theirs = ct.Signature.load(shared / "expected" / "pbmc3k_signature.tsv")
    ours = ct.signature(public_reference("pbmc3k"))
    common = theirs.mean.index.intersection(ours.mean.index)
    assert len(common) >= 0.99 * max(len(theirs.mean), len(ours.mean))
    assert_allclose(ours.mean.loc[common], theirs.mean.loc[common, ours.mean.columns], rtol=1e-6)
    assert_allclose(ours.std.loc[common], theirs.std.loc[common, ours.std.columns], rtol=1e-6)
    levels = read(shared / "expected" / "pbmc3k_signature_levels.tsv").reset_index()
    both = levels.merge(
        ours.markers, left_on=["Sig_Gene", "Cell_type"], right_on=["gene", "cell_type"]
    )
    assert len(both) >= 0.99 * len(levels)
    assert (both["Level"] == both["level"]).all()


@pytest.mark.parametrize(("own_signature", "tolerance"), [(True, 0.005), (False, 1e-4)])
def test_fractions_match_the_original_program(shared, public_reference, own_signature, tolerance):
    expected = read(shared / "expected" / "finotello_pbmc3k_redeconv.tsv")
    result = ct.deconvolve(
        shared / "data/bulk/finotello/tpm.tsv.gz",
        public_reference("pbmc3k"),
        method="redeconv",
        verbatim=True,
        signature=None if own_signature else shared / "expected" / "pbmc3k_signature.tsv",
    )
    assert_allclose(
        result.fractions.loc[expected.index, expected.columns], expected, atol=tolerance
    )


@pytest.mark.parametrize("against_rest", [False, True])
def test_levels_and_ranks_follow_scipys_welch_test(toy, toy_reference, against_rest):
    scale = toy_reference.clts.fits["scale"][toy.cells.obs["donor"]].to_numpy()
    values, types = toy.cells.X.toarray() * scale[:, None], toy.cells.obs["cell_type"].to_numpy()
    markers = ct.signature(toy_reference, genes_per_type=40, against_rest=against_rest).markers
    for name in toy_reference.cell_types:
        own = values[types == name]
        others = [types == other for other in toy_reference.cell_types if other != name]
        level = 0
        for chosen in [types != name] if against_rest else others:
            p = stats.ttest_ind(own, values[chosen], equal_var=False).pvalue
            level += ~((p <= 0.05) & (own.mean(axis=0) >= 2 * values[chosen].mean(axis=0)))
        table = pd.DataFrame({"level": level}, toy.cells.var_names)
        table["variation"] = own.std(axis=0) / own.mean(axis=0).clip(1e-99)
        passed = table[table["level"] <= (0 if against_rest else 2)]
        expected = passed.sort_values(["level", "variation"]).head(40)
        ours = markers[markers["cell_type"] == name]
        assert ours["gene"].tolist() == expected.index.tolist()
        assert ours["level"].tolist() == expected["level"].tolist()


@pytest.fixture
def model(toy, toy_reference):
    signature = ct.signature(toy_reference)
    return (
        signature.mean.to_numpy(),
        signature.std.to_numpy() ** 2,
        toy.bulk.loc[signature.mean.index],
    )


def test_the_reweighted_solver_follows_its_formula(toy, toy_reference, model):
    mean, variance, bulk = model
    result = ct.deconvolve(toy.bulk, toy_reference, method="redeconv", unit="tpm")
    expected = [oracles.reweighted(mean, variance, bulk[name].to_numpy()) for name in bulk]
    assert_allclose(result.fractions, expected, atol=1e-7)


def test_the_likelihood_solver_finds_scipys_maximum(toy, toy_reference, model):
    mean, variance, bulk = model
    result = ct.deconvolve(
        toy.bulk, toy_reference, method="redeconv", solver="likelihood", unit="tpm"
    )
    assert result.samples["converged"].all()
    for name in bulk:
        x = bulk[name].to_numpy() * mean.mean() / bulk[name].mean()
        best = optimize.minimize(
            oracles.equation_five, np.full(5, 0.2), (mean, variance, x), bounds=[(1e-9, None)] * 5
        )
        assert_allclose(result.fractions.loc[name], best.x / best.x.sum(), atol=1e-4)


@pytest.mark.parametrize("solver", ["reweighted", "likelihood"])
def test_mixtures_of_the_references_own_cells_are_recovered(toy, solver):
    cells = toy.cells[toy.cells.obs["donor"] == "donor4"].copy()
    drawn = np.random.default_rng(0).choice(cells.n_obs, 3000)
    truth = cells.obs["cell_type"].iloc[drawn].value_counts(normalize=True).sort_index()
    bulk = pd.Series(np.asarray(cells.X[drawn].sum(axis=0)).ravel(), cells.var_names, name="mix")
    reference = ct.Reference.from_cells(cells, cell_type="cell_type")
    result = ct.deconvolve(bulk, reference, method="redeconv", solver=solver, unit="umi")
    assert_allclose(result.fractions.loc["mix"], truth, atol=0.005)


def test_a_signature_survives_its_table(toy_reference, tmp_path):
    signature = ct.signature(toy_reference)
    signature.save(tmp_path / "signature.tsv")
    assert (tmp_path / "signature.tsv").read_text().startswith("\tB cell_mean\tB cell_std\t")
    loaded = ct.Signature.load(tmp_path / "signature.tsv")
    pd.testing.assert_frame_equal(loaded.table(), signature.table(), check_names=False)


def test_a_type_without_markers_is_named(toy_reference):
    with pytest.raises(ct.InputError, match=r"marks 'B cell'.*min_fold"):
        ct.signature(toy_reference, min_fold=1e6, max_level=0)


def test_a_signature_of_other_types_is_refused(toy, toy_reference):
    signature = ct.signature(toy_reference.revised(drop_types=["T cell"]))
    with pytest.raises(ct.InputError, match="use the reference that it was made from"):
        ct.deconvolve(toy.bulk, toy_reference, method="redeconv", unit="tpm", signature=signature)
