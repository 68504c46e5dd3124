"""The engine's reader of plain numbers, against Python's own."""

import csv

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from celltally import _core


def parse(lines, is_number, threads=1):
    values = np.empty((len(lines), sum(is_number)))
    texts = _core.parse_number_rows(lines, ",", is_number, values, _core.Workers(threads, None))
    return texts, values


@pytest.mark.parametrize("threads", [1, 3])
def test_every_spelling_of_a_number_is_read_exactly(threads):
    spellings = ["0", "0.0", "7", "10.0", "1.05", "007", "-3", "1e-5", "2.5E+3", ".5", "5.", " 4"]
    spellings += ["0.1234567890123456789", "12345678901234567890", "999999999999999", "nan"]
    cells = np.random.default_rng(0).choice(spellings + ["0"] * 40, (100, 30))
    lines = [f'"é,{row}",{",".join(cells[row])},x\n' for row in range(100)]
    texts, values = parse(lines, [False, *[True] * 30, False], threads)
    assert texts == [text for row in range(100) for text in (f"é,{row}", "x")]
    np.testing.assert_array_equal(values, np.vectorize(float)(cells))


@pytest.mark.parametrize("row", ["0,0,0", "0,0,0,", "0,0,0,0,", "0,0,0,0,0", "0,,0,0", "0,NA,0,0"])
def test_a_row_that_is_not_full_and_plain_is_declined(row):
    assert parse(["a,0,0,0,0\n", f"b,{row}\n"], [False, *[True] * 4])[0] is None


@settings(max_examples=150)
@given(st.lists(st.text('01."e- é', max_size=4) | st.just("0"), max_size=6), st.integers(0, 5))
def test_whatever_is_accepted_is_what_python_reads(cells, numbers):
    line = ",".join(cells)
    texts, values = parse([line], [False, *[True] * numbers])
    if texts is not None:
        name, *rest = next(csv.reader([line])) or [""]
        assert (texts, list(values[0])) == ([name], list(map(float, rest)))


def test_the_values_must_fit_the_lines():
    with pytest.raises(ValueError, match="lines by columns"):
        _core.parse_number_rows(["1,2"], ",", [True] * 2, np.empty((1, 1)), _core.Workers(1, None))
