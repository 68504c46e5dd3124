"""The joint method on public cohorts of known composition."""

import numpy as np
import pandas as pd
import pytest
from joint_cases import load_cases, quietly
from scipy import stats

import celltally as ct


@pytest.fixture(scope="module")
def cases(shared, public_reference):
    return load_cases(shared, public_reference)


@pytest.fixture(scope="module")
def scores(cases):
    table = pd.DataFrame({name: cases.scores(name) for name in cases.by_name}).T
    return table.assign(suite=[case["suite"] for case in cases.by_name.values()])


@pytest.fixture(scope="module")
def first(scores):
    return scores[scores["suite"].isin(["blood", "lines", "mixed"])]


def test_it_beats_every_rival_on_each_suite(cases, scores, first):
    rivals = cases.peers[~cases.peers["tool"].str.startswith("prototype")]
    means = rivals.groupby(["suite", "tool"])["error"].agg(["mean", "size"])
    whole = means[means["size"] == means.groupby("suite")["size"].transform("max")]
    ours = scores.groupby("suite")["error"].mean()
    assert (ours < whole["mean"].groupby("suite").min()).all()
    assert first["error"].mean() <= 5
    assert first["r"].mean() >= 0.89
    assert (ours[["tissue", "atlas", "weak"]] <= [5, 8, 15]).all()


def test_intervals_cover_the_truth_and_are_narrow(scores, first):
    assert 0.85 <= first["coverage"].mean() <= 0.95
    assert first["width"].mean() < 14
    for suite in ("tissue", "atlas"):
        assert scores.loc[scores["suite"] == suite, "coverage"].mean() >= 0.8
        assert scores.loc[scores["suite"] == suite, "width"].mean() < 25


def test_no_sample_is_refused(cases):
    for name in cases.by_name:
        assert cases.result(name).rna_fractions.notna().all(axis=None), name


def test_real_bulk_of_the_references_own_types_is_ok(cases):
    for name, case in cases.by_name.items():
        if case["suite"] in ("blood", "lines", "tissue"):
            assert (cases.result(name).samples["status"] == "ok").all(), name


def test_a_very_short_transcript_is_not_unexplained_rna(cases):
    # Corrected for length, MTRNR2L2 and RN7SL2 hold over half of the RNA in these counts.
    result = cases.result("holik_pure-lines5")
    assert "MTRNR2L2" not in set(result.tables["unexplained_genes"]["gene"])
    assert result.samples["unexplained"].mean() < 0.06


def test_cancer_lines_are_the_cancer_cells_of_an_atlas(cases):
    result = cases.run("holik_pure-lines5", reference=cases.reference_of("cells9-xing"))
    assert (result.samples["status"] == "ok").all()
    assert (result.rna_fractions[["Malignant", "Epithelial"]].sum(axis=1) > 0.92).all()


@pytest.mark.parametrize("name", ["hoek-kang", "xin-baron", "guo2-retina1"])
def test_the_wrong_unit_costs_next_to_nothing(cases, name):
    wrong = cases.run(name, unit="tpm" if cases.by_name[name]["unit"] == "reads" else "reads")
    assert (
        cases.error(name, wrong.fractions) < cases.error(name, cases.result(name).fractions) + 0.3
    )


def mixtures_of(cells, n_mixtures=30, n_cells=2000):
    """Sums of cells drawn from all the donors at random proportions, and those proportions."""
    random, codes = np.random.default_rng(0), cells.obs["cell_type"].cat.codes.to_numpy()
    shares = random.dirichlet(np.ones(codes.max() + 1), n_mixtures)
    drawn = random.multinomial(n_cells, (shares / np.bincount(codes))[:, codes])
    truth = pd.DataFrame(drawn.T).groupby(cells.obs["cell_type"].to_numpy(str)).sum().T / n_cells
    bulk = pd.DataFrame(cells.X.T @ drawn.T, cells.var_names)
    return bulk.add_prefix("mix"), truth.add_prefix("mix", axis=0)


@pytest.mark.parametrize("name", ["pbmc3k", "kang"])
def test_mixtures_of_the_references_own_cells_get_tight_answers(cases, first, name):
    bulk, truth = mixtures_of(cases.cells(name))
    joint = ct.deconvolve(bulk, cases.reference(name), unit="umi")
    assert 100 * (joint.fractions - truth).pow(2).stack().mean() ** 0.5 < 1
    intervals = joint.intervals.set_index(["sample", "cell_type"])
    known = truth.stack()[intervals.index]
    assert known.between(intervals["lower"], intervals["upper"]).mean() >= 0.85
    assert 100 * (intervals["upper"] - intervals["lower"]).mean() < first["width"].mean() * 0.6


@pytest.fixture(scope="module")
def beta(cases):
    islets = cases.table("bulk/fadista/counts.tsv.gz")
    return quietly(islets, cases.reference("baron"), unit="reads").fractions["beta"]


def test_beta_cells_fall_with_hba1c(cases, beta):
    trend = stats.pearsonr(beta, cases.table("bulk/fadista/phenotype.tsv")["hba1c"][beta.index])
    assert trend.statistic < 0
    assert trend.pvalue < 0.001


def test_beta_cells_are_common_in_islets(beta):
    assert beta.mean() > 0.3


def test_a_few_known_samples_correct_the_others(cases):
    name = "hoek-pbmc3k"
    groups = cases.by_name[name]["groups"]
    sums = {f"all {group}": sides["reference"] for group, sides in groups.items()}
    truth = cases.grouped(name, cases.truth(name), "truth")
    taught = cases.run(name, sums=sums, known_fractions=truth.add_prefix("all ").iloc[::4])
    before, after = (
        (cases.grouped(name, result.fractions) - truth).drop(truth.index[::4]).abs().stack().mean()
        for result in (cases.result(name), taught)
    )
    assert after < before / 2


def test_a_full_length_reference_of_few_genes(cases):
    result = cases.run("xin-baron", reference=cases.reference("segerstolpe"))
    assert (result.samples["status"] == "ok").all()
    assert cases.error("xin-baron", result.fractions) < 6
