"""The adjustment of cell sizes, on simulated cells with real genes and on public references."""

import numpy as np
import pandas as pd
import pytest
from anndata import AnnData
from joint_cases import load_cases, quietly
from numpy.testing import assert_allclose

import celltally as ct
from celltally.genes.catalog import load_catalog
from celltally.report.methods import describe_methods

SIZES = pd.Series({"small": 1.0, "medium": 1.5, "large": 3.0})
COUNTS = pd.Series({"small": 5000, "medium": 6500, "large": 7000})  # large cells are captured badly


class Study:
    """Larger types have more of their RNA in metabolic genes, and less in nuclear genes."""

    def __init__(self, species="human", n_genes=6000):
        random, catalog = np.random.default_rng(0), load_catalog(species)
        genes = pd.DataFrame(
            {name: catalog.column(name) for name in ("symbol", "metabolic", "nuclear", "mrna")}
        )
        genes = genes[genes["mrna"]].drop_duplicates("symbol").sample(n_genes, random_state=0)
        scaling = 0.3 * (genes["metabolic"].astype(int) - genes["nuclear"]).to_numpy()
        profiles = random.lognormal(0, 1, n_genes) * SIZES.to_numpy()[:, None] ** scaling
        for row in range(3):
            profiles[np.arange(3) != row, 60 * row : 60 * row + 60] *= 0.01
        self.profiles = pd.DataFrame(profiles, SIZES.index, genes["symbol"].to_numpy())
        self.profiles = self.profiles.div(self.profiles.sum(axis=1), axis=0)
        labels = pd.DataFrame({"type": SIZES.index.repeat(150)}).rename(str)
        counts = random.poisson(self.profiles.mul(COUNTS, axis=0).loc[labels["type"]])
        cells = AnnData(counts, labels, pd.DataFrame(index=self.profiles.columns))
        self.reference = ct.Reference.from_cells(cells, cell_type="type", unit="umi")
        self.truth = pd.DataFrame(random.dirichlet([4, 4, 4], 10), columns=SIZES.index).rename(str)
        bias = random.lognormal(0, 0.6, n_genes)
        self.bulk = 1e6 * (self.truth * SIZES @ self.profiles * bias).T
        self.summed_cells = 100 * (self.truth * COUNTS @ self.profiles).T

    def run(self, bulk=None, **options):
        return quietly(self.bulk if bulk is None else bulk, self.reference, unit="umi", **options)

    def error(self, result):
        return 100 * (result.fractions - self.truth).pow(2).stack().mean() ** 0.5


@pytest.fixture(scope="module")
def study():
    return Study()


@pytest.mark.parametrize("species", ["human", "mouse"])
def test_profiles_reveal_sizes_that_the_counts_hide(species):
    study = Study(species)
    assert study.error(study.run()) < study.error(study.run(adjust_sizes=False)) / 2


@pytest.mark.parametrize("cohort", [True, False])
def test_sums_of_the_references_own_cells_keep_the_counted_sizes(study, cohort):
    result = study.run(study.summed_cells, cohort=cohort)
    assert study.error(result) < 1
    assert (result.samples["size_adjustment"] == 0).all()
    assert "adjusted_sizes" not in result.tables


def test_each_protocol_in_a_table_gets_its_own_sizes(study):
    both = study.bulk.join(study.summed_cells.add_prefix("summed "))
    assert study.run(both).samples["size_adjustment"].tolist() == [1] * 10 + [0] * 10


def test_given_sizes_are_used_as_they_are(study):
    result = study.run(cell_sizes=SIZES)
    rna = result.fractions * SIZES
    assert_allclose(rna.div(rna.sum(axis=1), axis=0), result.rna_fractions[rna.columns])
    assert not result.facts("adjusted_sizes")


def test_the_saved_sizes_give_the_same_fractions_again(study, tmp_path):
    result = study.run()
    result.save(tmp_path / "out")
    again = study.run(cell_sizes=tmp_path / "out" / "adjusted_sizes.tsv")
    assert_allclose(again.fractions, result.fractions, atol=1e-6)
    assert_allclose(study.run(adjust_sizes=False).rna_fractions, result.rna_fractions)


def test_a_later_sample_gets_the_sizes_of_its_cohort(study):
    first = study.run()
    later = study.run(study.bulk[["3"]], cohort_from=first)
    assert_allclose(later.fractions, first.fractions.loc[["3"]], atol=1e-8)


def test_a_reference_of_few_genes_keeps_the_counted_sizes():
    assert (Study(n_genes=2000).run().samples["size_adjustment"] == 0).all()


def test_the_methods_paragraph_tells_of_it(study):
    for adjust in (True, False):
        result = study.run(adjust_sizes=adjust)
        assert ("metabolic" in describe_methods(result.run, result)[0]) == adjust


@pytest.mark.parametrize(
    ("name", "monocytes", "t_cells"),
    [
        ("hoek-pbmc3k", "CD14 Monocytes", "CD4 T"),
        ("hoek-newman", "Monocytes", "T cells CD4"),
        ("hoek-kang", "CD14+ Monocytes", "CD4+ T cells"),
        ("hoek-hao", "Monocytes", "T cells CD4 conv"),
    ],
)
def test_monocytes_come_nearer_to_their_size_in_sorted_cells(
    shared, public_reference, name, monocytes, t_cells
):
    """Sorted monocytes hold 2 to 3.5 times the RNA of T cells."""
    table = load_cases(shared, public_reference).result(name).tables["adjusted_sizes"]
    sizes = table.set_index("cell_type")
    ratios = sizes.loc[monocytes] / sizes.loc[t_cells]
    assert ratios["counted"] < ratios["size"] < 3.5
    assert 2 - ratios["size"] < (2 - ratios["counted"]) / 2
