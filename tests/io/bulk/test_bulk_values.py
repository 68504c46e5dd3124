"""Logarithms and scores are refused; linear values pass at any scale."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from celltally import InputError
from celltally.io.bulk.reader import read_bulk

TABLES = [
    "finotello/tpm",
    "finotello/counts",
    "newman/tpm",
    "rnamix/counts",
    "mix_segerstolpe/counts",
]
LOGS = {
    "log1p": np.log1p,
    "log2": lambda x: np.log2(x + 1),
    "log10": lambda x: np.log10(x + 1),
    "log CP10K": lambda x: np.log1p(1e4 * x / x.sum()),
    "rounded": lambda x: np.log2(x + 1).round(1),
    # The closed form of DESeq2's transformation, at a dispersion of 0.05.
    "vst": lambda x: (2 * np.arcsinh(np.sqrt(0.05 * x)) - np.log(0.2)) / np.log(2),
}


@pytest.fixture(scope="module")
def table(shared):
    @cache
    def read(name):
        path = shared / "data" / "bulk" / f"{name}.tsv.gz"
        return pd.read_csv(path, sep="\t", index_col=0, usecols=range(5))

    return read


@pytest.mark.parametrize("name", TABLES)
@pytest.mark.parametrize("log", LOGS)
def test_logarithms_are_refused(table, name, log):
    with pytest.raises(InputError, match=r"look like logarithms.*`undo_log`"):
        read_bulk(LOGS[log](table(name)))


@pytest.mark.parametrize("name", TABLES)
@pytest.mark.parametrize("n_genes", [100, 2000])
def test_panels_pass_in_the_range_of_logarithms_and_their_logarithms_do_not(table, name, n_genes):
    expressed = table(name)[table(name).sum(axis=1) > 1e-6 * table(name).sum().sum()]
    for seed in range(3):
        panel = expressed.sample(min(n_genes, len(expressed)), random_state=seed)
        scaled = panel * (14 / panel.max())
        assert_allclose(read_bulk(scaled).values, scaled)
        with pytest.raises(InputError, match="look like logarithms"):
            read_bulk(np.log2(1e6 * panel / table(name).sum() + 1))


@pytest.mark.parametrize("name", TABLES)
def test_whole_tables_pass_at_any_scale(table, name):
    for peak in (1e-6, 1, 3, 14, 30, 1e12):
        assert read_bulk(table(name) * (peak / table(name).max())).values.max() == pytest.approx(
            peak
        )


def test_one_logged_sample_among_linear_ones_is_named(table):
    linear = table("finotello/tpm")
    with pytest.raises(InputError, match="'odd' of the bulk look like logarithms"):
        read_bulk(linear.assign(odd=np.log1p(linear.iloc[:, 0])))


def test_scores_and_negatives_are_refused(toy):
    logs = np.log1p(toy.bulk)
    scores = logs.sub(logs.mean(axis=1), axis=0).div(logs.std(axis=1), axis=0)
    one_negative = toy.bulk.astype("float32")
    one_negative.iloc[3, 2], one_negative.iloc[0, 2] = -0.5, np.nan
    with pytest.raises(InputError, match=r"negative values, such as -0\.5 for 'GENE0004' in 'S03'"):
        read_bulk(one_negative)
    with pytest.raises(InputError, match="z-scores"):
        read_bulk(scores)
    with pytest.raises(InputError, match="`undo_log` cannot restore"):
        read_bulk(scores, undo_log=2)


def test_negative_zero_is_zero(toy):
    assert read_bulk(toy.bulk.assign(S01=-0.0)).values[:, 0].sum() == 0


@pytest.mark.parametrize(
    ("base", "option", "pseudocount"),
    [(2, 2, 1), (2, "2", 0.001), (np.e, "e", 1), (np.e, np.e, 0.5), (10, 10.0, 1), (2, 2, 0)],
)
def test_undoing_a_logarithm_restores_the_values(table, base, option, pseudocount):
    linear = table("finotello/tpm")
    with np.errstate(divide="ignore"):
        logs = np.log(linear + pseudocount) / np.log(base)
    assert_allclose(read_bulk(logs, undo_log=option).values, linear, rtol=1e-9, atol=1e-12)


def test_undoing_what_was_never_done_is_refused(toy):
    with pytest.raises(InputError, match="too much for a logarithm"):
        read_bulk(toy.bulk, undo_log=2)
    with pytest.raises(InputError, match="must be 2, 'e' or 10, not 3"):
        read_bulk(toy.bulk, undo_log=3)


@pytest.mark.parametrize("name", ["tpm", "counts"])
def test_rounded_logarithms_are_told_from_shallow_counts(shared, name):
    table = pd.read_csv(shared / f"data/bulk/finotello/{name}.tsv.gz", sep="\t", index_col=0)
    with pytest.raises(InputError, match="logarithms"):
        read_bulk(np.log2(table + 1).round())
    shallow = (15 * table / table.max()).apply(np.random.default_rng(0).poisson)
    assert_allclose(read_bulk(shallow).values, shallow)


def test_no_public_sample_passes_for_logarithms_when_scaled_into_their_range(shared):
    for path in (shared / "data" / "bulk").glob("[cfh]*/*.tsv.gz"):
        table = pd.read_csv(path, sep="\t", index_col=0, usecols=range(9))
        for _, sample in (22 * table / table.max()).items():
            assert read_bulk(sample).values.max() == pytest.approx(22)
