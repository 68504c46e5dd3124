"""Cells in text matrices and DataFrames, and sorted bulk profiles."""

import gzip

import numpy as np
import pandas as pd
import pytest
from cell_fixtures import (
    LABELS,
    assert_moments_of,
    dense,
    per_length,
    small_cells,
    write_redeconv,
)

import celltally as ct
from celltally.data import matrices
from celltally.io.cells import tables as cell_tables
from celltally.reference.counting.assembly import summarize, summarize_profiles


@pytest.fixture
def cells():
    return small_cells()


@pytest.fixture(params=["frame", "file"])
def given(request, tmp_path):
    def save(table):
        if request.param == "frame":
            return table
        table.to_csv(tmp_path / "table.csv")
        return tmp_path / "table.csv"

    return save


SAVINGS = {
    "clean": lambda text: text,
    "gzip": gzip.compress,
    "Windows": lambda text: b"\xef\xbb\xbf" + text.replace(b"\n", b"\r\n"),
    "commas": lambda text: text.replace(b"\t", b","),
    "R's short header": lambda text: text.split(b"\t", 1)[1],
    "no last newline": lambda text: text.rstrip(),
    "blank lines": lambda text: text.replace(b"\n", b"\n\n", 3) + b"\n",
}


def saved_as(file, saving):
    new = file.with_suffix(".tsv.gz") if saving == "gzip" else file
    new.write_bytes(SAVINGS[saving](file.read_bytes()))
    return new


@pytest.mark.filterwarnings("ignore:.*no line break")
@pytest.mark.parametrize("saving", SAVINGS)
def test_redeconvs_matrix_and_metadata(cells, tmp_path, saving):
    matrix, meta = (saved_as(file, saving) for file in write_redeconv(cells, tmp_path))
    assert_moments_of(summarize(matrix, cell_labels=meta), cells)


def test_a_large_matrix_waits_on_disk(cells, tmp_path, monkeypatch):
    monkeypatch.setattr(cell_tables, "_SPOOL_BYTES", 100)
    monkeypatch.setattr(matrices, "BLOCK_VALUES", 500)
    matrix, meta = write_redeconv(cells, tmp_path)
    assert_moments_of(summarize(matrix, cell_labels=meta), cells)


@pytest.mark.parametrize("numbered", [False, True])
def test_a_header_of_labels(cells, given, numbered):
    labels = cells.obs["cell_type"].astype(str)
    if numbered:
        labels += ("." + labels.groupby(labels).cumcount().astype(str)).replace(".0", "")
    table = cells.to_df().T.set_axis(labels.to_numpy(), axis=1)
    table["Total"] = table.sum(axis=1)
    assert_moments_of(summarize(given(table)), cells, sample=None)


def test_a_header_of_cell_names_needs_labels(cells, given):
    for options in ({}, LABELS):
        with pytest.raises(ct.InputError, match=r"carries no labels.*`cell_labels`"):
            summarize(given(cells.to_df().T), **options)


def test_summary_rows_are_no_genes(cells, given):
    table = cells.to_df().T
    table.loc["__no_feature"] = 10_000
    table.loc["Total"] = table.sum()
    assert_moments_of(summarize(given(table), cell_labels=cells.obs), cells)


def test_cells_in_rows(cells, given):
    cells.obs["donor"] = cells.obs["donor"].cat.rename_categories({"01": "d1"})
    assert_moments_of(summarize(given(cells.to_df()), cell_labels=cells.obs), cells)
    assert_moments_of(summarize(given(cells.obs.join(cells.to_df())), **LABELS), cells)


def test_dataframes_of_other_types(cells):
    table = cells.to_df().T
    for frame in (
        table.astype("Int64"),
        table.astype(pd.SparseDtype(float, 0)),
        table.reset_index(names="gene"),
    ):
        assert_moments_of(summarize(frame, cell_labels=cells.obs), cells)


def test_tables_that_are_not_counts(cells, given):
    table = cells.to_df().T
    logs = pd.DataFrame(np.log1p(per_length(cells.X)).T, table.index, table.columns)
    gapped = pd.DataFrame(dense(cells.X).T, table.index, table.columns, dtype=float, copy=True)
    gapped.iloc[7, 9] = np.nan
    for faulty, message in ((logs, "log values"), (gapped, "missing"), (-table, "negative")):
        with pytest.raises(ct.InputError, match=message):
            summarize(given(faulty), cell_labels=cells.obs)


@pytest.mark.parametrize("saving", ["clean", "gzip"])
def test_a_truncated_matrix_is_named(cells, tmp_path, saving):
    matrix, meta = write_redeconv(cells, tmp_path)
    matrix = saved_as(matrix, saving)
    matrix.write_bytes(matrix.read_bytes()[:-150])
    with pytest.raises(ct.InputError, match=r"matrix\.tsv"):
        summarize(matrix, cell_labels=meta)


@pytest.fixture(scope="module")
def pure():
    """TPM of three sorted types."""
    values = np.random.default_rng(0).lognormal(0, 2, (400, 3))
    genes = [f"G{gene}" for gene in range(400)]
    return pd.DataFrame(1e6 * values / values.sum(axis=0), genes, ["B", "NK/T", "Mono"])


@pytest.mark.parametrize(
    "header",
    [["B", "NK/T", "Mono"] * 2, [f"{t}_rep{n}" for n in "12" for t in ("B", "NK/T", "Mono")]],
)
def test_replicates_are_rescaled_and_pooled(pure, given, header):
    table = pd.concat([pure, 7 * pure], axis=1).set_axis(header, axis=1)
    moments = summarize_profiles(given(table))
    assert (moments.kind, moments.unit, list(moments.cells)) == ("profiles", "umi", [2, 2, 2])
    np.testing.assert_allclose(moments.sums.T, 2 * pure[moments.groups["cell_type"]], rtol=1e-6)


def test_profiles_with_a_label_table(pure, given):
    counts = pd.concat([pure, 3 * pure], axis=1).round().set_axis(list("abcdef"), axis=1)
    labels = pd.DataFrame({"sort": [*pure, *pure], "who": list("xxxyyy")}, list("abcdef"))
    moments = summarize_profiles(
        given(counts), cell_labels=labels[::-1], cell_type="sort", sample="who"
    )
    assert (moments.unit, list(moments.samples), len(moments.groups)) == ("reads", ["x", "y"], 6)
    np.testing.assert_allclose(moments.totals, 1e6)


@pytest.mark.parametrize("method", ["nnls", "redeconv", None])
def test_profiles_give_cell_fractions_only_with_sizes(pure, method):
    sizes, truth = pd.Series([1, 2, 5], pure.columns), pd.Series([0.5, 0.3, 0.2], pure.columns)
    rna = truth * sizes / (truth @ sizes)
    bulk, options = (pure @ rna).to_frame("mix"), {"method": method} if method else {}

    result = ct.deconvolve(bulk, ct.Reference.from_profiles(pure), unit="tpm", **options)
    np.testing.assert_allclose(result.rna_fractions.loc["mix", rna.index], rna, atol=0.01)
    with pytest.raises(ct.InputError, match="`cell_sizes`"):
        _ = result.fractions
    sized = ct.Reference.from_profiles(pure, cell_sizes=sizes)
    result = ct.deconvolve(bulk, sized, unit="tpm", **options)
    np.testing.assert_allclose(result.fractions.loc["mix", truth.index], truth, atol=0.01)


def test_the_unit_of_real_profiles(shared):
    folder = shared / "data/bulk/finotello"
    counts = pd.read_csv(folder / "counts.tsv.gz", sep="\t", index_col=0)
    sources = (counts, 1e6 * counts / counts.sum(), folder / "tpm.tsv.gz")
    assert [summarize_profiles(source).unit for source in sources] == ["reads", "reads", "umi"]
    assert ct.Reference.from_profiles(counts, unit="umi").decisions == []


def test_profiles_with_gaps_logs_or_nothing(pure):
    gapped = pure.copy()
    gapped.iloc[0, 1] = np.nan
    assert list(summarize_profiles(gapped).genes.index) == list(pure.index[1:])
    with pytest.raises(ct.InputError, match="log"):
        summarize_profiles(np.log2(pure + 1))
    with pytest.raises(ct.InputError, match="no counts for 'Mono'"):
        summarize_profiles(pure.assign(Mono=0.0))
