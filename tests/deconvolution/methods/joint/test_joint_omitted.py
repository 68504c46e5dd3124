"""Tables that leave out genes: because no sample expresses them, or because none was measured."""

import numpy as np
import pandas as pd
import pytest
from joint_cases import quietly
from numpy.testing import assert_allclose

import celltally as ct
from celltally.genes.catalog import load_catalog

N_GENES, TYPES = 1500, ["a", "b", "absent"]
OWN, WEAK = slice(200, 240), slice(240, 300)  # of the last type's markers


def symbols(has_mrna):
    catalog = load_catalog("human")
    genes = pd.DataFrame({name: catalog.column(name) for name in ("symbol", "mrna")})
    genes = genes.dropna().drop_duplicates("symbol", keep=False)
    return genes["symbol"][genes["mrna"] == has_mrna].sample(N_GENES, random_state=0).to_numpy()


def study(last_share, own_have_mrna=True):
    """The last type has clean markers, and weak ones that the bulk's protocol captures well."""
    random, genes = np.random.default_rng(0), symbols(True)
    genes[OWN] = symbols(own_have_mrna)[OWN]
    profiles = np.tile(random.lognormal(0, 0.3, N_GENES), (3, 1))
    profiles[1:, :100] *= 1e-4
    profiles[::2, 100:200] *= 1e-4
    profiles[:2, OWN] = 0
    profiles[:2, WEAK] *= 0.25
    profiles = pd.DataFrame(1e6 * profiles / profiles.sum(axis=1, keepdims=True), TYPES, genes)
    shares = np.c_[(1 - last_share) * random.dirichlet([5, 5], 4), np.full(4, last_share)]
    bulk = pd.DataFrame(shares @ profiles.to_numpy(), columns=genes).rename(str).T
    bulk.iloc[WEAK] *= 1 if last_share else 2
    return bulk, ct.Reference.from_profiles(profiles.T, unit="umi")


def last_share(bulk, reference, **options):
    return quietly(bulk, reference, unit="umi", **options).rna_fractions["absent"]


def test_an_absent_type_stays_absent_when_its_zeros_are_left_out():
    bulk, reference = study(0)
    filtered = bulk.drop(bulk.index[OWN])
    assert last_share(bulk, reference).max() < 0.02
    result = quietly(filtered, reference, unit="umi")
    assert result.rna_fractions["absent"].max() < 0.02
    assert any("best markers of 'absent'" in text for text in result.run["warnings"])
    assert last_share(filtered, reference, genes=filtered.index).min() > 0.1


def test_markers_that_were_lost_are_no_evidence_once_the_user_says_so():
    bulk, reference = study(0.3)
    kept = bulk.drop(bulk.index[OWN])
    assert_allclose(last_share(kept, reference, genes=kept.index), 0.3, atol=0.01)


def test_markers_without_an_ortholog_are_no_evidence():
    bulk, reference = study(0.3)
    human, mouse = load_catalog("human"), load_catalog("mouse")
    orthologs = mouse.column("symbol").take(human.column("mouse")).to_pylist()
    names = pd.Series(orthologs, human.column("symbol").to_pylist()).dropna()
    in_mouse = bulk.drop(bulk.index[OWN]).rename(names.to_dict())
    assert_allclose(last_share(in_mouse[in_mouse.index.isin(names)], reference), 0.3, atol=0.02)


def test_genes_that_an_annotation_may_lack_are_no_evidence():
    bulk, reference = study(0.3, own_have_mrna=False)
    assert_allclose(last_share(bulk.drop(bulk.index[OWN]), reference), 0.3, atol=0.01)


@pytest.mark.parametrize("kept", [0.3, 0.6, 0.9])
def test_genes_left_out_at_random_are_no_evidence(kept):
    bulk, reference = study(0.3)
    assert_allclose(last_share(bulk.sample(frac=kept, random_state=0), reference), 0.3, atol=0.02)
