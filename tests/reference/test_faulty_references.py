"""References as people really have them: each gives the clean one's answer, or a refusal."""

import anndata
import numpy as np
import pandas as pd
import pytest
from cell_fixtures import LABELS, assert_moments_of, dense, small_cells
from numpy.testing import assert_allclose
from scipy import sparse

import celltally as ct
from celltally.reference.counting.assembly import summarize

SIZES = [1.2, 5, 3, 2.2, 1]  # of the toy study's types


@pytest.fixture
def cells(toy):
    return toy.cells.copy()


@pytest.fixture(scope="module")
def blood(shared):
    """Some cells of one donor, and a bulk."""
    bulk = pd.read_csv(shared / "data/bulk/hoek/tpm.tsv.gz", sep="\t", index_col=0)
    cells = anndata.read_h5ad(shared / "data/cells/pbmc3k.h5ad")[::2].copy()
    return cells, bulk.iloc[:, :2]


def totals(cells):
    return np.ravel(cells.X.sum(axis=1))


def sizes(source, **options):
    found = ct.Reference.from_cells(source, **{**LABELS, **options}).sizes
    return found / found[-1]


def mean_profiles(cells):
    members = pd.get_dummies(cells.obs["cell_type"]).astype(float)
    sums = pd.DataFrame(cells.X.T @ members.to_numpy(), cells.var_names, list(members.columns))
    return 1e6 * sums / sums.sum()


def test_variable_genes_are_refused_for_a_bulk_only(blood):
    cells, bulk = blood
    mean = np.ravel(cells.X.mean(axis=0)) + 1e-9
    dispersion = pd.Series(np.ravel(cells.X.power(2).mean(axis=0)) / mean - mean)
    ranks = dispersion.groupby(np.log(mean).round()).rank(pct=True)
    cut = cells[:, ranks.nlargest(2000).index].copy()
    reference = ct.Reference.from_cells(cut, cell_type="cell_type")
    with pytest.raises(ct.InputError, match=r"2,000 genes.*highly variable.*counts of all genes"):
        ct.deconvolve(bulk, reference, unit="tpm")
    assert ct.deconvolve(
        bulk, reference, unit="tpm", method="redeconv", verbatim=True
    ).fractions.size


@pytest.mark.parametrize("evidence", ["marked as highly variable", "hold only"])
def test_variable_genes_are_refused_when_the_bulk_was_cut_to_match(toy, cells, tmp_path, evidence):
    if evidence == "hold only":
        cells.obs["total_counts"] = totals(cells)
    else:
        cells.var["highly_variable"] = np.arange(cells.n_vars) < 100
    cells[:, :100].copy().write_h5ad(tmp_path / "cells.h5ad")
    ct.Reference.from_cells(tmp_path / "cells.h5ad", **LABELS).save(tmp_path / "saved.h5ad")
    with pytest.raises(ct.InputError, match=evidence):
        ct.deconvolve(toy.bulk[:100], tmp_path / "saved.h5ad", unit="tpm")


def test_a_few_genes_keep_the_sizes_of_the_stated_totals(cells, toy_reference, tmp_path):
    cells.obs["nCount_RNA"] = totals(cells)
    shards = [cells[::2, :40], cells[1::2, :40]]
    ct.Reference.from_cells(shards, **LABELS).save(tmp_path / "saved.h5ad")
    reference = ct.Reference.load(tmp_path / "saved.h5ad")
    assert_allclose(reference.sizes, toy_reference.sizes)
    merge = {"Lymphocyte": ["B cell", "T cell"]}
    assert_allclose(*(one.revised(merge_types=merge).sizes for one in (reference, toy_reference)))


def test_a_marker_signature_keeps_its_scale_and_is_refused_for_a_bulk(blood):
    cells, bulk = blood
    full = mean_profiles(cells)
    folds = [(full[kind] + 20) / (full.drop(columns=kind).max(axis=1) + 20) for kind in full]
    markers = full.loc[sorted({gene for fold in folds for gene in fold.nlargest(40).index})]
    reference = ct.Reference.from_profiles(markers, unit="umi")
    shares = reference.pooled.mean.T / reference.sizes
    assert_allclose(1e6 * shares, markers[reference.cell_types], rtol=1e-6)
    for rows in (bulk, bulk[bulk.index.isin(markers.index)]):
        with pytest.raises(ct.InputError, match="signature of marker genes"):
            ct.deconvolve(rows, reference, unit="tpm")


@pytest.mark.parametrize(
    ("header", "types"),
    [
        ("B.1,B.2,CD4 T.1,CD4 T.2", "B,B,CD4 T,CD4 T"),
        ("B...2,B...3,NK,L2.3...5", "B,B,NK,L2.3"),
        ("B_1,B_2,NK_1,NK_2", "B,B,NK,NK"),
        ("B 1,NK 1,B 2,NK 2", "B,NK,B,NK"),
        ("B_donor1,B_donor2,NK_donor1,T", "B,B,NK_donor1,T"),
        ("B.1,B.2,B.3,NK", "B,B,B,NK"),
        ("Mono_1,Mono_2,B,NK", None),
        ("CD4,CD8,Th1,Th2", None),
        ("Cluster.1,Cluster.2,Cluster.3,Cluster.4", None),
    ],
)
def test_numbered_replicates(toy, header, types):
    table = toy.expression.T.iloc[:, :4]
    found = ct.Reference.from_profiles(table.set_axis(header.split(","), axis=1), unit="umi")
    expected = pd.Series((types or header).split(",")).value_counts()
    assert found.summary()["cells"].to_dict() == expected.to_dict()


def equalised(cells, depth_of_cell):
    made = cells.copy()
    made.X = (sparse.diags(depth_of_cell / totals(cells)) @ cells.X).rint().astype(np.int32)
    return made


def test_counts_of_one_depth_get_their_sizes_back(cells, toy_reference):
    cells.obs["nCount_RNA"] = totals(cells)
    made = equalised(cells, np.where(cells.obs["donor"] == "donor1", 1500, 3000))
    made.obs["total_counts"] = totals(made)  # taken after the correction
    assert_allclose(ct.Reference.from_cells(made, **LABELS).sizes, toy_reference.sizes, rtol=1e-6)
    found, expected = (dense(ct.normalize(one, **LABELS)).sum(axis=1) for one in (made, cells))
    assert_allclose(found, expected, rtol=1e-5)


def test_counts_of_one_depth_without_their_totals_need_cell_sizes(blood):
    made = equalised(blood[0], np.median(totals(blood[0])))
    with pytest.raises(ct.InputError, match=r"corrected to one depth.*`cell_sizes`"):
        ct.Reference.from_cells(made, cell_type="cell_type")


def test_the_deeper_cells_were_downsampled(cells, toy_reference):
    random, before, counts = np.random.default_rng(0), totals(cells), cells.X.toarray()
    for cell in np.flatnonzero(before > 3000):
        counts[cell] = random.multivariate_hypergeometric(counts[cell], 3000)
    cells.X = counts
    with pytest.raises(ct.InputError, match="corrected to one depth"):
        ct.Reference.from_cells(cells, **LABELS)
    cells.obs["n_counts"] = before
    assert_allclose(ct.Reference.from_cells(cells, **LABELS).sizes, toy_reference.sizes, rtol=1e-6)


def test_simulated_cells_of_one_size_are_not_taken_for_corrected(cells):
    counts = np.random.default_rng(0).poisson(0.2, (200, 6000))
    assert summarize(anndata.AnnData(counts, cells.obs[:200]), **LABELS).kind == "counts"


@pytest.fixture
def two_depths(cells):
    """Most large cells are from a study of a quarter the depth."""
    random = np.random.default_rng(0)
    large = cells.obs["cell_type"].isin(["Epithelial", "Fibroblast"])
    shallow = random.random(cells.n_obs) < np.where(large, 0.75, 0.25)
    cells.X = random.binomial(cells.X.toarray(), np.where(shallow, 0.25, 1)[:, None])
    return cells, np.where(shallow, "second", "first")


@pytest.mark.parametrize("column", ["study", "dataset_id", "batch", "orig.ident", "assay"])
@pytest.mark.parametrize("sample", ["donor", None])
def test_studies_of_two_depths_in_one_object(two_depths, column, sample):
    cells, study = two_depths
    assert sizes(cells, sample=sample)[1] < 3.5
    cells.obs[column] = study
    assert_allclose(sizes(cells, sample=sample), SIZES, rtol=0.15)


def test_many_libraries_are_brought_to_their_donors_depth(two_depths):
    cells, study = two_depths
    cells.obs["library_id"] = [f"{name} {cell % 2}" for cell, name in enumerate(study)]
    assert list(summarize(cells, **LABELS).samples) == list(cells.obs["donor"].cat.categories)
    assert_allclose(sizes(cells), SIZES, rtol=0.15)
    normalized = pd.Series(ct.normalize(cells, **LABELS).sum(axis=1))
    means = normalized.groupby([cells.obs["cell_type"].to_numpy(), study]).mean().unstack()
    assert_allclose(means["first"], means["second"], rtol=0.2)


def test_studies_of_two_depths_in_two_files(two_depths):
    cells, study = two_depths
    assert_allclose(sizes([cells[study == "first"], cells[study == "second"]]), SIZES, rtol=0.15)


def test_normalize_scales_each_study_of_a_donor(two_depths):
    cells, cells.obs["study"] = two_depths
    apart = cells.copy()
    apart.obs["donor"] = cells.obs["study"] + ":" + cells.obs["donor"].astype(str)
    assert_allclose(ct.normalize(cells, **LABELS), ct.normalize(apart, **LABELS))


def test_harmless_batches_and_biological_columns_divide_nothing(cells):
    cells.obs["batch"] = np.arange(cells.n_obs) % 3
    cells.obs["phase"] = np.where(totals(cells) > 2000, "G2M", "G1")
    cells.obs["library"] = cells.obs["cell_type"]  # sorted cells, with no type to compare by
    assert_moments_of(summarize(cells, **LABELS), cells)


def test_small_batches_that_differ_by_chance_divide_nothing(shared, public_reference):
    cells = anndata.read_h5ad(shared / "data/cells/hao.h5ad")
    cells.obs["batch"] = np.random.default_rng(0).integers(5, size=cells.n_obs)
    assert_allclose(
        sizes(cells, sample="sample") * public_reference("hao").sizes[-1],
        public_reference("hao").sizes,
    )


def with_reads(cells, plate):
    random, made = np.random.default_rng(0), cells.copy()
    counts = made.X.toarray()
    per_molecule = random.lognormal(4, 0.7, counts[plate].shape)
    counts[plate] = random.poisson(counts[plate] * per_molecule)
    made.X = sparse.csr_matrix(counts)
    return made


@pytest.mark.parametrize("marked_by", ["assay", "donor", "nothing"])
def test_a_few_smartseq_cells_are_left_out(marked_by):
    cells = ct.toy_study(n_cells=400, n_genes=3000, n_samples=1).cells
    plate = np.random.default_rng(1).random(400) < np.where(
        cells.obs["cell_type"] == "B cell", 0.5, 0.1
    )
    if marked_by == "donor":
        plate = (cells.obs["donor"] == "donor2").to_numpy()
    pooled = with_reads(cells, plate)
    if marked_by == "assay":
        pooled.obs["assay"] = np.where(plate, "Smart-seq2", "10x 3' v2")
    reference = ct.Reference.from_cells(pooled, **LABELS)
    assert reference.unit == "umi"
    assert_moments_of(reference.moments, cells[~plate])


def test_a_few_umi_cells_are_left_out_of_smartseq_cells():
    cells = ct.toy_study(n_cells=400, n_genes=3000, n_samples=1).cells
    plate = np.arange(400) % 4 > 0
    pooled = with_reads(cells, plate)
    reference = ct.Reference.from_cells(pooled, **LABELS)
    assert reference.unit == "reads"
    assert_moments_of(reference.moments, pooled[plate])


def test_protocols_that_cannot_be_parted_are_refused():
    cells = ct.toy_study(n_cells=400, n_genes=3000, n_samples=1).cells
    plate = (cells.obs["cell_type"] == "B cell").to_numpy()
    pooled = with_reads(cells, plate)
    with pytest.raises(ct.InputError, match=r"mixes two protocols.*`where`"):
        summarize(pooled, **LABELS)
    with pytest.raises(ct.InputError, match="study 2 looks like full-length reads"):
        summarize([pooled[~plate], pooled[plate]], **LABELS)


@pytest.mark.parametrize("label", ["unknown", "Unassigned", "unclassified cell", "not_annotated"])
def test_cells_of_unknown_type_are_left_out(label):
    cells = small_cells()
    unknown = np.arange(cells.n_obs) % 10 == 0
    cells.obs["cell_type"] = cells.obs["cell_type"].astype(str).mask(unknown, label)
    cells.obs["donor"] = cells.obs["donor"].cat.rename_categories({"d2": "unknown"})
    reference = ct.Reference.from_cells(cells, **LABELS)
    assert_moments_of(reference.moments, cells[~unknown])
    assert reference.decisions == [f"left out 12 cells of the AnnData labelled {label!r}"]
