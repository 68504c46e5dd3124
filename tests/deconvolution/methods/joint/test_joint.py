"""The joint method's options, outputs and invariances, on simulated cells."""

import numpy as np
import pandas as pd
import pytest
from anndata import AnnData
from joint_cases import quietly

import celltally as ct
from celltally.cli import main

IMMUNE = ["B cell", "Macrophage", "T cell"]


@pytest.fixture(scope="module")
def study():
    return ct.toy_study(n_cells=1200, n_genes=1000, n_samples=12)


def reference_of(cells, **options):
    return ct.Reference.from_cells(cells, cell_type="cell_type", sample="donor", **options)


@pytest.fixture(scope="module")
def reference(study):
    return reference_of(study.cells)


@pytest.fixture(scope="module")
def usual(study, reference):
    return run(study.bulk, reference)


def run(bulk, reference, **options):
    return ct.deconvolve(bulk, reference, unit="tpm", **options)


def error(fractions, truth):
    return np.sqrt(((fractions - truth) ** 2).to_numpy().mean())


def widths(result):
    return result.intervals.eval("upper - lower").groupby(result.intervals["cell_type"]).mean()


def mix(reference, shares, seed=0):
    """Bulk with these shares of RNA, through a biased protocol."""
    random = np.random.default_rng(seed)
    profiles = reference.pooled.mean.T / reference.sizes
    values = profiles @ np.transpose(shares) * random.lognormal(0, 0.5, (len(profiles), 1))
    return pd.DataFrame(1e6 * values * random.lognormal(0, 0.1, values.shape), reference.genes)


def test_it_recovers_the_composition_and_says_how_well(study, usual):
    assert error(usual.fractions, study.truth) < 0.025
    assert (usual.samples["status"] == "ok").all()
    assert usual.samples["converged"].all()
    assert usual.samples["misfit"].between(0.3, 0.5).all()  # the simulated bias is 0.35
    assert (usual.samples["unexplained"] < 0.1).all()
    intervals = usual.intervals.set_index(["sample", "cell_type"])
    assert study.truth.stack().between(intervals["lower"], intervals["upper"]).mean() > 0.85
    assert intervals.eval("0 <= lower <= fraction <= upper <= 1").all()


def test_threads_order_and_scale_change_nothing(study, reference, usual):
    random = np.random.default_rng(0)
    shuffled = study.bulk.sample(frac=1, random_state=1).sample(frac=1, axis=1, random_state=2)
    backwards = reference_of(study.cells[:, ::-1].copy())
    result = run(shuffled * 10.0 ** random.uniform(-3, 9, 12), backwards, threads=3)
    np.testing.assert_allclose(result.fractions.loc[study.truth.index], usual.fractions, atol=1e-8)
    np.testing.assert_allclose(widths(result), widths(usual), atol=1e-8)
    np.testing.assert_allclose(run(study.bulk, reference, threads=1).fractions, usual.fractions)


def test_a_large_cohort_does_not_depend_on_its_order(reference):
    shares = np.random.default_rng(0).dirichlet(np.full(5, 2), 250)
    bulk = mix(reference, shares)
    forwards, backwards = (run(table, reference) for table in (bulk, bulk.iloc[:, ::-1]))
    np.testing.assert_allclose(forwards.fractions, backwards.fractions[::-1], atol=1e-8)
    alone = run(bulk, reference, cohort=False)
    assert error(forwards.rna_fractions, shares) < error(alone.rna_fractions, shares) < 0.03


def test_without_the_cohort_a_sample_is_fitted_as_if_alone(study, reference, usual):
    apart = run(study.bulk, reference, cohort=False)
    np.testing.assert_allclose(run(study.bulk["S03"], reference).fractions, apart.fractions[2:3])
    assert any("depends on the others" in text for text in usual.run["decisions"])
    assert not any("depends on the others" in text for text in apart.run["decisions"])


def test_each_batch_gets_its_own_bias(study, reference):
    bulk, batch = study.bulk.copy(), study.sheet["group"].copy()
    bias = np.random.default_rng(0).lognormal(0, 0.6, (len(bulk), 1))
    bulk.loc[:, batch == "disease"] *= bias
    batch.iloc[0] = "odd one"
    result = run(bulk, reference, batch=batch.to_dict())
    for members in batch.groupby(batch).groups.values():
        separately = run(bulk[members], reference).fractions
        np.testing.assert_allclose(result.fractions.loc[members], separately, atol=1e-8)
    assert any("'S01' alone" in text for text in result.run["decisions"])


def test_the_shell_takes_the_same_options(study, reference, tmp_path):
    study.bulk.to_csv(tmp_path / "bulk.tsv", sep="\t")
    study.sheet.to_csv(tmp_path / "sheet.csv")
    study.truth[:3].to_csv(tmp_path / "known.csv")
    reference.save(tmp_path / "reference.h5ad")
    files = {"reference": "reference.h5ad", "out": "out", "sample-sheet": "sheet.csv"}
    flags = [f"--{flag}={tmp_path / name}" for flag, name in files.items()]
    flags += [f"--known-fractions={tmp_path / 'known.csv'}", "--unit=tpm", "--batch=group"]
    assert not main(["deconvolve", str(tmp_path / "bulk.tsv"), *flags, "--sums", "immune", *IMMUNE])
    options = {"known_fractions": study.truth[:3], "sums": {"immune": IMMUNE}}
    expected = run(study.bulk, reference, batch=study.sheet["group"], **options)
    saved = ct.Result.load(tmp_path / "out")
    np.testing.assert_allclose(saved.fractions, expected.fractions, atol=1e-8)
    for name, table in expected.tables.items():
        pd.testing.assert_frame_equal(saved.tables[name], table, check_dtype=False)


def test_known_samples_undo_wrong_cell_sizes(study, reference):
    sizes = dict.fromkeys(reference.cell_types, 1)
    wrong = run(study.bulk, reference, cell_sizes=sizes)
    taught = run(study.bulk, reference, cell_sizes=sizes, known_fractions=100 * study.truth[:3])
    assert error(wrong.fractions, study.truth) > 0.08
    assert error(taught.fractions[3:], study.truth[3:]) < 0.015
    np.testing.assert_allclose(taught.rna_fractions, wrong.rna_fractions)
    factors = taught.tables["type_factors"].set_index("cell_type")["factor"]
    needed = study.truth[:3].sum() / wrong.fractions[:3].sum()
    assert needed["T cell"] / needed["Epithelial"] > 4  # the sizes differ fivefold
    np.testing.assert_allclose(factors / factors.mean(), needed / needed.mean(), rtol=0.2)


def test_twins_are_named_and_only_their_sum_is_narrow(study, usual):
    cells = study.cells.copy()
    labels = cells.obs["cell_type"].astype(str)
    cells.obs["cell_type"] = labels.mask((labels == "T cell") & (np.arange(len(cells)) % 2), "twin")
    result = quietly(study.bulk, reference_of(cells), unit="tpm", sums={"T": ["T cell", "twin"]})
    assert any("'twin'" in text and "merge_types" in text for text in result.run["warnings"])
    assert result.tables["confusions"].set_index("cell_type")["confused_with"]["twin"] == "T cell"
    total = result.tables["sums"]
    np.testing.assert_allclose(total["fraction"], usual.fractions["T cell"], atol=0.03)
    assert widths(result)["twin"] > 1.5 * total.eval("upper - lower").mean()


def test_intervals_widen_for_a_thin_reference_and_a_poor_fit(study, reference, usual):
    one_donor = reference_of(study.cells[study.cells.obs["donor"] == "donor1"][:120].copy())
    noisy = study.bulk * np.random.default_rng(0).lognormal(0, 0.6, study.bulk.shape)
    assert (widths(quietly(study.bulk, one_donor, unit="tpm")) > 1.2 * widths(usual)).all()
    assert (widths(quietly(noisy, reference, unit="tpm")) > widths(usual)).all()
    assert widths(quietly(noisy, reference, unit="tpm")).mean() > 1.2 * widths(usual).mean()


def test_driving_genes_are_the_types_markers(reference, usual):
    genes = usual.tables["driving_genes"]
    shares = pd.DataFrame(reference.pooled.mean.T / reference.sizes, reference.genes)
    peaks = reference.cell_types[shares.loc[genes["gene"]].to_numpy().argmax(axis=1)]
    assert list(peaks) == list(genes["cell_type"])
    assert set(peaks) == set(reference.cell_types)
    assert (genes["fold"] > 2).all()


def test_a_stray_gene_is_unexplained_and_moves_nothing(study, reference, usual):
    bulk = study.bulk.copy()
    faint = bulk["S01"].idxmin()
    bulk.loc[faint, "S01"] += 1e6
    with pytest.warns(ct.CelltallyWarning, match=f"(49|50)% of the RNA in 'S01'.*{faint}"):
        result = run(bulk, reference)
    listed = result.tables["unexplained_genes"].query("sample == 'S01'").iloc[0]
    assert (listed["gene"], listed["share"]) == (faint, pytest.approx(0.5, abs=0.01))
    assert result.samples.loc["S01", "unexplained"] == pytest.approx(0.5, abs=0.05)
    np.testing.assert_allclose(result.fractions, usual.fractions, atol=0.01)


def test_a_sample_of_another_tissue_is_refused_unless_forced(study, reference, usual):
    bulk = study.bulk.assign(other=np.random.default_rng(0).permutation(study.bulk["S01"]))
    with pytest.warns(ct.CelltallyWarning, match="no fractions for 'other'.*`force`"):
        refused = run(bulk, reference)
    with pytest.warns(ct.CelltallyWarning, match="distrust the fractions of 'other'"):
        forced = run(bulk, reference, force=True)
    assert refused.fractions.loc["other"].isna().all()
    assert refused.intervals.query("sample == 'other'")["lower"].isna().all()
    assert forced.fractions.loc["other"].sum() == pytest.approx(1)
    for result in (refused, forced):
        assert result.samples.loc["other", "status"] == "does not fit the reference"
        assert not result.samples.loc["other", "unexplained"] < 0.3
        np.testing.assert_allclose(result.fractions.drop("other"), usual.fractions, atol=1e-8)


def test_missing_values_are_left_out_until_too_few_genes_remain(study, reference, usual):
    bulk = study.bulk.mask(np.random.default_rng(0).random(study.bulk.shape) < 0.1)
    bulk.iloc[40:, 0] = np.nan
    with pytest.warns(ct.CelltallyWarning, match="'S01': too few informative genes"):
        result = run(bulk, reference)
    assert list(result.samples["status"][:2]) == ["too few informative genes", "ok"]
    assert (result.samples["genes"] < usual.samples["genes"]).all()
    assert error(result.fractions[1:], study.truth[1:]) < 0.025


def test_genes_that_the_bulk_never_counted_are_not_zeros(study, reference):
    bulk = study.bulk.copy()
    bulk.iloc[::4] = 0
    assert error(run(bulk, reference).fractions, study.truth) < 0.025


def test_a_type_without_markers_is_named(study, reference):
    shares = reference.pooled.mean.T / reference.sizes
    kept = reference.genes[shares[:, 0] < 0.4 * shares.max(axis=1)]
    with pytest.raises(ct.InputError, match=r"too few informative genes for 'B cell' \("):
        run(study.bulk, reference, genes=kept)


@pytest.mark.parametrize(
    "shares",
    [
        pytest.param(np.repeat(np.eye(5), 2, axis=0), id="pure"),
        pytest.param(np.tile([0.1, 0.4, 0.05, 0.15, 0.3], (8, 1)), id="replicates"),
        pytest.param(np.random.default_rng(0).dirichlet([0, 2, 2, 2, 0], 8), id="absent types"),
    ],
)
def test_cohorts_with_no_spread_to_learn_from(reference, shares):
    found = run(mix(reference, shares), reference).rna_fractions.to_numpy()
    np.testing.assert_allclose(found, shares, atol=0.05)
    assert (found[shares == 0] < 0.015).all()


@pytest.mark.parametrize("n_types", [2, 100])
def test_two_types_or_a_hundred_from_one_donor(n_types):
    random, n_genes = np.random.default_rng(0), max(20 * n_types, 400)
    marks = np.arange(n_genes) % max(n_types, 10) == np.arange(n_types)[:, None]
    profiles = random.lognormal(0, 0.7, n_genes) * np.where(marks, 30, 1)
    profiles /= profiles.sum(axis=1, keepdims=True)
    types = np.repeat(np.arange(n_types), 15)
    labels = pd.DataFrame({"cell_type": types.astype(str), "donor": "one"}).rename(str)
    cells = AnnData(random.poisson(8000 * profiles[types]), labels)
    cells.var_names = "G" + cells.var_names
    truth = random.dirichlet(np.ones(n_types), 4)
    bulk = pd.DataFrame(
        profiles.T @ truth.T * random.lognormal(0, 0.3, (n_genes, 1)), cells.var_names
    )
    result = run(1e6 * bulk, reference_of(cells))
    assert np.abs(result.fractions.to_numpy() - truth).sum(axis=1).max() < 0.3
    assert np.corrcoef(result.fractions.to_numpy().ravel(), truth.ravel())[0, 1] > 0.9


def test_normalized_cells_work_on_any_scale(study, reference, usual):
    fractions = []
    for total in (1, 1e6):
        cells = study.cells.copy()
        cells.X = cells.X.multiply(total / cells.X.sum(axis=1)).tocsr()
        normalized = reference_of(cells, cell_sizes=reference.summary()["size"])
        fractions.append(run(study.bulk, normalized).fractions)
    np.testing.assert_allclose(*fractions, atol=1e-6)
    np.testing.assert_allclose(fractions[0], usual.fractions, atol=0.02)


def test_a_gene_that_a_study_lacks_is_not_a_zero(study, usual):
    early = study.cells.obs["donor"].isin(["donor1", "donor2"])
    studies = reference_of([study.cells[early].copy(), study.cells[~early, 300:].copy()])
    np.testing.assert_allclose(run(study.bulk, studies).fractions, usual.fractions, atol=0.025)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"batch": "group"}, "column of `sample_sheet`"),
        ({"batch": {"S01": "a"}}, "no batch for 'S02'"),
        ({"batch": {"S01": "a"}, "cohort": False}, "switched off"),
        ({"batch": "lane", "sample_sheet": pd.DataFrame({"age": {"S01": 1}})}, "'lane'.*'age'"),
        ({"sample_sheet": pd.DataFrame({"age": {"S01": 1}})}, "name its `batch`"),
        ({"cohort": "no"}, "`cohort` must be true or false"),
        ({"sums": IMMUNE}, "must map"),
        ({"sums": {"T cell": IMMUNE}}, "a cell type's name"),
        ({"sums": {"all": ["NK"]}}, "names 'NK'"),
        ({"sums": {"all": []}}, "lists no cell type"),
        ({"known_fractions": pd.DataFrame({"NK": {"S01": 1}})}, "names 'NK'"),
        ({"known_fractions": pd.DataFrame({"T cell": {"S01": 1}})}, "two types or more"),
        ({"known_fractions": pd.DataFrame({"T cell": {"S99": 1}})}, "none of the samples"),
        (
            {"known_fractions": pd.DataFrame(1, ["S01"], ["T cell", "i"]), "sums": {"i": IMMUNE}},
            "'T cell' in two columns",
        ),
    ],
)
def test_bad_options_are_explained(study, reference, options, message):
    with pytest.raises(ct.InputError, match=message):
        run(study.bulk, reference, **options)
