"""The claims that examples/redeconv_paper.py prints."""

import runpy
from pathlib import Path

import pytest

EXAMPLE = runpy.run_path(Path(__file__).parents[3] / "examples" / "redeconv_paper.py")


def test_a_cp10k_reference_biases_toward_large_cells(toy):
    table = EXAMPLE["type_one"](toy)
    assert table["size"].max() == pytest.approx(5, rel=0.1)
    assert table["CLTS"].abs().max() < 0.15
    expected = table["size"] / table["size"].mean() - 1  # the paper's equation 2
    assert table["CP10K"].to_list() == pytest.approx(expected.to_list(), abs=0.15)


def test_uncorrected_read_counts_bias_toward_long_genes(toy):
    table = EXAMPLE["type_two"](toy)
    assert table["corrected"].abs().max() < 0.15
    assert table["uncorrected"].iloc[0] < -0.3 and table["uncorrected"].iloc[-1] > 0.3


def test_variance_weighting_helps_rare_types(toy):
    errors = EXAMPLE["type_three"](toy).mean()
    assert errors["weighted"] < errors["unweighted"] / 2


def test_clts_restores_the_direction_of_fold_changes(toy):
    right = EXAMPLE["directions"](toy)
    assert right["CLTS"] > 0.97 and right["CP10K"] < 0.7
