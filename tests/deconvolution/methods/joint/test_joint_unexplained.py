"""The unexplained share, what users may say of it, and the bias that a cohort hands on."""

import numpy as np
import pandas as pd
import pytest
from joint_cases import quietly

import celltally as ct
from celltally.cli import main
from celltally.deconvolution.methods import METHODS

TUMOUR = {"unit": "tpm", "drop_types": ["Epithelial"]}


@pytest.fixture(scope="module")
def study():
    return ct.toy_study(n_cells=1200, n_genes=1000, n_samples=16)


@pytest.fixture(scope="module")
def reference(study):
    return ct.Reference.from_cells(study.cells, cell_type="cell_type", sample="donor")


@pytest.fixture(scope="module")
def purity(study):
    rna = study.truth * study.expression.sum(axis=1)
    return rna["Epithelial"] / rna.sum(axis=1)


@pytest.fixture(scope="module")
def tumours(study, reference):
    return quietly(study.bulk, reference, **TUMOUR)


def error(a, b):
    return np.sqrt(np.mean(np.asarray(a - b) ** 2))


def test_a_missing_type_is_measured_flagged_and_named(study, purity, tumours):
    samples = tumours.samples
    assert error(samples["unexplained"], purity) < 0.15
    assert samples["unexplained"].corr(purity) > 0.85
    assert (samples["status"][purity > 0.5] == "largely unexplained").all()
    rest = study.truth.drop(columns="Epithelial")
    assert error(tumours.fractions, rest.div(rest.sum(axis=1), axis=0)) < 0.05
    markers = study.expression.columns[study.expression.idxmax() == "Epithelial"]
    assert tumours.tables["unexplained_profile"]["gene"][:10].isin(markers).all()
    assert tumours.tables["unexplained_genes"]["gene"].isin(markers).all()
    assert set(tumours.facts("largely_unexplained")[0]["genes"]) <= set(markers)


def test_a_share_that_the_biases_absorb_still_varies_between_samples():
    study = ct.toy_study()
    reference = ct.Reference.from_cells(study.cells, cell_type="cell_type", sample="donor")
    rna = study.truth * study.expression.sum(axis=1)
    purity = rna["Epithelial"] / rna.sum(axis=1)
    found = quietly(study.bulk, reference, **TUMOUR).samples["unexplained"]
    assert 0.7 < np.polyfit(purity, found, 1)[0] < 1.3


@pytest.mark.parametrize("copies", [4, 12, 30])
def test_replicates_of_a_few_samples_make_no_foreign_rna(toy, toy_reference, copies):
    bulk = pd.concat([toy.bulk.add_suffix(f"-{n}") for n in range(copies)], axis=1)
    result = ct.deconvolve(bulk, toy_reference, unit="tpm")
    assert result.samples["unexplained"].max() < 0.15
    once = ct.deconvolve(toy.bulk, toy_reference, unit="tpm")
    assert error(result.fractions, np.tile(once.fractions, (copies, 1))) < 0.03


def test_shares_of_all_rna_add_up_and_are_saved(tumours, tmp_path):
    total = tumours.total_rna_fractions
    np.testing.assert_allclose(total.sum(axis=1), 1)
    np.testing.assert_allclose(total["unexplained"], tumours.samples["unexplained"])
    rest = total.drop(columns="unexplained")
    np.testing.assert_allclose(rest.div(rest.sum(axis=1), axis=0), tumours.rna_fractions)
    assert tumours.rna_intervals.eval("0 <= lower <= fraction <= upper <= 1").all()
    np.testing.assert_allclose(tumours.rna_intervals["fraction"], tumours.rna_fractions.stack())
    tumours.save(tmp_path / "out")
    saved = ct.Result.load(tmp_path / "out")
    np.testing.assert_array_equal(saved.total_rna_fractions, total)
    np.testing.assert_array_equal(saved.rna_intervals["upper"], tumours.rna_intervals["upper"])


@pytest.mark.parametrize("method", [name for name in METHODS if name != "joint"])
def test_the_published_methods_get_the_same_statuses(study, reference, tumours, method):
    result = quietly(study.bulk, reference, method=method, **TUMOUR)
    columns = ["status", "unexplained", "unexplained_lower", "unexplained_upper"]
    pd.testing.assert_frame_equal(result.samples[columns], tumours.samples[columns])
    assert result.fractions.notna().all(axis=None)


@pytest.mark.parametrize("spelled", [dict, lambda known: 100 * known, "{:.6%}".format])
def test_a_known_purity_is_held(study, reference, purity, spelled):
    known = purity[:8]
    given = known.map(spelled) if hasattr(spelled, "__self__") else spelled(known)
    samples = quietly(study.bulk, reference, purity=given, **TUMOUR).samples
    for column in ("unexplained", "unexplained_lower", "unexplained_upper"):
        np.testing.assert_allclose(samples[column][:8], known, atol=1e-6)
    assert error(samples["unexplained"][8:], purity[8:]) < 0.08


def test_a_known_profile_measures_a_missing_relative_better(study, reference, purity):
    shares = study.expression.div(study.expression.sum(axis=1), axis=0)
    relative = shares.loc["Epithelial"].where(
        np.arange(shares.shape[1]) % 3 == 0, shares.loc["Fibroblast"]
    )
    rest = study.truth.assign(Epithelial=0) @ shares
    bulk = rest.mul((1 - purity) / rest.sum(axis=1), axis=0) + np.outer(
        purity, relative / relative.sum()
    )
    blind, told = (
        quietly(1e6 * bulk.T, reference, cohort=False, unexplained_profile=given, **TUMOUR)
        for given in (None, 1e6 * relative)
    )
    errors = [error(result.samples["unexplained"], purity) for result in (told, blind)]
    assert errors[0] < min(0.05, errors[1] / 2)


def test_later_samples_get_the_learned_bias_and_do_not_move_each_other(study, reference, tmp_path):
    first = ct.deconvolve(study.bulk.iloc[:, :12], reference, unit="tpm")
    first.save(tmp_path / "first")
    every = ct.deconvolve(study.bulk, reference, unit="tpm", cohort_from=first)
    np.testing.assert_allclose(every.fractions[:12], first.fractions, atol=1e-9)
    assert (every.samples["bias_group"] == "1").all()

    study.bulk[["S16"]].to_csv(tmp_path / "one.tsv", sep="\t")
    reference.save(tmp_path / "reference.h5ad")
    files = {"reference": "reference.h5ad", "out": "later", "cohort-from": "first"}
    flags = [f"--{flag}={tmp_path / name}" for flag, name in files.items()]
    assert not main(["deconvolve", str(tmp_path / "one.tsv"), "--unit=tpm", *flags])
    later = ct.Result.load(tmp_path / "later").fractions
    np.testing.assert_allclose(later, every.fractions[-1:], atol=1e-8)

    fewer = ct.deconvolve(study.bulk[50:], reference, unit="tpm", cohort_from=first)
    np.testing.assert_allclose(fewer.fractions, every.fractions, atol=0.02)
    with pytest.raises(ct.InputError, match="another reference"):
        ct.deconvolve(study.bulk, reference, cohort_from=first, **TUMOUR)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"purity": {"S01": 1.0}}, "must be under 1"),
        ({"purity": {"S01": np.nan}}, "no value for any sample"),
        ({"purity": {"S01": -0.1}}, "not negative"),
        ({"purity": pd.DataFrame({"a": {"S01": 0.1}, "b": 0.2})}, "'purity'.*'a', 'b'"),
        ({"unexplained_profile": pd.Series({"GENE0001": 50.0, "GENE0002": 3e3})}, "all genes"),
        ({"cohort_from": 3}, "cohort_from"),
        ({"cohort_from": "somewhere", "cohort": False}, "switched off"),
    ],
)
def test_bad_options_are_explained(study, reference, options, message):
    with pytest.raises(ct.InputError, match=message):
        ct.deconvolve(study.bulk, reference, unit="tpm", **options)
