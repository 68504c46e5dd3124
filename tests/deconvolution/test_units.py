from functools import cache

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import celltally as ct
from celltally._utils.decisions import recording
from celltally.deconvolution.units import find_lengths, length_factors
from celltally.genes.matching import match_genes
from celltally.io.bulk.reader import read_bulk


@pytest.fixture(scope="module")
def lengths(toy):
    return pd.Series(np.random.default_rng(1).lognormal(7.7, 0.8, 500).round(), toy.bulk.index)


@pytest.fixture(scope="module")
def reads(toy, lengths):
    return toy.bulk.mul(lengths, axis=0)


@pytest.fixture(scope="module")
def expected(toy, toy_reference, lengths):
    return ct.deconvolve(toy.bulk, toy_reference, unit="tpm", gene_lengths=lengths).fractions


@pytest.mark.parametrize("unit", ["reads", None])
def test_counts_and_cpm_give_the_fractions_of_tpm(
    tmp_path, toy_reference, lengths, reads, expected, unit
):
    lengths.to_csv(tmp_path / "lengths.csv", header=False)
    exon = "chr1\tus\texon\t1\t{1:.0f}\t.\t+\t.\t"
    exon += 'gene_id "g{0}"; transcript_id "t{0}"; gene_name "{0}";\n'
    (tmp_path / "genes.gtf").write_text("".join(exon.format(*pair) for pair in lengths.items()))
    for bulk, given_lengths in [
        (reads, lengths),
        (1e6 * reads / reads.sum(), tmp_path / "lengths.csv"),
        (reads, tmp_path / "genes.gtf"),
        (reads, pd.DataFrame({"chromosome": 1, "Length": lengths / 1000})),
        (reads, pd.DataFrame({"length": lengths.to_numpy(), "gene": lengths.index})),
        (reads.assign(Length=lengths), None),
        (reads.assign(Length=5), lengths),
    ]:
        result = ct.deconvolve(bulk, toy_reference, unit=unit, gene_lengths=given_lengths)
        assert_allclose(result.fractions, expected, atol=1e-6)
        assert result.run["settings"]["unit"] == "reads"


@settings(max_examples=8)
@given(seed=st.integers(0, 999), scale=st.floats(-8, 8))
def test_order_and_scale_do_not_matter(toy_reference, lengths, reads, expected, seed, scale):
    bulk = reads.sample(frac=1, random_state=seed).sample(frac=1, axis=1, random_state=seed)
    result = ct.deconvolve(bulk * 10**scale, toy_reference, gene_lengths=lengths)
    assert_allclose(result.fractions, expected.loc[bulk.columns], atol=1e-6)


@pytest.mark.parametrize(("is_reads", "unit"), [(False, "tpm"), (True, "reads")])
def test_a_full_length_reference_is_the_mirror_case(
    toy, toy_reference, lengths, reads, is_reads, unit
):
    bulk = read_bulk(reads if is_reads else toy.bulk)
    profiles = toy_reference.pooled.mean.T * lengths.to_numpy()[:, None]
    found = find_lengths(bulk, positions := np.arange(500), bulk.genes, lengths)
    factors, used, _ = length_factors(
        bulk, positions, found, profiles / profiles.sum(axis=0), "reads", unit=None
    )
    assert used == unit
    assert_allclose(factors, 1 if is_reads else lengths / lengths.median())


def test_a_gene_without_a_length_gets_the_median(toy_reference, lengths, reads):
    filled = lengths.where(np.arange(500) >= 20, lengths[20:].median())
    partial, whole = (
        ct.deconvolve(reads, toy_reference, unit="reads", gene_lengths=table)
        for table in (lengths[20:], filled)
    )
    assert_allclose(partial.fractions, whole.fractions, atol=1e-9)
    assert any("20 shared genes have none" in line for line in partial.run["decisions"])


def test_a_contradicted_unit_is_obeyed_with_a_warning(toy, toy_reference, lengths, reads):
    options = {"gene_lengths": lengths, "method": "nnls"}
    with pytest.warns(ct.CelltallyWarning, match="as TPM, but it grows with gene length"):
        obeyed = ct.deconvolve(reads, toy_reference, unit="tpm", **options)
    uncorrected = ct.deconvolve(reads, toy_reference, verbatim=True, method="nnls")
    assert_allclose(obeyed.fractions, uncorrected.fractions)
    with pytest.warns(ct.CelltallyWarning, match="as read counts, but it does not grow"):
        ct.deconvolve(toy.bulk, toy_reference, unit="reads", **options)


def test_without_lengths_the_error_asks_for_them_or_the_unit(toy_reference, lengths, reads):
    for bulk, options, message in [
        (reads, {}, "cannot tell the unit.*`unit`.*`gene_lengths`"),
        (reads, {"unit": "reads"}, "no lengths are known.*'GENE0001'.*`gene_lengths`"),
        (reads, {"gene_lengths": lengths[:100]}, "`gene_lengths` lacks 400 of the 500"),
        (reads, {"gene_lengths": -lengths}, "negative"),
        (reads, {"gene_lengths": reads}, "a column called 'length'"),
        (reads[:30], {"gene_lengths": lengths}, "too few genes to tell its unit"),
    ]:
        with pytest.raises(ct.InputError, match=message):
            ct.deconvolve(bulk, toy_reference, **options)


def test_real_counts_give_the_fractions_of_their_tpm(public_bulk, public_reference):
    counts, tpm = (
        ct.deconvolve(public_bulk(f"finotello/{name}"), public_reference("kang")).fractions
        for name in ("counts", "tpm")
    )
    assert (counts - tpm.loc[counts.index]).abs().mean(axis=None) < 0.015


@pytest.fixture(scope="module")
def public_bulk(shared):
    return cache(lambda name: read_bulk(shared / "data" / "bulk" / f"{name}.tsv.gz"))


@pytest.mark.parametrize(
    ("name", "reference", "unit"),
    [
        *(("finotello/tpm", cells, "tpm") for cells in ("pbmc3k", "kang", "hao", "vangalen")),
        *(("finotello/counts", cells, "reads") for cells in ("pbmc3k", "kang", "hao", "vangalen")),
        *(("hoek/tpm", cells, "tpm") for cells in ("pbmc3k", "kang", "hao")),
        ("newman/tpm", "kang", "reads"),  # labelled TPM, but as steep as any read counts
        ("mix_kang/counts", "pbmc3k", "umi"),
        ("holik_polya/tpm", "lines3", "tpm"),
        ("holik_pure/counts", "lines3", "reads"),
        ("rnamix/counts", "lines3", "umi"),
        ("mix_segerstolpe/counts", "baron", "reads"),
        ("xin/counts", "baron", "reads"),
    ],
)
def test_real_units_are_inferred(public_bulk, public_reference, name, reference, unit):
    bulk, reference = public_bulk(name), public_reference(reference)
    genes, profiles = reference.moments.genes, reference.pooled.mean.T / reference.sizes
    with recording(silent=True) as record:
        positions = match_genes(bulk.genes, genes)
        found = find_lengths(bulk, positions, genes)
        assert length_factors(bulk, positions, found, profiles, "umi", unit=None)[1] == unit
    assert any(line.startswith("took the bulk as") for line in record.decisions)


def test_lengths_that_include_introns_are_not_used(shared, public_reference):
    counts = pd.read_csv(shared / "data/bulk/finotello/counts.tsv.gz", sep="\t", index_col=0)
    counts, reference = counts.iloc[:, :2], public_reference("kang")
    spans = pd.Series(np.random.default_rng(0).lognormal(10.2, 1.3, len(counts)), counts.index)
    plain = ct.deconvolve(counts, reference, method="nnls")
    annotated = ct.deconvolve(counts.assign(gene_length=spans), reference, method="nnls")
    assert_allclose(annotated.fractions, plain.fractions)
    with pytest.raises(ct.InputError, match="without introns"):
        ct.deconvolve(counts, reference, gene_lengths=spans)
