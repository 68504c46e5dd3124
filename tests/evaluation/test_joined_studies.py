import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import celltally as ct
from celltally.data import matrices
from celltally.reference.counting.pool import Pool
from celltally.reference.sources import open_single_cells

LABELS = {"cell_type": "cell_type", "sample": "donor"}


@pytest.fixture
def studies(toy):
    """Each lacks genes of the other; one has two shards, one a repeated gene; donors clash."""
    second = toy.cells[400:, [*range(499, 59, -1), 70]].copy()
    return [toy.cells[:200, :450].copy(), second, toy.cells[200:400, 449::-1].copy()]


@pytest.mark.filterwarnings("ignore:Variable names are not unique")
@pytest.mark.parametrize("layout", [sparse.csr_matrix, sparse.csc_matrix, lambda x: x.toarray()])
def test_analyses_join_studies_as_a_reference_does(studies, layout, monkeypatch):
    monkeypatch.setattr(matrices, "BLOCK_VALUES", 20_000)
    for study in studies:
        study.X = layout(study.X)
    expected = ct.Reference.from_cells(studies, **LABELS).moments
    for all_genes, genes in ((True, slice(None)), (False, expected.common_genes)):
        found = Pool.count(
            open_single_cells(studies, all_genes=all_genes, **LABELS, cell_labels=None, layer=None)
        ).moments
        keys = [m.groups.set_index(["sample", "cell_type"]).index for m in (found, expected)]
        assert set(keys[0]) == set(keys[1])
        rows = keys[0].get_indexer(keys[1])
        assert list(found.genes.index) == list(expected.genes.index[genes])
        assert_allclose(found.sums[rows], expected.sums[:, genes])
        assert_allclose(found.squares[rows], expected.squares[:, genes])
        if all_genes:
            assert_array_equal(found.measured[rows], expected.measured)


def test_a_gene_that_a_study_lacks_is_not_taken_for_zero(toy):
    first = toy.cells.obs["donor"].isin(toy.cells.obs["donor"].unique()[:2]).to_numpy()
    studies = [toy.cells[first, :400].copy(), toy.cells[~first, 100:].copy()]
    options = {**LABELS, "methods": ["redeconv"], "n_mixtures": 12}
    split, whole = (ct.validate(c, **options).overall["rmse"][0] for c in (studies, toy.cells))
    assert np.isfinite(split) and split < 2 * whole
