import csv

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from celltally._utils.threads import using_threads
from celltally.io.output.text_table import write_tsv

MIXED = pd.DataFrame(
    {
        "name": ["01", 'a "b"', "tab\there", "two\nlines", None, " é "],
        "float": [0.1, -0.0, 3.0, np.nan, np.inf, 1 / 3],
        "whole": np.arange(6.0),
        "single": np.float32([0.1, 1, 2.5, np.nan, -7, 1 / 3]),
        "count": [0, -1, 2, 3, 2**62, 5],
        "flag": [True, False] * 3,
        "group": pd.Categorical(["a", None, "b", "a", "a", "b"]),
        "nullable": pd.array([1, None, 3, 4, 5, 6], "Int64"),
        "string": pd.array(["x", None, "", "y", "z", "NA"], "string"),
        'any "thing"': [1, 2.5, "x", np.nan, True, pd.NA],
    }
)


@pytest.mark.parametrize(
    "table",
    [MIXED, MIXED[:0], MIXED[["name"]], MIXED[["float"]], MIXED.iloc[::-2, [1, 1, 0, 4, 2]]],
)
@pytest.mark.parametrize("threads", [1, 3])
def test_the_text_is_that_of_pandas(table, threads, tmp_path, monkeypatch):
    monkeypatch.setattr("celltally.io.output.text_table._BLOCK_CELLS", 20)
    with using_threads(threads):
        write_tsv(tmp_path / "table.tsv", table)
    expected = table.to_csv(sep="\t", index=False, lineterminator="\n")
    assert (tmp_path / "table.tsv").read_bytes() == expected.encode()


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.lists(st.tuples(st.text(), st.floats(allow_nan=False)), min_size=1))
def test_any_name_and_number_reads_back(tmp_path_factory, rows):
    path = tmp_path_factory.getbasetemp() / "any.tsv"
    write_tsv(path, pd.DataFrame(rows))
    with path.open(encoding="utf-8", newline="") as file:
        _, *read = csv.reader(file, delimiter="\t")
    assert [(name, float(number)) for name, number in read] == rows
    assert not any(number.lstrip("-").isdecimal() for _, number in read)
