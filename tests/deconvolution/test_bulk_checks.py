"""Values that no mixture of cells gives: another scale, or zeros that were filled in."""

import json
from functools import cache

import numpy as np
import pandas as pd
import pytest
from joint_cases import quietly
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import celltally as ct
from celltally._utils.decisions import recording
from celltally.deconvolution.preparation import prepare
from celltally.genes.catalog import load_catalog, recognize
from celltally.genes.identifiers import Identifiers
from celltally.io.tables.lengths import transcript_lengths

KINDS = {"not_linear", "padding", "offset", "square_root", "mixed_units"}
CHANGES = {
    "root": lambda tpm: 3 * np.sqrt(tpm),
    "cube root": np.cbrt,
    "ranks": lambda tpm: tpm.rank(),
    "rescaled logarithm": lambda tpm: (100 * np.log2(tpm + 1)).round(),
    "quantiles": lambda tpm: (tpm.rank() / (len(tpm) + 1)).apply(stats.lognorm(1, 0, 128).ppf),
    "background": lambda tpm: tpm + np.random.default_rng(0).lognormal(3, 0.3, tpm.shape),
}


@pytest.fixture(scope="module")
def table(shared):
    return cache(lambda path: pd.read_csv(shared / "data" / path, sep="\t", index_col=0))


@pytest.fixture(scope="module")
def tpm(table):
    return table("bulk/finotello/tpm.tsv.gz").iloc[:, :4]


@pytest.fixture(scope="module")
def pbmc(public_reference):
    return public_reference("pbmc3k")


def findings(bulk, reference):
    with recording(silent=True) as record:
        prepare(bulk, reference, unit="tpm")
    return {entry.kind for entry in record.entries} & KINDS


def fractions(bulk, reference, method="nnls"):
    return quietly(bulk, reference, unit="tpm", method=method).fractions


@pytest.mark.parametrize("change", CHANGES)
def test_a_table_on_another_scale_is_refused(tpm, pbmc, change):
    with pytest.raises(ct.InputError, match="not on a linear scale"):
        ct.deconvolve(CHANGES[change](tpm) * 10, pbmc, method="nnls")


def test_one_sample_on_another_scale_gets_no_fractions(tpm, pbmc):
    mixed = tpm.assign(ranked=tpm.iloc[:, 0].rank())
    with pytest.warns(ct.CelltallyWarning, match="'ranked' are not on a linear scale"):
        result = ct.deconvolve(mixed, pbmc, unit="tpm", method="nnls")
    assert list(result.samples["status"]) == [*["ok"] * 4, "not on a linear scale"]
    assert result.fractions.loc["ranked"].isna().all()
    assert_allclose(result.fractions[:4], fractions(tpm, pbmc))


def test_force_fits_any_scale(tpm, pbmc):
    result = quietly(np.sqrt(tpm), pbmc, unit="tpm", force=True)
    assert result.fractions.notna().all(axis=None)
    assert any("not on a linear scale" in line for line in result.run["warnings"])


def test_offsets_and_marked_roots_are_undone(table, tpm, pbmc):
    counts = table("bulk/finotello/counts.tsv.gz").iloc[:, :2]
    per_million = tpm / tpm.sum() * 1e6
    for clean, changed in (
        (tpm, tpm + 50),
        (tpm, (tpm + np.array([0, 1, 5, 0])) * np.array([1, 2, 3, 4])),
        (counts, counts + 1),
        (counts, np.sqrt(counts)),
        (tpm, np.sqrt(per_million)),
    ):
        assert_allclose(fractions(changed, pbmc), fractions(clean, pbmc), atol=1e-6)


@pytest.mark.parametrize("kept", [0.85, 0.5, 0.2])
def test_padded_genes_are_left_out(tpm, pbmc, kept):
    part = tpm[tpm.index.isin(pbmc.genes)].sample(frac=kept, random_state=0)
    padded = part.reindex(pbmc.genes, fill_value=0)
    # ReDeconv's solver takes a zero at its word. Only genes that were zero anyway may differ.
    expected = fractions(part[part.any(axis=1)], pbmc, "redeconv")
    assert_allclose(fractions(padded, pbmc, "redeconv"), expected, atol=1e-9)


def test_samples_that_were_padded_to_join_others(tpm, pbmc):
    parts = tpm.iloc[:, :2], tpm.iloc[:, 2:].sample(frac=0.6, random_state=0)
    joined = parts[0].join(parts[1])
    filled = joined.fillna(0)
    before = filled.copy()
    problem = prepare(filled, pbmc, unit="tpm")
    values, truth = (
        problem.bulk.values[problem.positions >= 0],
        joined.to_numpy()[problem.positions >= 0],
    )
    assert np.isnan(values[np.isnan(truth)]).all()
    assert_array_equal(values[:, :2], truth[:, :2])
    assert_array_equal(values[truth > 0], truth[truth > 0])
    assert_array_equal(problem.missing, np.isnan(values).sum(axis=0))
    assert filled.equals(before)


def test_the_zeros_of_an_absent_type_stay(pbmc):
    profiles = pd.DataFrame(pbmc.pooled.mean.T / pbmc.sizes, pbmc.genes, pbmc.cell_types)
    others = profiles.drop(columns="B")
    markers = profiles.index[(profiles["B"] > 1e-4) & (profiles["B"] > 20 * others.max(axis=1))]
    bulk = 1e7 * others.mean(axis=1).mask(profiles["B"] > 3 * others.max(axis=1), 0)
    is_padded = np.random.default_rng(0).random(len(bulk)) < 0.3
    problem = prepare(bulk.mask(is_padded, 0), pbmc, unit="umi")
    used = pbmc.genes[problem.genes]
    assert len(markers) > 5
    assert markers.isin(used).all()
    assert not bulk[is_padded & (bulk > 1000)].index.isin(used).any()


def test_sound_samples_are_left_alone_however_shallow_or_filtered(table, pbmc):
    rng = np.random.default_rng(0)
    counts = table("bulk/finotello/counts.tsv.gz").iloc[:, :3]
    lengths = rng.lognormal(0, 0.7, (len(counts), 1))
    for depth in (5e3, 5e4, 5e5):
        shallow = pd.DataFrame(rng.poisson(counts / counts.sum() * depth), counts.index)
        detected = shallow.loc[shallow[0] > 0, 0]
        for bulk in (shallow, shallow / lengths * 100, detected):
            assert not findings(bulk, pbmc)
    for bulk in (counts.nlargest(1000, counts.columns[0]), counts[counts.min(axis=1) >= 10]):
        assert not findings(bulk, pbmc)


def test_no_public_cohort_is_taken_for_a_fault_even_against_another_tissue(shared, table, pbmc):
    paths = shared.glob("accuracy/*cases.json")
    bulks = {case["bulk"] for path in paths for case in json.loads(path.read_text())}
    nuclei = ct.Reference.from_profiles(shared / "data/tissues/cells/habib.tsv.gz", unit="umi")
    for path in sorted(bulks):
        bulk = table(path).iloc[:, :6]
        # One study published its values with a floor, and has no zeros.
        expected = (
            {"offset"}
            if (bulk == bulk.min()).mean().min() > 0.01 and bulk.all(axis=None)
            else set()
        )
        for reference in (pbmc, nuclei):
            assert findings(bulk, reference) == expected, path


@pytest.mark.parametrize("method", ["joint", "nnls"])
@pytest.mark.parametrize("unit", [None, "reads", "tpm"])
def test_columns_in_different_units(table, pbmc, method, unit):
    counts = table("bulk/finotello/counts.tsv.gz").iloc[:, :5]
    lengths = pd.Series(transcript_lengths(counts.iloc[:, :0]), counts.index).dropna()
    counts = counts.loc[lengths.index]
    mixed = counts.iloc[:, :2].join(counts.iloc[:, 2:].div(lengths, axis=0))
    found = quietly(mixed, pbmc, method=method, unit=unit).fractions
    assert_allclose(found, quietly(counts, pbmc, method=method).fractions, atol=0.005)


@pytest.mark.parametrize("method", ["joint", "nnls"])
def test_salmons_tpm_of_a_three_prime_library(table, pbmc, tmp_path, method):
    umis = table("bulk/mix_kang/counts.tsv.gz").iloc[:, :2]
    lengths = np.nan_to_num(transcript_lengths(umis.iloc[:, :0]), nan=2500)
    for name, reads in umis.items():
        columns = {"Length": lengths, "TPM": 100 * reads / lengths, "NumReads": reads}
        pd.DataFrame(columns).to_csv(tmp_path / f"{name}.sf", sep="\t")
    expected = quietly(umis, pbmc, method=method, unit="umi").fractions
    assert_allclose(quietly(tmp_path, pbmc, method=method).fractions, expected, atol=0.005)
    with pytest.warns(ct.CelltallyWarning, match="3' library"):
        prepare(tmp_path, pbmc, unit="tpm")


def test_the_unit_is_inferred_across_species(table, pbmc):
    counts = table("bulk/finotello/counts.tsv.gz").iloc[:, :2]
    mouse = recognize(Identifiers(counts.iloc[:, :0])).orthologs(load_catalog("mouse")).symbols
    names = pd.Series(mouse.to_pylist(), counts.index).dropna().drop_duplicates(keep=False)
    counts = counts.loc[names.index].set_axis(names)
    expected = quietly(counts, pbmc, unit="reads", method="nnls").fractions
    for orthologs in (None, names):
        result = quietly(counts, pbmc, orthologs=orthologs, method="nnls")
        assert result.run["settings"]["unit"] == "reads"
        assert_allclose(result.fractions, expected, atol=0.01)
