"""The small tables beside the bulk, in the forms in which people save them."""

import unicodedata

import numpy as np
import pandas as pd
import pytest
from cell_fixtures import LABELS, assert_moments_of, dense, small_cells

import celltally as ct
from celltally.io.spots.space_ranger import Run, read_layout
from celltally.io.tables.lengths import _from_table
from celltally.reference.cell_sizes import read_cell_sizes
from celltally.reference.counting.assembly import summarize
from celltally.results.estimates import read_estimate
from celltally.results.sheet import read_sheet

AMOUNTS = np.arange(500, 2000, 50)
NAMES = pd.Index([f"n{amount}" for amount in AMOUNTS])
TYPES = pd.Index(["B cell", "T cell"])


@pytest.fixture
def saved(tmp_path):
    def save(text, name="table.csv"):
        (tmp_path / name).write_text(text, encoding="utf-8")
        return tmp_path / name

    return save


def with_thousands_points(header, row):
    amounts = (f"{amount:,}".replace(",", ".") for amount in AMOUNTS)
    return "\n".join([header, *map(row.format, NAMES, amounts, strict=True)]) + "\n"


def test_points_that_mark_thousands(saved):
    lengths = saved(with_thousands_points("gene,length", "{},{}"))
    assert list(_from_table(lengths)[1]) == list(AMOUNTS)
    sizes = saved(with_thousands_points("type;size", "{};{}"))
    assert list(read_cell_sizes(sizes, NAMES)) == list(AMOUNTS)
    sheet = saved(with_thousands_points("sample;dose", "{};{}"))
    assert list(read_sheet(sheet, NAMES, trait="dose")["dose"]) == list(AMOUNTS)
    header = "barcode,in_tissue,pxl_row_in_fullres,pxl_col_in_fullres"
    file = saved(with_thousands_points(header, "{},1,7,{}"), "tissue_positions.csv")
    layout = read_layout(Run(file.with_name("matrix.mtx"), ""), NAMES)
    assert list(layout.coordinates[:, 0]) == list(AMOUNTS)


def test_three_decimals_stay_decimals(saved):
    assert list(read_cell_sizes(saved("type,size\nB cell,1.125\nT cell,2\n"), TYPES)) == [1.125, 2]
    assert list(_from_table(saved("gene,length\nA,1.125\nB,0.875\n"))[1]) == [1.125, 0.875]


@pytest.mark.parametrize(
    "text",
    [
        "size,type\n1.5,B cell\n2,T cell\n",
        "cell_type,cells,samples,size\nB cell,80,4,1.5\nT cell,90,4,2\n",
        "Type,Cell size,Remarks\nB\N{NO-BREAK SPACE}cell,1.5,guessed\nT cell,2,\n",
    ],
)
def test_cell_sizes_are_found_by_their_column(saved, text):
    assert list(read_cell_sizes(saved(text), TYPES)) == [1.5, 2]


def test_cell_sizes_among_several_columns_need_their_name(saved):
    with pytest.raises(ct.InputError, match="the columns type and size"):
        read_cell_sizes(saved("type,cells,rna\nB cell,80,1.5\nT cell,90,2\n"), TYPES)


@pytest.mark.parametrize(
    "text",
    [
        "sample,B cell,T cell,Remarks\na,0.25,0.75,checked\nb,0.5,0.5,\n",
        "B cell,T cell,Sample\n0.25,0.75,a\n0.5,0.5,b\n",
        ",sample,B cell,T cell\n1,a,0.25,0.75\n2,b,0.5,0.5\n",
    ],
)
def test_fractions_beside_other_columns(saved, text):
    expected = {"B cell": {"a": 0.25, "b": 0.5}, "T cell": {"a": 0.75, "b": 0.5}}
    assert read_estimate(saved(text)).to_dict() == expected


@pytest.mark.parametrize(("separator", "names"), [(", ", True), (",", False)])
def test_cells_in_rows_with_spaces_or_without_names(saved, separator, names):
    cells = small_cells()
    counts = pd.DataFrame(dense(cells.X), cells.obs_names, cells.var_names)
    text = cells.obs[list(LABELS.values())].join(counts).to_csv(index=names)
    assert_moments_of(summarize(saved(text.replace(",", separator)), **LABELS), cells)


def test_numbered_clusters_in_a_table_of_cells_are_no_gene(saved):
    cells = small_cells()
    cells.obs["cell_type"] = pd.factorize(cells.obs["cell_type"])[0].astype(str)
    counts = pd.DataFrame(dense(cells.X), cells.obs_names, cells.var_names)
    file = saved(cells.obs[list(LABELS.values())].join(counts).to_csv())
    assert_moments_of(summarize(file, **LABELS), cells)


def test_an_accent_encoded_in_two_ways_makes_one_type():
    cells = small_cells()
    forms = [unicodedata.normalize(form, "Müller") for form in ("NFC", "NFD")]
    cells.obs["cell_type"] = np.resize([*forms, "rod"], len(cells))
    assert set(summarize(cells, **LABELS).cell_types) == {forms[0], "rod"}
