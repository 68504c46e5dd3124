"""The joint method on public cohorts of known composition."""

import numpy as np
import pandas as pd
import pytest
from joint_cases import load_cases
from scipy import stats

import celltally as ct


@pytest.fixture(scope="module")
def cases(shared, public_reference):
    return load_cases(shared, public_reference)


@pytest.fixture(scope="module")
def scores(cases):
    table = pd.DataFrame({name: cases.scores(name) for name in cases.by_name}).T
    return table.assign(suite=[case["suite"] for case in cases.by_name.values()])


def test_it_beats_the_prototype_and_every_rival_on_each_suite(cases, scores):
    best = cases.peers.groupby(["suite", "tool"])["error"].mean().groupby("suite").min()
    assert (scores.groupby("suite")["error"].mean() < best).all()
    assert scores["error"].mean() < 5.6
    assert scores["r"].mean() > 0.88


def test_intervals_cover_the_truth_and_are_narrow(scores):
    assert 0.85 <= scores["coverage"].mean() <= 0.95
    assert scores["coverage"].min() >= 0.7
    assert scores["width"].mean() < 14


def test_no_sample_is_refused_or_doubted(cases):
    for name in cases.by_name:
        result = cases.result(name)
        assert (result.samples["status"] == "ok").all(), name
        assert not any("distrust" in text for text in result.run["warnings"]), name


def mixtures_of(cells, n_mixtures=30, n_cells=2000):
    """Sums of cells drawn from all the donors at random proportions, and those proportions."""
    random, codes = np.random.default_rng(0), cells.obs["cell_type"].cat.codes.to_numpy()
    shares = random.dirichlet(np.ones(codes.max() + 1), n_mixtures)
    drawn = random.multinomial(n_cells, (shares / np.bincount(codes))[:, codes])
    truth = pd.DataFrame(drawn.T).groupby(cells.obs["cell_type"].to_numpy(str)).sum().T / n_cells
    bulk = pd.DataFrame(cells.X.T @ drawn.T, cells.var_names)
    return bulk.add_prefix("mix"), truth.add_prefix("mix", axis=0)


@pytest.mark.parametrize("name", ["pbmc3k", "kang"])
def test_mixtures_of_the_references_own_cells_get_tight_answers(cases, scores, name):
    bulk, truth = mixtures_of(cases.cells(name))
    joint, redeconv = (
        ct.deconvolve(bulk, cases.reference(name), unit="umi", method=method)
        for method in ("joint", "redeconv")
    )
    errors = [(result.fractions - truth).pow(2).stack().mean() for result in (joint, redeconv)]
    assert errors[0] < 1.2**2 * errors[1]
    intervals = joint.intervals.set_index(["sample", "cell_type"])
    known = truth.stack()[intervals.index]
    assert known.between(intervals["lower"], intervals["upper"]).mean() >= 0.85
    assert 100 * (intervals["upper"] - intervals["lower"]).mean() < scores["width"].mean() / 2


def test_beta_cells_are_common_in_islets_and_fall_with_hba1c(cases):
    islets = cases.table("bulk/fadista/counts.tsv.gz")
    beta = ct.deconvolve(islets, cases.reference("baron"), unit="reads").fractions["beta"]
    trend = stats.pearsonr(beta, cases.table("bulk/fadista/phenotype.tsv")["hba1c"][beta.index])
    assert beta.mean() > 0.3
    assert trend.statistic < 0
    assert trend.pvalue < 0.001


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
