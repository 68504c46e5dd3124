import numpy as np
import pandas as pd
import pytest
from scipy import stats

import celltally as ct
from celltally.cli import main

LABELS = {"cell_type": "cell_type", "sample": "donor"}


@pytest.mark.parametrize("against", ["T cell", None])
def test_both_tests_agree_with_scipy(toy, against):
    cells = toy.cells.copy()
    cells.X = cells.X.astype(float).tocsc()
    table = ct.differential_expression(cells, **LABELS, group="Epithelial", against=against)
    table = table.set_index("gene").loc[cells.var_names]
    counts, types = cells.X.toarray(), cells.obs["cell_type"]
    first = types == "Epithelial"
    second = types == against if against else ~first
    normalized = {
        "clts": ct.normalize(cells, **LABELS).toarray(),
        "cp10k": 1e4 * counts / counts.sum(axis=1, keepdims=True),
    }
    for name, values in normalized.items():
        p = stats.mannwhitneyu(values[first], values[second], use_continuity=False).pvalue
        np.testing.assert_allclose(table[f"p_{name}"], p, rtol=1e-6)
        np.testing.assert_allclose(table[f"p_adjusted_{name}"], stats.false_discovery_control(p))
        ratio = values[second].mean(axis=0) / values[first].mean(axis=0)
        np.testing.assert_allclose(2 ** -table[f"log2_fold_{name}"], ratio)


@pytest.mark.parametrize("model", ["proportional", "affine"])
def test_a_layer_of_clts_values_beside_logs_changes_nothing(toy, model):
    cells, options = toy.cells.copy(), {**LABELS, "group": "Epithelial", "against": "T cell"}
    expected = ct.differential_expression(cells, **options)
    cells.layers["clts"] = ct.normalize(cells, **LABELS, model=model).toarray()
    counts = cells.X.toarray()
    cells.X = np.log1p(1e4 * counts / counts.sum(axis=1, keepdims=True))
    pd.testing.assert_frame_equal(ct.differential_expression(cells, **options), expected)


def test_tables_of_seurat_and_scanpy_are_joined_by_gene():
    seurat = pd.DataFrame(
        {"p_val": 0.001, "avg_log2FC": [2, 0.5, 0.1, -np.inf], "p_val_adj": [0.01, 0.2, 0.9, 0.01]},
        ["NA", "flips", "noise", "only here"],
    )
    scanpy = pd.DataFrame(
        {"names": ["noise", "flips", "NA"], "logfoldchanges": [-0.1, -2, 1], "pvals": 0.001}
    ).assign(pvals_adj=[0.9, 0.01, 0.01])
    table = ct.compare_normalizations(seurat, scanpy).set_index("gene").loc[seurat.index]
    assert list(table["call_clts"]) == ["up", "none", "none", "down"]
    assert list(table["call_cp10k"]) == ["none", "down", "none", "none"]
    assert list(table["flipped"]) == [False, True, False, False]
    with pytest.raises(ct.InputError, match="avg_log2FC"):
        ct.compare_normalizations(seurat.drop(columns="avg_log2FC"), scanpy)
    with pytest.raises(ct.InputError, match="'noise' twice"):
        ct.compare_normalizations(seurat, pd.concat([scanpy, scanpy[:1]]))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"group": "T"}, "types are 'B cell'"),
        ({"group": "T cell", "against": ["T cell", "B cell"]}, "in both"),
        ({"group": []}, "0 cells"),
        ({"group": "T cell", "max_p": 5}, "`max_p`"),
    ],
)
def test_bad_options_are_named(toy, options, message):
    with pytest.raises(ct.InputError, match=message):
        ct.differential_expression(toy.cells, **LABELS, **options)


def test_the_command_writes_the_table(toy, tmp_path):
    toy.cells.write_h5ad(tmp_path / "cells.h5ad")
    command = ["differential", str(tmp_path / "cells.h5ad"), "--cell-type", "cell_type"]
    command += ["--sample", "donor", "--group", "B cell", "--against", "T cell", "--out"]
    assert main([*command, str(tmp_path / "genes.tsv")]) == 0
    expected = ct.differential_expression(toy.cells, **LABELS, group="B cell", against="T cell")
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "genes.tsv", sep="\t"), expected)
    assert main([*command, str(tmp_path / "cells.h5ad")]) == 1
