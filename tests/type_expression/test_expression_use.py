"""Inputs as users bring them, what is refused, and what is saved."""

import json

import anndata
import numpy as np
import pandas as pd
import pytest
from expression_cases import cohort, planted, reference, study

import celltally as ct
from celltally.cli import main


@pytest.fixture(scope="module")
def made():
    return cohort(20, planted())


@pytest.fixture(scope="module")
def found(made):
    return made.run()


def assert_same_tests(one, other):
    """The engine's logarithms are in single precision, so equal means equal as reported.

    A bound whose tail holds barely enough of the posterior moves far for a small change in it.
    """
    one, other = (
        x.differential.set_index(["gene", "cell_type"]).sort_index() for x in (one, other)
    )
    gaps = (one.select_dtypes(float) - other.select_dtypes(float)).abs()
    pd.testing.assert_frame_equal(one.isna(), other.isna())
    assert gaps.drop(columns=["lower", "upper"]).max(axis=None) < 0.005
    assert (gaps[["lower", "upper"]].quantile(0.99) < 0.005).all()


def test_threads_change_nothing(made, found):
    assert_same_tests(made.run(threads=3), found)


def test_scale_order_and_repeated_rows_change_nothing(made, found):
    halves = made.bulk[:50] / 2
    bulk = pd.concat([halves, made.bulk[50:], halves]).sample(frac=1, random_state=0) / 37
    again = made.run(bulk=bulk.iloc[:, ::-1], result=found.result)
    assert_same_tests(again, found)


def test_missing_values_and_samples_are_left_out(made, found):
    bulk = made.bulk.astype(float).mask(np.random.default_rng(0).random(made.bulk.shape) < 0.01)
    again = made.run(bulk=bulk, sheet=made.sheet[1:], result=found.result)
    assert list(again.values["T cell"].index) == list(made.sheet.index[1:])
    assert again.values["T cell"].notna().all(axis=None)
    assert any("1 of 20 samples" in line for line in again.run["decisions"])
    changes = [x.differential.set_index(["gene", "cell_type"]) for x in (found, again)]
    assert changes[0]["log2_fold_change"].corr(changes[1]["log2_fold_change"]) > 0.95


def test_a_result_brings_its_merged_types(made):
    merged = {"NK/T": ["T cell", "B cell"]}
    result = ct.deconvolve(made.bulk, reference(), unit="umi", merge_types=merged, method="nnls")
    again = made.run(result=result, unit=None)
    assert set(again.differential["cell_type"]) == set(result.rna_fractions)
    assert again.result.rna_fractions.equals(result.rna_fractions)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda m: {"sheet": m.sheet[:8]}, "8 samples are too few .* needs 10"),
        (lambda m: {"bulk": m.bulk.iloc[:, :8], "sheet": None, "trait": None}, "needs 9"),
        (
            lambda m: {"sheet": m.sheet.assign(group=["a"] * 18 + ["b"] * 2)},
            "too few samples of 'b'",
        ),
        (lambda m: {"batch": "dose"}, "'group' is confounded with the batch 'dose'"),
        (lambda m: {"covariates": ["dose"]}, "cannot be told from"),
        (lambda m: {"trait": None}, "give `trait`"),
        (lambda m: {"sheet": None}, "`trait` needs `sheet`"),
        (lambda m: {"trait": "grup"}, "the sheet's columns are"),
        (lambda m: {"bulk": m.bulk.add_prefix("x")}, "of other samples"),
        (lambda m: {"drop_types": ["B cell"], "result": 3}, "`result` must be"),
    ],
)
def test_what_cannot_be_tested_is_refused(made, found, change, message):
    with pytest.raises(ct.InputError, match=message):
        made.run(**{"result": found.result} | change(made))


def test_a_result_of_another_reference_is_refused(made, found):
    fewer = reference().revised(drop_types=["B cell"])
    with pytest.raises(ct.InputError, match="give the reference that it was made with"):
        ct.expression(made.bulk, fewer, result=found.result)


def test_names_come_back_from_the_folder_and_stay_text_in_the_report(made, tmp_path):
    names = {"T cell": "NK/T", "B cell": "NK_T", "Macrophage": "<b>01</b>"}
    renamed = reference().revised(merge_types={new: [old] for old, new in names.items()})
    found = ct.expression(made.bulk, renamed, sheet=made.sheet, trait="group", unit="umi")
    found.save(tmp_path / "out", report=True)
    loaded = ct.Expression.load(tmp_path / "out")
    for name in ("differential", "unassigned", "means"):
        pd.testing.assert_frame_equal(getattr(loaded, name), getattr(found, name))
    assert list(loaded.values) == list(found.values)
    for name, table in found.values.items():
        pd.testing.assert_frame_equal(loaded.values[name], table)
    page = (tmp_path / "out" / "report.html").read_text("utf-8")
    assert "Expression within cell types" in page
    assert "Bayesian false discovery rate" in page
    assert "<b>01" not in page


def test_the_shell_writes_what_python_returns(made, found, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    made.bulk.to_csv("bulk.tsv", sep="\t")
    made.sheet.to_csv("sheet.csv")
    reference().save("reference.h5ad")
    start = "expression bulk.tsv --reference reference.h5ad --unit umi --out out"
    assert main(f"{start} --sheet sheet.csv --trait group".split()) == 0
    assert "Epithelial" in capsys.readouterr().out
    assert_same_tests(ct.Expression.load("out"), found)
    values = anndata.read_h5ad("out/expression.h5ad")
    assert list(values.obs_names) == list(made.bulk.columns)
    assert set(study().expression.index) <= set(values.layers)
    assert values.varm["unknowable"].dtypes.eq(bool).all()
    assert ct.Result.load("out").fractions.shape == (20, 5)

    assert main(f"{start}2 --result out --auto-merge".split()) == 0
    assert "differential.tsv" not in json.loads((tmp_path / "out2/run.json").read_text())["files"]


def test_the_figures_show_the_tables(found):
    table = found.differential.dropna()
    volcano = ct.plotting.volcano(found, cell_types=["Epithelial"])
    own = table[table["cell_type"] == "Epithelial"]
    assert volcano.data["called"].sum() == (own["p_adjusted"] < 0.05).sum() > 0
    top = own.nsmallest(1, "p_adjusted").iloc[0]
    shown = ct.plotting.gene_by_type(found, gene=top["gene"]).data
    assert shown[shown["cell_type"] == "Epithelial"]["estimate"].iloc[1] == top["log2_fold_change"]
    with pytest.raises(ct.InputError, match="is not in the bulk"):
        ct.plotting.gene_by_type(found, gene="CD3E")
    with pytest.raises(ct.InputError, match="`level` names"):
        ct.plotting.volcano(found, level="control")
