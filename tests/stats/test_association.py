import numpy as np
import pandas as pd
import pytest
from scipy import stats

import celltally as ct
from celltally.cli import main

_random = np.random.default_rng(0)
SAMPLES = pd.Index([f"{n:02d}" for n in range(30)], name="sample")
SHEET = pd.DataFrame(
    {
        "dose": _random.uniform(0, 5, 30).round(2),
        "age": _random.integers(20, 80, 30),
        "arm": np.resize(["case", "control", "None"], 30),
        "batch": np.repeat([1, 2, 3, 4, 5], 6),
    },
    SAMPLES,
)
FRACTIONS = pd.DataFrame(
    _random.gamma(20 + np.outer(SHEET["dose"], [6, 0, 0])), SAMPLES, ["a", "b", "c"]
).pipe(lambda table: table.div(table.sum(axis=1), axis=0))


def test_a_number_gives_scipys_regression_and_correction():
    table = ct.associate(FRACTIONS, SHEET, trait="dose").table
    lines = [stats.linregress(SHEET["dose"], FRACTIONS[name]) for name in FRACTIONS]
    slopes, errors = np.array([(line.slope, line.stderr) for line in lines]).T
    np.testing.assert_allclose(table["effect"], slopes)
    np.testing.assert_allclose(table["upper"], slopes + stats.t.ppf(0.975, 28) * errors)
    expected = stats.false_discovery_control([line.pvalue for line in lines])
    np.testing.assert_allclose(table["p_adjusted"], expected)


def test_two_groups_give_the_t_test_and_pairs_the_paired_one():
    sheet = SHEET.assign(when=[0, 1] * 15, person=np.repeat(range(15), 2))
    after, before = FRACTIONS[1::2], FRACTIONS[::2]
    table = ct.associate(FRACTIONS, sheet, trait="when", control=0).table
    assert set(zip(table["level"], table["control"], strict=True)) == {("1", "0")}
    np.testing.assert_allclose(table["effect"], after.mean() - before.mean())
    np.testing.assert_allclose(table["p_value"], stats.ttest_ind(after, before).pvalue)
    paired = ct.associate(FRACTIONS, sheet, trait="when", covariates="person", categorical="person")
    np.testing.assert_allclose(paired.table["p_value"], stats.ttest_rel(after, before).pvalue)


def test_covariates_are_adjusted_for_whatever_their_name_or_scale():
    names = {"age": "__import__('os').abort()", "arm": "Q('x') + C(arm) ~ 1", "dose": "dose (mg/l)"}
    sheet = SHEET.assign(age=SHEET["age"] * 1e12).rename(columns=names)
    found = ct.associate(
        FRACTIONS, sheet, trait=names["dose"], covariates=[names["age"], names["arm"]], robust=True
    )
    design = np.column_stack([SHEET[["dose", "age"]], pd.get_dummies(SHEET["arm"])]).astype(float)
    solver = np.linalg.pinv(design)
    np.testing.assert_allclose(found.table["effect"], solver[0] @ FRACTIONS)
    hat = design @ solver
    deleted = (FRACTIONS - hat @ FRACTIONS.to_numpy()).div(1 - hat.diagonal(), axis=0)
    np.testing.assert_allclose(found.table["std_error"], np.sqrt(solver[0] ** 2 @ deleted**2))
    own = found.data[found.data["cell_type"] == "a"]
    assert stats.linregress(own["value"], own["adjusted"]).slope == pytest.approx(
        found.table["effect"][0]
    )
    assert own["adjusted"].mean() == pytest.approx(FRACTIONS["a"].mean())


def test_the_control_is_the_named_one_or_a_factors_first_level():
    assert set(ct.associate(FRACTIONS, SHEET, trait="arm").table["level"]) == {"case", "None"}
    factor = SHEET.assign(batch=pd.Categorical(SHEET["batch"], [5, 9, 1, 2, 3, 4]))
    table = ct.associate(FRACTIONS, factor, trait="batch", cell_types="b").table
    assert (list(table["level"]), set(table["control"])) == (["1", "2", "3", "4"], {"5"})


def test_refused_samples_and_missing_values_are_left_out_and_counted():
    fractions, sheet = FRACTIONS.assign(absent=0.0), SHEET.astype(str).drop(index="01")
    fractions.loc["00"] = np.nan
    sheet.loc[["02", "03"], "age"] = ["NA", " "]
    found = ct.associate(fractions, sheet, trait="dose", covariates=["age"])
    clean = ct.associate(FRACTIONS[4:], SHEET, trait="dose", covariates=["age"])
    pd.testing.assert_frame_equal(found.table[:3], clean.table)
    assert np.isnan(found.table["p_value"][3])
    counts = [line.split(" of ")[0] for line in found.run["decisions"][:3]]
    assert counts == ["left out 1", "left out 1", "left out 2"]


@pytest.mark.parametrize(
    ("changes", "options", "message"),
    [
        ({}, {"trait": "dosis"}, "columns are 'dose', 'age'"),
        ({"age": [">90", *SHEET["age"][1:]]}, {"trait": "age"}, "sample '00' has '>90'"),
        ({"age": [np.inf, *SHEET["age"][1:]]}, {"trait": "age"}, "sample '00' has 'inf'"),
        ({"age": SHEET["age"].map("{} y".format)}, {"trait": "age"}, "is not numbers"),
        ({"arm": ["Case", *SHEET["arm"][1:]]}, {"trait": "arm"}, "look like one group"),
        ({"arm": ["case.", *SHEET["arm"][1:]]}, {"trait": "arm"}, "look like one group"),
        ({"site": SHEET["arm"] + "s"}, {"trait": "arm", "covariates": "site"}, "cannot be told"),
        ({"age": 50}, {"trait": "dose", "covariates": "age"}, "the same 'age'"),
        ({"n": range(30)}, {"trait": "dose", "covariates": "n", "categorical": "n"}, "too few"),
        ({"age": np.nan}, {"trait": "age"}, "only 0 samples"),
        ({}, {"trait": "arm", "control": "placebo"}, "groups of 'arm' are"),
    ],
)
def test_a_sheet_that_would_mislead_is_refused(changes, options, message):
    with pytest.raises(ct.InputError, match=message):
        ct.associate(FRACTIONS, SHEET.assign(**changes), **options)


def test_row_numbers_do_not_pass_for_numbered_samples(tmp_path):
    fractions, sheet = (table.rename(index=int) for table in (FRACTIONS, SHEET))
    sheet = sheet[::-1].reset_index()
    sheet.to_csv(tmp_path / "sheet.csv")
    found = ct.associate(fractions, tmp_path / "sheet.csv", trait="dose")
    pd.testing.assert_frame_equal(found.table, ct.associate(FRACTIONS, SHEET, trait="dose").table)
    sheet.rename(columns={"sample": "mouse"}).to_csv(tmp_path / "sheet.csv")
    with pytest.raises(ct.InputError, match="'mouse' of the sample sheet could name the samples"):
        ct.associate(fractions, tmp_path / "sheet.csv", trait="dose")


def test_a_group_of_one_is_named():
    with pytest.warns(ct.CelltallyWarning, match="'arm' has under 2 samples of 'csae'"):
        sheet = SHEET.assign(arm=["csae", *SHEET["arm"][1:]])
        ct.associate(FRACTIONS, sheet, trait="dose", covariates="arm")


def test_the_command_reads_a_sheet_as_users_save_it(tmp_path):
    FRACTIONS.to_csv(tmp_path / "fractions.tsv", sep="\t")
    sheet = SHEET.rename(columns={"dose": "Dose "}).reset_index().iloc[::-1, ::-1]
    sheet.to_csv(tmp_path / "sheet.csv", sep=";", decimal=",", index=False, encoding="utf-8-sig")
    files = [str(tmp_path / name) for name in ("fractions.tsv", "sheet.csv", "out")]
    model = ["--trait", "arm", "--covariates", "dose", "batch"]
    assert main(["associate", files[0], "--sheet", files[1], *model, "--out", files[2]]) == 0
    saved = ct.Association.load(files[2])
    expected = ct.associate(FRACTIONS, SHEET, trait="arm", covariates=["dose", "batch"])
    pd.testing.assert_frame_equal(saved.table, expected.table)
    pd.testing.assert_frame_equal(saved.data, expected.data)


def test_beta_cells_fall_with_hba1c_in_one_command(shared, tmp_path):
    bulk, cells = shared / "data" / "bulk" / "fadista", shared / "data" / "cells" / "baron.h5ad"
    command = ["associate", bulk / "counts.tsv.gz", "--sheet", bulk / "phenotype.tsv"]
    command += ["--reference", cells, "--cell-type", "cell_type", "--sample", "sample"]
    command += ["--trait", "hba1c", "--covariates", "age", "bmi", "gender", "--cell-types", "beta"]
    assert main([*map(str, command), "--out", str(tmp_path)]) == 0
    (beta,) = ct.Association.load(tmp_path).table.itertuples()
    assert beta.samples == 77 and beta.upper < 0 and beta.p_value < 0.01
