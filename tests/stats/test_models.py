"""Formulas, repeated measures, sums, log ratios and obs, against independent answers."""

import warnings

import anndata
import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy import stats

import celltally as ct
from celltally.cli import main
from celltally.stats.formula import parse_formula

_random = np.random.default_rng(1)
SHEET = pd.DataFrame(
    {
        "donor": np.repeat(range(90, 110), 2),
        "arm": np.repeat(["control", "drug"], 20),
        "time": ["after", "before"] * 20,
        "age": np.repeat(_random.integers(20, 80, 20), 2),
        "dose": _random.uniform(1, 5, 40),
        "batch": _random.permutation(np.resize([1, 2, 9], 40)),
    },
    pd.Index([f"s{n}" for n in range(40)], name="sample"),
)
AMOUNTS = pd.DataFrame(
    np.exp(np.repeat(_random.normal(0, 0.3, (20, 5)), 2, 0) + _random.normal(0, 0.15, (40, 5))),
    SHEET.index,
    list("abcde"),
) * [8, 6, 2, 1, 1]


def closed(amounts):
    return amounts.div(amounts.sum(axis=1), axis=0)


SHARES = closed(AMOUNTS)
BOTH = SHEET.join(SHARES)


def test_a_formula_is_the_same_model_as_the_options():
    sheet = SHEET.rename(columns={"age": "age (years)"})
    options = {"covariates": ["age (years)", "batch"], "categorical": "batch"}
    expected = ct.associate(SHARES, sheet, trait="arm", **options)
    for formula in (
        "~arm + `age (years)` + factor(batch)",
        "fraction ~ 1 + (arm + 'age (years)') + C(batch)",
    ):
        assert_frame_equal(ct.associate(SHARES, sheet, formula=formula).table, expected.table)
    last = ct.associate(SHARES, sheet, formula='b ~ C(batch) + "age (years)" + arm', trait="arm")
    assert_allclose(last.table["p_value"], expected.table["p_value"][1])


def test_functions_and_interactions_give_statsmodels_numbers(tmp_path):
    found = ct.associate(SHARES, SHEET, formula="a ~ arm * log2(dose) + age + I(age^2)")
    centred = BOTH.assign(x=np.log2(BOTH["dose"]) - np.log2(BOTH["dose"]).mean())
    fit = smf.ols("a ~ arm * x + age + I(age**2)", centred).fit()
    rows = ["arm[T.drug]", "arm[T.drug]:x"]
    assert list(found.table["trait"]) == ["arm", "arm:log2(dose)"]
    assert_allclose(found.table[["effect", "p_value"]].T, [fit.params[rows], fit.pvalues[rows]])
    found.save(tmp_path)
    assert_frame_equal(ct.Association.load(tmp_path).data, found.data)


def test_the_fitted_line_has_statsmodels_band():
    data = ct.associate(SHARES, SHEET, formula="a ~ dose + age").data
    band = smf.ols("a ~ dose + age", BOTH).fit().get_prediction(BOTH.assign(age=BOTH["age"].mean()))
    assert_allclose(data["fitted"], band.predicted_mean)
    assert_allclose(data[["lower", "upper"]], band.conf_int())


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("~ arm + open('made', 'w')", "calls 'open'"),
        ("~ arm + I(open('made', 'w'))", "cannot read `formula` at '\\('"),
        ("~ arm + log(dose.__class__)", "`formula` names 'dose.__class__'"),
        ("~ arm + {open('made', 'w')}", "at '{'"),
        ("~ arm - 1", "at '-'"),
        ("~ arm +", "to its end"),
        ("~ 1", "names no column"),
        ("~ arm:time", "write arm \\* time"),
        ("~ age + I(age^2)", "no one effect"),
        ("~ log(arm)", "needs numbers"),
        ("~ arm + (time | donor)", "at '\\|'"),
        ("~ donor + (1 | donor)", "is the `subject`"),
        ("arm ~ age", "`formula` names 'arm', but the types are"),
        ("~" + "(" * 500 + "arm", "too many parentheses"),
        ("~" + "*".join(f"x{n}" for n in range(100)), "more than 200 terms"),
    ],
)
def test_a_formula_is_never_run_and_its_faults_are_named(formula, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(ct.InputError, match=message):
        ct.associate(SHARES, SHEET, formula=formula)
    assert not list(tmp_path.iterdir())


@given(st.lists(st.sampled_from([*"ab~+*:()|1^`' ", "log(", "I(", "(1|"]), max_size=12))
def test_any_text_is_a_formula_or_an_input_error(pieces):
    try:
        assert parse_formula("".join(pieces)).variables
    except ct.InputError as fault:
        assert "`formula`" in str(fault)


def test_balanced_repeats_give_the_paired_test_and_the_test_of_means():
    paired = ct.associate(SHARES, SHEET, trait="time", subject="donor").table
    assert_allclose(paired["p_value"], stats.ttest_rel(SHARES[1::2], SHARES[::2]).pvalue, 1e-4)
    means = SHARES.groupby(SHEET["donor"]).mean()
    between = ct.associate(SHARES, SHEET, formula="~ arm + (1 | donor)").table
    assert_allclose(between["p_value"], stats.ttest_ind(means[10:], means[:10]).pvalue, 1e-4)


def test_unbalanced_repeats_give_the_effects_of_statsmodels_mixed_model():
    some = BOTH.drop(index=["s1", "s4", "s9", "s30"])
    found = ct.associate(SHARES, some, formula="a ~ dose + arm", subject="donor").table
    with warnings.catch_warnings(action="ignore"):
        fit = smf.mixedlm("I(100 * a) ~ dose + arm", some, groups="donor").fit(method="nm")
    assert_allclose(100 * found["effect"], fit.params["dose"], 1e-2)
    assert_allclose(100 * found["std_error"], fit.bse["dose"], 2e-2)


def test_replicates_within_a_subject_are_not_taken_for_more_subjects():
    sheet = SHEET.assign(donor=np.repeat(range(10), 4))
    found = ct.associate(SHARES, sheet, trait="time", subject="donor").table
    means = SHARES.groupby([sheet["time"], sheet["donor"]]).mean()
    test = stats.ttest_rel(means.loc["before"], means.loc["after"])
    assert_allclose(found["effect"] / found["std_error"], test.statistic * np.sqrt(9 / 10))


def test_one_subject_in_each_group_is_refused():
    with pytest.raises(ct.InputError, match="40 samples of 2 subjects"):
        ct.associate(SHARES, SHEET.assign(donor=SHEET["arm"]), trait="arm", subject="donor")


def test_a_sum_is_tested_as_its_own_column_would_be():
    found = ct.associate(SHARES, SHEET, trait="dose", sums={"cd": ["c", "d"]})
    expected = ct.associate(SHARES.assign(cd=SHARES["c"] + SHARES["d"]), SHEET, trait="dose")
    assert_frame_equal(found.table, expected.table)
    with pytest.raises(ct.InputError, match="`sums` names 'z'"):
        ct.associate(SHARES, SHEET, trait="dose", sums={"cz": ["c", "z"]})


@pytest.mark.parametrize("changed", ["a", "b", "c"])
def test_the_compositional_test_finds_the_type_that_moved_and_by_how_much(changed):
    amounts = pd.concat([AMOUNTS[:20]] * 2).set_axis(SHEET.index).assign(absent=0.0)
    amounts.loc[np.arange(40) % 4 == 0, "e"] = 0
    amounts.loc[SHEET["arm"] == "drug", changed] *= 4
    found = ct.associate(closed(amounts), SHEET, trait="arm", compositional=True)
    effects = found.table.set_index("cell_type")["effect"]
    assert effects.pop(changed) == pytest.approx(2, abs=0.1)
    assert_allclose(effects, 0, atol=1e-9)
    assert list(found.table["cell_type"][found.table["p_adjusted"] < 0.05]) == [changed]
    assert repr(found).startswith("log2 fold change")
    in_percent = ct.associate(100 * closed(amounts), SHEET, trait="arm", compositional=True)
    assert_frame_equal(in_percent.table, found.table, atol=1e-9)


def test_a_stated_baseline_gives_the_t_test_of_plain_log_ratios():
    found = ct.associate(SHARES, SHEET, trait="arm", relative_to="b", cell_types="a").table
    ratios = np.log2(SHARES["a"] / SHARES["b"])
    assert_allclose(found["p_value"], stats.ttest_ind(ratios[20:], ratios[:20]).pvalue, 1e-2)


@pytest.mark.parametrize("rows", ["samples", "cells"])
def test_an_obs_is_a_sheet(rows, tmp_path):
    obs = SHEET.assign(age=["NA", *SHEET["age"][1:].astype(str)], batch=SHEET["batch"].astype(str))
    if rows == "cells":
        obs = obs.loc[obs.index.repeat(3)].reset_index().rename(index="cell{}".format)
        obs["depth"] = range(len(obs))
    annotated = anndata.AnnData(obs=obs)
    annotated.write_h5ad(tmp_path / "obs.h5ad")
    model = {"trait": "arm", "covariates": ["age", "batch"]}
    expected = ct.associate(SHARES, SHEET[1:], categorical="batch", **model)
    for sheet in (annotated, tmp_path / "obs.h5ad"):
        assert_frame_equal(ct.associate(SHARES, sheet, **model).table, expected.table)
    with pytest.raises(ct.InputError, match="`trait` names 'depth'"):
        ct.associate(SHARES, annotated, trait="depth")


def test_doubtful_samples_are_tested_and_named():
    samples = pd.DataFrame({"status": ["largely unexplained", *["ok"] * 39]}, SHARES.index)
    found = ct.associate(ct.Result(SHARES, SHARES, samples, None, {}), SHEET, trait="arm")
    assert set(found.table["samples"]) == {40}
    assert "1 of 40 samples with the status 'largely unexplained'" in found.run["decisions"][0]


def test_the_command_takes_every_kind_of_test(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    SHARES.to_csv("shares.csv")
    SHEET.to_csv("sheet.csv")
    formula, flags = "~ arm * time + (1 | donor)", "--compositional --sums cd c d --missing -999"
    command = f"associate shares.csv --sheet sheet.csv {flags} --cell-types cd --out out --formula"
    assert main([*command.split(), formula]) == 0
    options = {"compositional": True, "sums": {"cd": ["c", "d"]}, "cell_types": "cd"}
    expected = ct.associate(SHARES, SHEET, formula=formula, **options)
    assert list(expected.table["level"]) == ["drug", "drug:before"]
    assert_frame_equal(ct.Association.load("out").table, expected.table)
