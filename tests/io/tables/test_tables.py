import gzip

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from celltally import InputError
from celltally.io.tables import text_matrix
from celltally.io.tables.side_tables import numeric, read_table

ROWS = [["01", "NA", "1e3"], ["NA", "é, b", None], ["1e3", "007", "x"]]
SHEET = pd.DataFrame(ROWS, columns=["sample", "group", "code"]).set_index("sample")


def cells(table):
    return table.reset_index().replace({np.nan: None}).to_numpy().tolist()


def read(tmp_path, text, **options):
    (tmp_path / "table.txt").write_text(text, encoding="utf-8")
    return read_table(tmp_path / "table.txt", what="the table", **options)


@pytest.mark.parametrize(
    "text",
    [
        SHEET.to_csv(),
        SHEET.to_csv(sep=";"),
        SHEET.to_csv(sep="\t", quoting=1),
        SHEET.to_csv(sep="\t", index_label=False),
        "\ufeff" + SHEET.to_csv(lineterminator="\r\n"),
        "# made today\nMy study\n\n" + SHEET.to_csv(sep="\t") + "\n\n",
        "My study,,\nExported,today,\n,,\n" + SHEET.to_csv() + ",,\n",
        "#" + SHEET.to_csv(sep="\t"),
        "".join(f",{line},\n" for line in SHEET.to_csv().splitlines()),
    ],
)
def test_text_comes_back_exactly(tmp_path, text):
    table = read(tmp_path, text)
    assert cells(table) == ROWS
    assert list(table.columns) == ["group", "code"]


def test_workbooks_gzip_and_frames_read_alike(tmp_path):
    SHEET.to_excel(tmp_path / "sheet.xlsx", startrow=2, startcol=1)
    SHEET.to_csv(tmp_path / "sheet.csv.gz")
    for source in (tmp_path / "sheet.xlsx", tmp_path / "sheet.csv.gz", SHEET, SHEET.reset_index()):
        assert cells(read_table(source, what="the sheet")) == ROWS


@pytest.mark.parametrize(
    "text",
    [
        "type\tsize\nB cell\t1.5\nNK/T\t2\n",
        "B cell,1.5\nNK/T,2\n",
        "Cell sizes\ntype;size\nB cell;1,5\nNK/T;2\n",
        '"x"\n"B cell"\t1.5\n"NK/T"\t2\n',
    ],
)
def test_a_list_of_numbers_needs_no_header(tmp_path, text):
    for table in (read(tmp_path, text), read_table({"B cell": 1.5, "NK/T": 2}, what="sizes")):
        assert numeric(table, what="sizes").iloc[:, 0].to_dict() == {"B cell": 1.5, "NK/T": 2}


@given(st.lists(st.floats(allow_nan=False), min_size=1))
def test_numbers_in_memory_lose_no_digit(values):
    table = read_table(pd.Series(values), what="values")
    assert numeric(table, what="values").iloc[:, 0].tolist() == values


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        (["0,25", "1,234", "NA"], [0.25, 1.234, np.nan]),
        (["1,234.5", "1,234", " 2 "], [1234.5, 1234, 2]),
        (["1.234,5", "1.234", "2,5e-1"], [1234.5, 1234, 0.25]),
        (["1,234,567", "1,234", "12"], [1234567, 1234, 12]),
        (["1 234,5", "#N/A", "-"], [1234.5, np.nan, np.nan]),
    ],
)
def test_decimal_marks_and_grouped_digits(written, expected):
    assert_array_equal(numeric(pd.DataFrame({"v": written}), what="t")["v"], expected)


@pytest.mark.parametrize(
    ("written", "message"),
    [
        (["1", "two"], "row 'b', column 'v' of the sizes holds 'two'"),
        (["2", "1,234"], "'1,234', where ',' could mark decimals or thousands"),
        (["0.5", "1,5"], "holds '1,5'"),
    ],
)
def test_a_doubtful_number_is_named(written, message):
    with pytest.raises(InputError, match=message):
        numeric(pd.DataFrame({"v": written}, ["a", "b"]), what="the sizes")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("empty.csv", b"\n\n", "is empty"),
        ("header.csv", b"sample,group\n", "no rows"),
        ("binary.csv", bytes(range(256)), "cannot be read as text"),
        ("cut.csv.gz", gzip.compress(b"sample,group\na,b\n", mtime=0)[:-12], "cannot read"),
        ("cut.xlsx", b"PK\x03\x04sample", "cannot read the workbook"),
        ("ragged.csv", b"sample,group\na,b\nc,d,e\nf,g\n", "row 'c' .* has 3 cells"),
    ],
)
def test_unreadable_files_are_named(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=message):
        read_table(tmp_path / name, what="the sheet")


def test_a_wide_matrix_comes_in_blocks_under_repeated_names(tmp_path, monkeypatch):
    monkeypatch.setattr(text_matrix, "_BLOCK_CHARACTERS", 2000)
    values = np.random.default_rng(0).poisson(3, (40, 300)).astype(float)
    values[33, 7] = np.nan
    frame = pd.DataFrame(values, [f"G{n}" for n in range(40)], ["T", "NK cell", "0"] * 100)
    frame.to_csv(tmp_path / "cells.txt", sep="\t", index_label=False)
    matrix = text_matrix.open_matrix(tmp_path / "cells.txt")
    genes, blocks = zip(*matrix.blocks(), strict=True)
    assert matrix.columns == list(frame.columns)
    assert len(blocks) > 10
    assert list(pd.concat(genes).index) == list(frame.index)
    assert_array_equal(np.vstack(blocks), values)
