"""What defeats a plain fit, on public data with seeded draws. Errors are in points."""

import numpy as np
import pandas as pd
import pytest
from joint_cases import load_cases, quietly
from scipy.cluster.vq import kmeans2
from scipy.sparse.linalg import svds

import celltally as ct

WEAK_POINT = pytest.mark.xfail(strict=True, reason="a known weak point: see docs/accuracy.md")


@pytest.fixture(scope="module")
def cases(shared, public_reference):
    return load_cases(shared, public_reference)


def reference_of(cells, labels=None):
    if labels is not None:
        cells = cells.copy()
        cells.obs["cell_type"] = labels
    return ct.Reference.from_cells(cells, cell_type="cell_type", sample="sample")


def usual_error(cases, name):
    return cases.error(name, cases.result(name).fractions)


@pytest.mark.parametrize(("n_cells", "lowest"), [(10, 0.6), (20, 0.8), (50, 0.9)])
def test_a_type_with_few_cells_keeps_its_share(cases, n_cells, lowest):
    name, cells, random = "mix_kang-pbmc3k", cases.cells("pbmc3k"), np.random.default_rng(n_cells)
    ratios = []
    for thin in 6 * ("B", "NK", "CD14 Monocytes"):
        kept = np.ones(len(cells), bool)
        kept[random.permutation(np.flatnonzero(cells.obs["cell_type"] == thin))[n_cells:]] = False
        fractions = cases.run(name, reference=reference_of(cells[kept])).fractions
        ratios.append(fractions[thin].mean() / cases.result(name).fractions[thin].mean())
    assert lowest < np.median(ratios) < 1.3


@pytest.mark.parametrize(("reads", "most"), [(20_000, 8), (5_000, 10)])
def test_shallow_bulk(cases, reads, most):
    random, errors = np.random.default_rng(reads), []
    for name in ("hoek-kang", "finotello-hao", "mix_kang_stim-kang"):
        bulk = cases.bulk(name)
        bulk = bulk[bulk.index.isin(cases.reference(name.split("-")[1]).genes)]
        shallow = bulk.apply(lambda values: random.multinomial(reads, values / values.sum()))
        errors.append(cases.error(name, cases.run(name, shallow).fractions))
    assert np.mean(errors) < most


@pytest.mark.parametrize(
    ("name", "reference"),
    [
        ("xin-baron", "kang"),
        ("mix_baron1-baron234", "kang"),
        ("mix_baron1-baron234", "pbmc3k"),
        ("finotello-kang", "baron"),
        ("hoek-kang", "lines5"),
        ("holik_polya-lines5", "kang"),
        ("holik_polya-lines5", "baron"),
        ("zhang2016-habib", "baron"),
        ("guo2-retina1", "baron"),
    ],
)
def test_the_wrong_tissue_is_refused(cases, name, reference):
    result = cases.run(name, reference=cases.reference(reference))
    assert (result.samples["status"] == "does not fit the reference").all()
    assert result.fractions.isna().all(axis=None)


@pytest.mark.parametrize("name", ["hoek-newman", pytest.param("finotello-kang", marks=WEAK_POINT)])
def test_foreign_rna_costs_little_and_is_reported(cases, name):
    blood = cases.bulk(name)
    lines = cases.bulk("holik_polya-lines5").reindex(blood.index, fill_value=0)
    foreign = (lines / lines.sum()).to_numpy()[:, : blood.shape[1]]
    errors, unexplained = [], []
    for share in (0, 0.2, 0.5, 0.8):
        result = cases.run(name, (1 - share) * blood / blood.sum() + share * foreign, force=True)
        status = "ok" if share < 0.5 else "largely unexplained"
        assert share == 0.5 or (result.samples["status"] == status).all()
        errors.append(cases.error(name, result.fractions))
        unexplained.append(result.samples["unexplained"])
    assert max(errors[:3]) < errors[0] + 3
    assert errors[3] < 25
    assert (np.diff(np.mean(unexplained, axis=1)) > 0).all()


def test_the_unexplained_share_follows_a_type_that_the_reference_lacks(cases):
    name, correlations = "mix_baron1-baron234", {}
    for missing, truth in cases.truth(name).items():
        result = cases.run(name, drop_types=[missing])
        correlations[missing] = result.samples["unexplained"].corr(truth)
        if missing == "delta":
            genes = result.tables["unexplained_genes"]
            assert genes.loc[genes["share"].idxmax(), "gene"] == "SST"
    assert np.median(list(correlations.values())) > 0.85


@pytest.mark.parametrize("reference", ["pbmc3k", "kang"])
def test_the_globin_of_whole_blood_is_unexplained_by_mononuclear_cells(cases, reference):
    result = cases.run("newman-newman", reference=cases.reference(reference))
    assert (result.samples["status"] == "largely unexplained").all()


def test_two_cell_lines_mixed(cases):
    name = "holik_polya-lines5"
    assert cases.error(name, cases.result(name).rna_fractions) < 3.5


@pytest.mark.parametrize(
    ("name", "n_clusters"),
    [
        ("mix_baron1-baron234", 3),
        ("hoek-pbmc3k", 4),
        ("mix_kang-pbmc3k", 6),
    ],
)
def test_types_split_into_clusters_still_add_up(cases, name, n_clusters):
    cells = cases.cells(name.split("-")[1])
    logs = cells.X.multiply(1e4 / cells.X.sum(axis=1)).tocsr().log1p()
    left, singular, _ = svds(logs, k=12, random_state=0)
    labels = cells.obs["cell_type"].astype(str)
    for members in labels.groupby(labels).indices.values():
        clusters = kmeans2((left * singular)[members], n_clusters, minit="++", seed=0)[1]
        labels.iloc[members] += "#" + clusters.astype(str).astype(object)
    fractions = cases.run(name, reference=reference_of(cells, labels)).fractions
    summed = fractions.T.groupby(lambda cluster: cluster.split("#")[0]).sum().T
    assert fractions.shape[1] == n_clusters * summed.shape[1]
    assert cases.error(name, summed) < usual_error(cases, name) + 3


@WEAK_POINT
def test_a_cultured_reference_splits_the_monocytes_no_worse_than_it_did(cases):
    mean = cases.result("finotello-kang").fractions.mean()
    assert mean["CD14+ Monocytes"] / mean["CD16+ Monocytes"] > 1 / 21


def test_interferon_in_half_the_cohort_makes_little_false_difference(cases):
    name, halves = "mix_kang_stim-kang", {"control": "mix_kang-pbmc3k", "ifn": "mix_kang_stim-kang"}
    bulk = pd.concat([cases.bulk(case).add_prefix(half) for half, case in halves.items()], axis=1)
    truth = pd.concat([cases.truth(case) for case in halves.values()]).set_axis(bulk.columns)
    treated = pd.Series(bulk.columns.str.startswith("ifn"), bulk.columns)
    fractions = cases.run(name, bulk.fillna(0)).fractions
    errors = cases.grouped(name, fractions) - cases.grouped(name, truth, "truth")
    assert 100 * (errors[treated].mean() - errors[~treated].mean()).abs().max() < 2.6


def test_one_foreign_sample_leaves_the_others_alone(cases):
    name = "finotello-kang"
    blood = cases.bulk(name)
    stray = cases.bulk("holik_polya-lines5").iloc[:, 0].reindex(blood.index, fill_value=0)
    result = cases.run(name, blood.assign(stray=stray))
    assert result.samples.loc["stray", "status"] == "does not fit the reference"
    moved = result.fractions.drop("stray") - cases.result(name).fractions
    assert 100 * moved.abs().max(axis=None) < 0.2


def test_a_few_random_genes_are_refused_or_doubted(cases):
    name, random, refused = "hoek-pbmc3k", np.random.default_rng(0), []
    usual = cases.result(name).intervals.eval("upper - lower").mean()
    for n_genes in (200, 200, 400, 400, 800, 800, 1200):
        try:
            result = cases.run(name, cases.bulk(name).sample(n_genes, random_state=random))
        except ct.InputError as error:
            assert "too few informative genes for '" in str(error)
            refused.append(n_genes)
        else:
            assert any("informative genes, so" in text for text in result.run["warnings"])
            assert cases.error(name, result.fractions) < 25
            assert result.intervals.eval("upper - lower").mean() > 1.3 * usual
    assert refused[:2] == [200, 200]


def test_profiles_that_are_not_counts(cases):
    name, cells = "mix_baron1-baron234", cases.cells("baron234")
    counts = pd.DataFrame(cells.X.toarray(), columns=cells.var_names)
    sums = counts.groupby(cells.obs["cell_type"].astype(str).to_numpy()).sum().T
    sizes = cases.reference("baron234").summary()["size"]
    results = [
        quietly(cases.bulk(name), ct.Reference.from_profiles(table, cell_sizes=sizes), unit="umi")
        for table in (sums / sums.sum(), 1e6 * sums / sums.sum())
    ]
    np.testing.assert_allclose(results[0].fractions, results[1].fractions, atol=1e-7)
    assert cases.error(name, results[0].fractions) < usual_error(cases, name) + 2
