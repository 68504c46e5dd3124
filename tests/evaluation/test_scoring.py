import numpy as np
import pandas as pd
import pytest
from scipy import stats

import celltally as ct
from celltally.cli import main

SAMPLES = pd.Index(["01", "NA", "A-1", "1e3"], name="sample")
TRUTH = pd.DataFrame(
    [[0.5, 0.3, 0.2], [0.1, 0.6, 0.3], [0.25, 0.25, 0.5], [0.7, 0.2, 0.1]],
    SAMPLES,
    ["B cell", "CD4+ T", "CD8+ T"],
)
ESTIMATE = TRUTH + np.outer([1, 2, -1, 0], [0.04, -0.03, -0.01])


def test_scores_equal_their_formulas():
    scored = ct.score(ESTIMATE, TRUTH)
    row = scored.types.set_index("cell_type").loc["B cell"]
    assert row["bias"] == pytest.approx(0.02)
    assert row["mad"] == pytest.approx(0.04)
    assert row["rmse"] == pytest.approx(0.04 * 1.5**0.5)
    assert row["relative_error"] == pytest.approx(0.02 / TRUTH["B cell"].mean())
    assert row["r"] == pytest.approx(stats.pearsonr(TRUTH["B cell"], ESTIMATE["B cell"]).statistic)
    assert scored.overall["rmse"].item() == pytest.approx((1.5 * 0.0026 / 3) ** 0.5)


@pytest.mark.parametrize(
    "text",
    [
        (100 * TRUTH).to_csv(),
        TRUTH.map("{:.0%}".format).to_csv(sep="\t"),
        (100 * TRUTH).map("{:.1f} %".format).to_csv(sep=";").replace(".", ","),
        TRUTH.iloc[::-1, ::-1].to_csv(sep=";", decimal=","),
        TRUTH.T.to_csv(sep="\t"),
        TRUTH.reset_index().to_csv(),
        TRUTH.reset_index().iloc[:, ::-1].to_csv(index=False),
        TRUTH.rename(columns={"B cell": "b_Cell"}).assign(remarks="checked").to_csv(),
    ],
    ids=["percent", "signs", "commas", "order", "turned", "row numbers", "last", "spelling"],
)
def test_the_truth_as_users_save_it(text, tmp_path):
    (tmp_path / "truth.csv").write_text(text)
    scored = ct.score(ESTIMATE, tmp_path / "truth.csv")
    pd.testing.assert_frame_equal(scored.pairs, ct.score(ESTIMATE, TRUTH).pairs)


def test_groups_sum_types_of_either_table():
    truth = pd.DataFrame({"naive": 0.25, "memory": 0.75}, SAMPLES).mul(TRUTH["B cell"], axis=0)
    truth = truth.assign(T=1 - TRUTH["B cell"], debris=0.3)
    groups = {"T": ["CD4+ T", "CD8+ T"], "B cell": ["naive", "memory"]}
    table = pd.Series({name: group for group, names in groups.items() for name in names})
    retyped = pd.DataFrame({"Group": ["T", "t.", *table[2:]], "note": "x", "Type": table.index})
    for given in (groups, table, retyped):
        types = ct.score(ESTIMATE, truth, groups=given, drop_types="debris").types
        assert dict(zip(types["cell_type"], types["bias"].round(9), strict=True)) == {
            "B cell": 0.02,
            "T": -0.02,
        }


def test_what_is_missing_is_left_out_and_counted():
    estimate, truth = TRUTH.assign(other=0.25), TRUTH.drop(index="A-1")
    estimate.loc["01"] = truth.loc["NA", "B cell"] = np.nan
    scored = ct.score(estimate, truth)
    assert list(scored.types["samples"]) == [1, 2, 2]
    assert scored.overall["rmse"].item() == pytest.approx(0, abs=1e-12)
    said = " ".join(scored.run["decisions"])
    for part in ("'other' (20%", "no fractions: '01'", "no truth: 'A-1'", "1 missing"):
        assert part in said


@pytest.mark.parametrize(
    ("truth", "options", "message"),
    [
        (TRUTH.rename(columns={"CD4+ T": "CD4- T"}), {}, r"'CD4- T' and has 'CD4\+ T'.*`groups`"),
        (TRUTH.rename(index="s{}".format), {}, "none of the samples"),
        (pd.concat([TRUTH, TRUTH[:1]]), {}, "'01' twice"),
        (TRUTH - 0.15, {}, "not negative"),
        (TRUTH[["B cell"]], {}, "two or more types"),
        (TRUTH, {"groups": {"T": ["CD4"]}}, "names 'CD4'"),
        (TRUTH, {"groups": {"x": "B cell", "y": "B cell"}}, "two groups"),
    ],
)
def test_a_truth_that_does_not_match_is_refused(truth, options, message):
    with pytest.raises(ct.InputError, match=message):
        ct.score(ESTIMATE, truth, **options)


def test_the_command_scores_a_result_and_never_replaces_it(toy, toy_reference, tmp_path, capsys):
    result = ct.deconvolve(toy.bulk, toy_reference, unit="tpm")
    result.save(tmp_path / "result")
    toy.truth.to_csv(tmp_path / "truth.csv")
    command = ["score", str(tmp_path / "result"), "--truth", str(tmp_path / "truth.csv")]
    assert main([*command, "--out", str(tmp_path / "score")]) == 0
    expected = ((result.fractions - toy.truth) ** 2).mean(axis=None) ** 0.5
    assert ct.Score.load(tmp_path / "score").overall["rmse"].item() == pytest.approx(expected)

    assert main([*command, "--out", str(tmp_path / "result")]) == 1
    assert "another command" in capsys.readouterr().err
    np.testing.assert_array_equal(ct.Result.load(tmp_path / "result").fractions, result.fractions)
