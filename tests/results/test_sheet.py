import numpy as np
import pandas as pd
import pytest

import celltally as ct
from celltally.results.design import design_matrix
from celltally.results.sheet import read_sheet

AGES = list(range(30, 62, 2))


def read(values, others=None, **options):
    samples = pd.Index([f"s{n}" for n in range(len(values))], name="sample")
    sheet = pd.DataFrame({"x": values, **(others or {})}, samples)
    return read_sheet(sheet, samples, trait="x", **options)


@pytest.mark.parametrize(
    "groups",
    [
        ["het", "wt", "null"],
        ["WT", "NULL"],
        ["-", "+"],
        ["\N{MINUS SIGN}", "+"],
        ["-", "+", "+/-", "++"],
        ["-", "1+", "2+"],
        ["drug", "-"],
        ["K", "Na"],
        ["AA", "Aa", "aa"],
        ["1.5 mg", "15 mg"],
        ["0 mg", ".5 mg", "5 mg"],
        ["1,5 mg", "15 mg"],
        ["P1_10", "P11_0"],
    ],
)
def test_every_group_is_kept_and_the_baseline_is_the_natural_one(groups):
    found = read(groups * 4)["x"]
    assert list(found) == groups * 4
    assert found.cat.categories[0] == groups[0]


@pytest.mark.parametrize("groups", [["15 mg", "15mg"], ["1.5 mg", "1,5 mg"], ["day.1", "Day 1"]])
def test_two_spellings_of_one_group_are_refused(groups):
    with pytest.raises(ct.InputError, match="look like one group"):
        read(groups * 4)


@pytest.mark.parametrize(
    ("values", "codes"),
    [
        *((AGES, [code]) for code in (-999, "-999.0", -9999, -99, -9, -1, 999, 9999, 999.9, 888)),
        *((AGES, [word]) for word in ("-", "null", "Unknown", "'--", "[Not Available]", "#DIV/0!")),
        (AGES, [-999, -888, 9999, "\N{MINUS SIGN}99"]),
        ([*AGES, 70, 85, 99], [999]),
        ([-2.5, -1, 0.3, 1.2, 2.9], [-999]),
        ([1e6, 3e7, 5e7, 9e7], [-999]),
        ([0, 1] * 4, [-9]),
        ([0, 1] * 4, [99]),
        (["case", "control"] * 4, [-999, "NA", "?"]),
    ],
)
def test_a_code_for_a_missing_value_is_left_out(values, codes):
    assert list(read([*values, *codes, *codes])["x"]) == values


@pytest.mark.parametrize(
    "values",
    [
        [-1, 1] * 3,
        [-1, 0, 1] * 3,
        [-1, 1, 3, 7, 14],
        [0, 1, 3, 9],
        [25, 60, 80, 99],
        [-1200, -999, 40],
        [100, 999, 700, 1500],
    ],
)
def test_a_measured_value_that_looks_like_a_code_is_kept(values):
    assert list(read(values)["x"]) == values


@pytest.mark.parametrize(("values", "code"), [(AGES, 99), ([1, 2] * 4, 9)])
def test_a_doubtful_code_is_the_users_to_settle(values, code):
    with pytest.raises(ct.InputError, match=f"set `missing` to {code} if it is"):
        read([*values, code])
    assert list(read([*values, f"{code}.0"], missing=[str(code)])["x"]) == values
    assert list(read([*values, code], missing=["NA"])["x"]) == [*values, code]


def test_the_users_codes_add_to_the_usual_ones():
    assert list(read([*AGES, "lost", 0, -999], missing=["lost", "0"])["x"]) == AGES


def test_the_numbers_of_groups_are_names():
    batches = [1, 2, 9, 999] * 3
    found = read([*AGES[:12], 50], {"run": [*batches, -999]}, batch="run")
    assert list(found["run"]) == list(map(str, batches))


def test_the_user_can_call_a_group_missing():
    assert list(read(["F", "M", "-"] * 3, missing=["-"])["x"]) == ["F", "M"] * 3


def test_the_design_has_the_trait_first_and_a_batch_as_groups():
    variables = read(["b", "control", "a"] * 4, {"run": np.repeat([7, 8, 9], 4)}, batch="run")
    design = design_matrix(variables, batch="run")
    assert (design.control, design.levels, design.matrix.shape) == ("control", ["a", "b"], (12, 5))
    outcome = np.tile([5, 1, 3], 4) + np.repeat([0, 10, 11], 4)
    np.testing.assert_allclose(np.linalg.pinv(design.matrix)[design.tested] @ outcome, [2, 4])


def test_a_trait_confounded_with_the_batch_is_refused_and_one_batch_is_not():
    variables = read(["a"] * 4 + ["b"] * 4, {"run": np.repeat([1, 2, 3, 4], 2)}, batch="run")
    with pytest.raises(ct.InputError, match="'x' is confounded with the batch 'run'"):
        design_matrix(variables, batch="run")
    variables = read(["a", "b"] * 4, {"run": 1}, batch="run")
    assert design_matrix(variables, batch="run").matrix.shape == (8, 2)
