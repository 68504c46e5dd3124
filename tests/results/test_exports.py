"""A result as an AnnData, as a workbook and in a notebook."""

import json
from dataclasses import replace
from html.parser import HTMLParser
from pathlib import Path

import anndata
import numpy as np
import openpyxl
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import celltally as ct
from celltally.cli import main
from celltally.io.output import workbook

NAMES = ["01", "=1+1", "SEPT2", "<r><t>x</t></r>", "{=A1}", "https://example.org/1E5"]
MARKUP = "<script>alert(1)</script> & $x$"


@pytest.fixture(scope="module")
def cells(toy):
    cells = toy.cells.copy()
    cells.obs["cell_type"] = cells.obs["cell_type"].astype(str).replace("B cell", MARKUP)
    return cells


@pytest.fixture(scope="module")
def reference(cells):
    return ct.Reference.from_cells(cells, cell_type="cell_type", sample="donor")


@pytest.fixture(scope="module")
def result(toy, reference):
    bulk = toy.bulk.set_axis(NAMES, axis=1).assign(**{MARKUP: 0.0})
    with pytest.warns(ct.CelltallyWarning):
        return ct.deconvolve(bulk, reference, unit="tpm")


@pytest.fixture(scope="module")
def association(result):
    sheet = pd.DataFrame({MARKUP: [MARKUP, "=B2"] * 3}, NAMES)
    return ct.associate(result, sheet, trait=MARKUP)


def test_the_anndata_holds_the_result_and_can_be_written_and_tested(result, association, tmp_path):
    result.to_anndata().write_h5ad(tmp_path / "result.h5ad")
    saved = anndata.read_h5ad(tmp_path / "result.h5ad")
    assert (list(saved.obs_names), list(saved.var_names)) == (
        [*NAMES, MARKUP],
        list(result.fractions),
    )
    assert_array_equal(saved.X, result.fractions)
    assert_array_equal(result.to_anndata(rna=True).X, result.rna_fractions)
    for row in result.intervals.itertuples():
        assert_array_equal(saved.to_df("upper").loc[row.sample, row.cell_type], row.upper)
    assert list(saved.obs["status"]) == ["ok"] * 6 + ["empty"]
    assert saved.var["reference_cells"].sum() == 800
    assert json.loads(saved.uns["celltally"]["run"]) == result.run
    saved.obs[MARKUP] = [MARKUP, "=B2"] * 3 + [None]
    pd.testing.assert_frame_equal(ct.associate(saved, saved, trait=MARKUP).table, association.table)


def test_the_anndata_is_a_copy_and_needs_no_shares_of_cells(result):
    annotated = replace(result, cell_fractions=None, intervals=None).to_anndata()
    assert_array_equal(annotated.X, result.rna_fractions)
    assert not np.shares_memory(annotated.layers["rna_fractions"], result.rna_fractions)


def test_a_result_of_the_first_release_has_every_form(tmp_path):
    old = ct.Result.load(Path(__file__).parents[1] / "saved" / "version1" / "result")
    old.to_anndata().write_h5ad(tmp_path / "old.h5ad")
    old.to_excel(tmp_path / "old.xlsx")
    assert_allclose(
        pd.read_excel(tmp_path / "old.xlsx", index_col=0, engine="openpyxl"), old.fractions
    )
    assert old.fractions.columns[0] in Page(old).text


def test_names_stay_text_in_the_workbook_and_shares_are_numbers(result, association, tmp_path):
    result.to_excel(tmp_path / "result.xlsx")
    book = openpyxl.load_workbook(tmp_path / "result.xlsx")
    header, *rows = book["fractions"].values
    assert header == ("sample", *result.fractions)
    assert [row[0] for row in rows] == [*NAMES, MARKUP]
    assert_allclose(np.array([row[1:] for row in rows], float), result.fractions, 1e-15)
    assert f"Warning: {result.run['warnings'][0]}" in [line for (line,) in book["about"].values]
    association.to_excel(tmp_path / "association.xlsx")
    tests = openpyxl.load_workbook(tmp_path / "association.xlsx")
    assert tests["table"]["C2"].value == "=B2"
    for sheet in (*book, *tests):
        assert not any(cell.data_type == "f" or cell.hyperlink for row in sheet for cell in row)
    with pytest.raises(ct.InputError, match=r"ends in \.xlsx"):
        result.to_excel(tmp_path / "result.csv")


def test_a_table_too_long_for_a_sheet_goes_on_in_the_next(tmp_path, monkeypatch):
    monkeypatch.setattr(workbook, "_MOST_ROWS", 2)
    workbook.write_workbook(tmp_path / "a.xlsx", {"t": pd.DataFrame({"n": [1, np.inf, 3]})}, [])
    book = openpyxl.load_workbook(tmp_path / "a.xlsx")
    assert [list(book[name].values) for name in ("t", "t 2")] == [
        [("n",), (1,), ("inf",)],
        [("n",), (3,)],
    ]


def test_the_shell_writes_the_workbook_and_a_rerun_without_it_takes_it_away(
    toy, toy_reference, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    toy.bulk.to_csv("bulk.csv")
    toy_reference.save("reference.h5ad")
    command = "deconvolve bulk.csv --reference reference.h5ad --unit tpm --method nnls --out out"
    assert main([*command.split(), "--workbook"]) == 0
    assert_allclose(
        pd.read_excel("out/results.xlsx", index_col=0, engine="openpyxl"),
        ct.Result.load("out").fractions,
    )
    assert main(command.split()) == 0
    assert not Path("out/results.xlsx").exists()


class Page(HTMLParser):
    def __init__(self, shown):
        super().__init__()
        self.tags, self.text = set(), ""
        self.feed(shown._repr_html_())

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)

    def handle_data(self, data):
        self.text += data


def test_every_view_shows_a_table_with_the_users_text_as_text(
    cells, reference, result, association
):
    labels = {"cell_type": "cell_type", "sample": "donor"}
    others = [
        ct.signature(reference),
        ct.score(result, result.fractions.dropna()),
        ct.simulate_bulk(cells, **labels, n_mixtures=3),
        ct.validate(cells, **labels, methods=["nnls"], n_mixtures=8),
    ]
    for page in map(Page, (reference, result, association, *others)):
        assert "table" in page.tags and "script" not in page.tags
        assert MARKUP in page.text
    assert "6 ok, 1 empty" in Page(result).text and result.run["warnings"][0] in Page(result).text


def test_the_view_of_a_large_result_is_short(result):
    many = {
        name: pd.concat([getattr(result, name)] * 1000) for name in ("cell_fractions", "samples")
    }
    many = {name: table.set_axis(pd.RangeIndex(7000).astype(str)) for name, table in many.items()}
    text = Page(replace(result, **many)).text
    assert len(text) < 10_000 and "7000 rows" in text
