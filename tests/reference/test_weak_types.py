"""The merge proposed for types that are too small or cannot be told apart."""

import anndata
import numpy as np
import pytest
from cell_fixtures import LABELS
from numpy.testing import assert_allclose

import celltally as ct
from celltally.cli import main


@pytest.fixture(scope="module")
def split(toy):
    """T cells dealt into three clusters, and four fibroblasts under a name of their own."""
    cells = toy.cells.copy()
    labels = cells.obs["cell_type"].to_numpy(object)
    t_cells = np.flatnonzero(labels == "T cell")
    labels[t_cells] = np.resize(["T1", "T1", "T1", "T2", "T2", "T3"], len(t_cells))
    labels[np.flatnonzero(labels == "Fibroblast")[:4]] = "Rare"
    cells.obs["cell_type"] = labels
    return cells


def test_the_proposal_restores_the_true_types(split, toy_reference):
    assert ct.Reference.from_cells(split, **LABELS).proposed_merges() == {
        "Fibroblast + Rare": ["Fibroblast", "Rare"],
        "T1 + T2 + T3": ["T1", "T2", "T3"],
    }
    assert toy_reference.proposed_merges() == {}


def test_the_warnings_offer_it_and_one_option_accepts_it(toy, split, toy_reference):
    options = {"unit": "tpm", "method": "nnls"}
    with pytest.warns(ct.CelltallyWarning) as caught:
        ct.deconvolve(toy.bulk, split, **LABELS, **options)
    thin, twins = (str(warning.message) for warning in caught)
    assert "`auto_merge` pools them as 'Fibroblast + Rare'" in thin
    assert "`auto_merge` pools them as 'T1 + T2 + T3'" in twins
    merged = ct.deconvolve(toy.bulk, split, **LABELS, **options, auto_merge=True)
    assert_allclose(merged.fractions, ct.deconvolve(toy.bulk, toy_reference, **options).fractions)


def test_from_the_shell(split, tmp_path):
    split.write_h5ad(tmp_path / "cells.h5ad")
    command = ["reference", str(tmp_path / "cells.h5ad"), "--out", str(tmp_path / "saved.h5ad")]
    assert main([*command, "--cell-type", "cell_type", "--auto-merge", "--drop-types", "Rare"]) == 0
    types = ct.Reference.load(tmp_path / "saved.h5ad").cell_types
    assert list(types) == ["B cell", "Epithelial", "Fibroblast", "Macrophage", "T1 + T2 + T3"]


def test_a_small_random_part_of_a_real_type_goes_back_to_it(shared):
    cells = anndata.read_h5ad(shared / "data/cells/pbmc3k.h5ad")
    labels = cells.obs["cell_type"].to_numpy(object)
    in_part = np.random.default_rng(0).random(len(labels)) < 0.1
    cells.obs["cluster"] = np.where(in_part, labels + " part", labels)
    merges = ct.Reference.from_cells(cells, cell_type="cluster").proposed_merges()
    assert sorted(merges.values()) == [[name, f"{name} part"] for name in sorted(set(labels))]


def test_real_types_that_are_close_stay_apart(public_reference):
    assert public_reference("kang").proposed_merges() == {}
