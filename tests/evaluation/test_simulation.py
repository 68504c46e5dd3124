import anndata
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import celltally as ct
from celltally._utils.decisions import recording
from celltally.cli import main
from celltally.data import matrices

LABELS = {"cell_type": "cell_type", "sample": "donor"}


@pytest.fixture
def barcoded():
    """Each cell has a gene of its own, so a mixture shows which cells went into it."""
    types = ["01"] * 6 + ["NK/T"] * 6 + ["01"] * 5 + ["NK/T"] * 4 + ["rare"] * 3
    names = [f"c{i}" for i in range(len(types))]
    obs = pd.DataFrame({"cell_type": types, "donor": ["a"] * 12 + ["b"] * 12}, names)
    counts = np.diag(np.where(obs["cell_type"] == "01", 10, 50))
    return anndata.AnnData(sparse.csr_matrix(counts), obs, pd.DataFrame(index=names))


def test_the_truth_is_what_went_into_the_bulk(barcoded):
    made = ct.simulate_bulk(barcoded, **LABELS, n_mixtures=9, n_cells=40)
    copies = made.bulk.div(barcoded.X.diagonal(), axis=0)
    types, donors = barcoded.obs["cell_type"], barcoded.obs["donor"]
    np.testing.assert_allclose(copies.groupby(types).sum().T / 40, made.truth)
    np.testing.assert_allclose((made.bulk / made.bulk.sum()).groupby(types).sum().T, made.rna_truth)
    assert list(copies.groupby(donors).sum().max()) == [40] * 9
    assert list(copies.groupby(donors).sum().idxmax()) == list(made.samples["donor"])
    assert made.truth["01"].std() > 0.1


def test_set_shares_come_from_donors_that_have_the_types(barcoded):
    made = ct.simulate_bulk(barcoded, **LABELS, fractions={"01": 75, "rare": 25}, n_mixtures=4)
    assert made.truth.to_numpy().tolist() == [[0.75, 0, 0.25]] * 4
    assert set(made.samples["donor"]) == {"b"}
    table = pd.DataFrame({"NK/T": [1, 1], "01": [3, 0]}, ["NA", "x"])
    made = ct.simulate_bulk(barcoded, **LABELS, fractions=table)
    assert made.truth["NK/T"].to_dict() == {"NA": 0.25, "x": 1}
    unnamed = ct.simulate_bulk(barcoded, **LABELS, fractions=table.reset_index(drop=True))
    assert unnamed.truth["NK/T"].to_dict() == {"mix1": 0.25, "mix2": 1}
    equal = ct.simulate_bulk(barcoded, **LABELS, fractions="equal", n_mixtures=2, n_cells=30)
    np.testing.assert_allclose(equal.truth, [[1 / 2, 1 / 2, 0], [1 / 3] * 3])


def test_observed_sums_all_of_a_donors_usable_cells(barcoded):
    barcoded.X.data[0] = 0
    barcoded.obs.loc["c6", "cell_type"] = None
    barcoded.var_names = ["twice", "x", "twice", "twice", *barcoded.var_names[4:]]
    made = ct.simulate_bulk(barcoded, **LABELS, fractions="observed")
    assert made.samples["cells"].to_dict() == {"a": 10, "b": 12}
    assert made.bulk.sum().to_dict() == {"a": 300, "b": 400}
    assert made.bulk.loc["twice", "a"] == 20
    np.testing.assert_allclose(made.truth, [[0.5, 0.5, 0], [5 / 12, 4 / 12, 3 / 12]])


def test_units_follow_gene_length(barcoded):
    lengths = pd.Series(np.arange(1, 24) * 300.0, barcoded.var_names[:23], name="length")

    def bulk(own, unit):
        options = {"fractions": "observed", "gene_lengths": lengths, "reference_unit": own}
        return ct.simulate_bulk(barcoded, **LABELS, **options, unit=unit).bulk["b"]

    raw = bulk("umi", None)
    np.testing.assert_allclose(bulk("umi", "tpm"), 1e6 * raw / raw.sum())
    np.testing.assert_allclose(bulk("umi", "reads"), raw[:23] * lengths / 100)
    np.testing.assert_allclose(bulk("reads", "reads"), raw)
    molecules = raw[:23] / lengths
    np.testing.assert_allclose(bulk("reads", "tpm"), 1e6 * molecules / molecules.sum())


@pytest.mark.parametrize("layout", [sparse.csr_matrix, sparse.csc_matrix, lambda x: x.toarray()])
def test_layout_blocks_and_shards_change_nothing(toy, layout, monkeypatch):
    expected = ct.simulate_bulk(toy.cells, **LABELS, n_mixtures=5)
    monkeypatch.setattr(matrices, "BLOCK_VALUES", 2000)
    shards = [toy.cells[:300].copy(), toy.cells[300:, ::-1].copy()]
    for shard in shards:
        shard.X = layout(shard.X)
    made = ct.simulate_bulk(shards, **LABELS, n_mixtures=5)
    pd.testing.assert_frame_equal(made.bulk, expected.bulk)
    assert not made.bulk.equals(ct.simulate_bulk(shards, **LABELS, n_mixtures=5, seed=1).bulk)


def test_studies_keep_their_samples_apart_and_mix_on_shared_genes(toy):
    with recording() as record:
        studies = [toy.cells[:400].copy(), toy.cells[400:, 100:].copy()]
        made = ct.simulate_bulk(studies, **LABELS, fractions="observed")
    assert made.bulk.shape == (400, 8)
    assert made.bulk.to_numpy().sum() == toy.cells.X[:, 100:].sum()
    assert any("400 genes" in line for line in record.decisions)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"fractions": {"T": 1}}, "names 'T', but the types are '01', 'NK/T', 'rare'"),
        ({"fractions": {"01": -1, "rare": 2}}, "not negative"),
        ({"fractions": {"01": 0}}, "no cells"),
        ({"fractions": {"rare": 1}, "donors": "a"}, "no donor has all of 'rare'"),
        ({"fractions": "randm"}, "random, equal, observed"),
        ({"donors": ["z"]}, "the samples are 'a', 'b'"),
        ({"n_cells": 0.5}, "whole number"),
        ({"n_mixtures": 10**12}, "GB of memory"),
        ({"unit": "reads", "reference_unit": "umi"}, "gene_lengths"),
    ],
)
def test_bad_options_are_named(barcoded, options, message):
    with pytest.raises(ct.InputError, match=message):
        ct.simulate_bulk(barcoded, **LABELS, **options)


def test_the_command_writes_what_python_returns(barcoded, tmp_path):
    barcoded.write_h5ad(tmp_path / "cells.h5ad")
    labels = ["--cell-type", "cell_type", "--sample", "donor"]
    out = tmp_path / "out"
    assert main(["simulate", str(tmp_path / "cells.h5ad"), *labels, "--out", str(out)]) == 0
    saved, made = ct.Simulation.load(out), ct.simulate_bulk(barcoded, **LABELS)
    for name in ("bulk", "truth", "rna_truth", "samples"):
        pd.testing.assert_frame_equal(getattr(saved, name), getattr(made, name), check_names=False)
