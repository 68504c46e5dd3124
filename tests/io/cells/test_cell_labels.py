"""Labels: from columns, from a table joined by name, and the groups that they make."""

import anndata
import numpy as np
import pandas as pd
import pytest
from cell_fixtures import LABELS, assert_moments_of, small_cells

import celltally as ct
from celltally._utils.decisions import recording
from celltally.reference.counting.assembly import summarize


@pytest.fixture
def cells():
    return small_cells()


@pytest.fixture
def bare(cells):
    return anndata.AnnData(cells.X, cells.obs[[]], cells.var)


@pytest.fixture(params=["memory", "file"])
def saved(request, tmp_path):
    def save(adata):
        if request.param == "memory":
            return adata
        with anndata.settings.override(allow_write_nullable_strings=True):
            adata.write_h5ad(tmp_path / "c.h5ad", convert_strings_to_categoricals=False)
        return tmp_path / "c.h5ad"

    return save


def test_a_wrong_or_missing_column_lists_the_columns(cells, saved):
    for options in ({"cell_type": "celltype"}, {"cell_type": "cell_type", "sample": "x"}, {}):
        with pytest.raises(ct.InputError, match="'cell_type', 'donor'"):
            summarize(saved(cells), **options)
    with pytest.raises(ct.InputError, match="name of a column"):
        summarize(cells, cell_type=cells.obs["cell_type"])


@pytest.mark.parametrize(
    ("column", "names"),
    [
        (["0", "NK/T", "CD4+ T (naive)", "NA", "01", "Müller"], None),
        ([0, 1, 10], ["0", "1", "10"]),
        ([0.0, 1.5, np.nan], ["0", "1.5"]),
        (pd.array([3, None, 4], "Int64"), ["3", "4"]),
        (pd.array(["a", None, "b"], "string"), ["a", "b"]),
        (pd.Categorical([1, 2, None], [1, 2, 3]), ["1", "2"]),
        ([True, False], ["True", "False"]),
        (["a", "nan", "", "b"], ["a", "b"]),
    ],
)
def test_labels_come_back_exactly_and_missing_ones_make_no_type(cells, saved, column, names):
    names = names or column
    cells.obs["cell_type"] = pd.Series(column).array.take(np.arange(120) % len(column))
    with recording() as record:
        moments = summarize(saved(cells), **LABELS)
    assert set(moments.cell_types) == set(names)
    missing = 120 - 120 * len(names) // len(column)
    assert moments.cells.sum() == 120 - missing
    assert any(f"left out {missing} of 120" in line for line in record.decisions) == bool(missing)


def test_stray_spaces_do_not_split_a_type(cells):
    spaced = cells.copy()
    spaced.obs["cell_type"] = cells.obs["cell_type"].astype(str)
    spaced.obs.iloc[[0, 2], 0] = ["B ", "CD4+\N{NO-BREAK SPACE}T (naive)"]
    assert_moments_of(summarize(spaced, **LABELS), cells)


def test_without_a_sample_column_there_is_one_sample(cells):
    with recording() as record:
        assert_moments_of(summarize(cells, cell_type="cell_type"), cells, sample=None)
    assert "`sample` is not set to 'donor'" in record.decisions[0]


def test_no_type_or_donor_vanishes(cells):
    obs = cells.obs.astype(str)
    obs.loc[(obs["donor"] == "d2") & (obs["cell_type"] == "B"), "cell_type"] = "only in d2"
    obs.iloc[0] = ["one cell", "01"]
    obs.iloc[1] = ["NK/T", "donor of one cell"]
    cells.obs = obs
    reference = ct.Reference.from_cells(cells, **LABELS)
    assert_moments_of(reference.moments, cells)
    assert (reference.sizes > 0).all()


def test_a_sample_that_shares_no_type_is_named(cells):
    cells.obs["cell_type"] = np.where(cells.obs["donor"] == "d3", "own", cells.obs["cell_type"])
    with pytest.raises(
        ct.InputError, match=r"'d3' shares no cell type.*`cell_sizes`.*`same_scale`"
    ):
        ct.Reference.from_cells(cells, **LABELS)


def test_a_sample_for_each_cell_is_refused(cells):
    cells.obs["barcode"] = cells.obs_names
    with pytest.raises(ct.InputError, match=r"`sample` column .* 120 values for 120 cells"):
        summarize(cells, cell_type="cell_type", sample="barcode")


def test_thin_types_and_twins_are_named_and_can_be_dropped_or_merged(toy):
    cells = toy.cells.copy()
    labels = cells.obs["cell_type"].to_numpy(object)
    labels[np.flatnonzero(labels == "T cell")[::2]] = "twin"
    labels[:3] = "thin"
    cells.obs["cell_type"] = labels
    reference = ct.Reference.from_cells(cells, **LABELS)
    with pytest.warns(ct.CelltallyWarning) as caught:
        ct.deconvolve(toy.bulk, reference, unit="tpm", method="nnls")
    said = " ".join(str(warning.message) for warning in caught)
    assert "'thin'" in said
    assert "'T cell' from 'twin'" in said
    mended = reference.revised(drop_types="thin", merge_types={"T cell": ["T cell", "twin"]})
    assert_moments_of(mended.moments, toy.cells[3:])


TABLES = {
    "by name, in another order": lambda obs: obs[::-1],
    "names in a column": lambda obs: obs.reset_index(names="barcode")[
        ["donor", "barcode", "cell_type"]
    ],
    "with other columns": lambda obs: obs.assign(umap=0.5, phase="G1"),
    "ReDeconv's order": lambda obs: obs.set_axis(["subset", "mouse"], axis=1),
    "repeated rows": lambda obs: pd.concat([obs, obs[:5]]),
    "more cells": lambda obs: pd.concat([obs, obs.rename(lambda name: f"other{name}")]),
    "R's dots": lambda obs: obs.rename(lambda name: name.replace("-", ".")),
    "no suffix": lambda obs: obs.rename(lambda name: name.removesuffix("-1")),
}


@pytest.mark.parametrize("table", TABLES)
@pytest.mark.parametrize("as_file", [False, True])
def test_a_label_table_is_joined_by_name(cells, bare, tmp_path, table, as_file):
    labels = TABLES[table](cells.obs)
    if as_file:
        labels.to_csv(tmp_path / "labels.csv")
        labels = tmp_path / "labels.csv"
    assert_moments_of(summarize(bare, cell_labels=labels), cells)


def test_a_series_or_a_mapping_labels_the_cells_beside_their_own_columns(cells):
    labels = cells.obs["cell_type"].rename(None)[10:]
    source = anndata.AnnData(cells.X, cells.obs[["donor"]], cells.var)
    for given in (labels, labels.to_dict()):
        assert_moments_of(summarize(source, cell_labels=given, sample="donor"), cells[10:])


def test_rs_missing_label_in_a_file_is_no_type(cells, bare, tmp_path):
    cells.obs.iloc[:4, 0] = np.nan
    cells.obs.to_csv(tmp_path / "labels.tsv", sep="\t", na_rep="NA", index_label=False)
    assert_moments_of(summarize(bare, cell_labels=tmp_path / "labels.tsv"), cells[4:])


def test_label_tables_that_cannot_be_used(cells, bare, tmp_path):
    obs = cells.obs
    obs.to_csv(tmp_path / "headless.csv", header=False)
    chance = obs.rename(lambda name: name if name < "ACGT10" else f"other{name}")
    for labels, message in (
        (None, "carries no labels.*`cell_labels`"),
        (chance, "names 1 of the cells .*'otherACGT1N-1'.*'ACGT1N-1'"),
        (obs.reset_index(drop=True), "names 0 of the cells"),
        (pd.concat([obs, obs[:1].assign(cell_type="x")]), "several cells named 'ACGT0N-1'"),
        (obs.set_axis(["a", "b"], axis=1).assign(c="c"), "set `cell_type` to .*'a', 'b', 'c'"),
        (tmp_path / "headless.csv", "give it a header"),
        (obs["cell_type"].to_numpy(), "must name the cells"),
    ):
        with pytest.raises(ct.InputError, match=message):
            summarize(bare, cell_labels=labels)
