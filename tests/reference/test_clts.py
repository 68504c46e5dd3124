import numpy as np
import pandas as pd
import pytest
from anndata import AnnData
from numpy.testing import assert_allclose

import celltally as ct

SIZES = {"a": 100, "b": 300, "c": 200, "d": 500}


def study(*groups, **options):
    """A reference from (sample, depth, types, cells per type), with exact sizes."""
    rows = [(s, k, depth * SIZES[k]) for s, depth, types, n in groups for k in types * n]
    obs = pd.DataFrame(rows, columns=["sample", "cell_type", "total"]).rename(index=str)
    counts = np.outer(obs["total"], [0.1, 0.2, 0.3, 0.4]).round()
    labels = {"cell_type": "cell_type", "sample": "sample", "unit": "umi"}
    return ct.Reference.from_cells(AnnData(counts, obs), **labels, **options)


@pytest.mark.parametrize("name", ["kang", "baron"])
def test_fits_match_the_original_program(shared, public_reference, name):
    expected = pd.read_csv(shared / "expected" / f"{name}_clts.tsv", sep="\t", index_col=0)
    proportional = public_reference(name, verbatim=True).clts.fits.loc[expected.index]
    affine = public_reference(name, verbatim=True, model="affine").clts.fits.loc[expected.index]
    assert_allclose(proportional["slope"], expected["proportional_slope"], atol=1e-4)
    assert_allclose(proportional["correlation"], expected["r_with_baseline"], atol=1e-4)
    assert_allclose(affine["slope"], expected["affine_slope"], atol=1e-4)
    assert_allclose(affine["intercept"], expected["affine_intercept"], atol=0.1)


def test_samples_that_disagree_stay_unless_excluded(public_reference):
    assert len(public_reference("baron").samples) == 4
    strict = public_reference("baron", verbatim=True, min_correlation=0.9)
    assert list(strict.samples) == ["human1", "human3"]


def test_mergeable_samples_are_those_that_correlate(shared, public_reference):
    expected = pd.read_csv(shared / "expected" / "kang_clts.tsv", sep="\t", index_col=0)
    correlation = expected["r_with_baseline"].drop("p101")
    clts = public_reference("kang").clts
    assert_allclose(clts.correlations.loc["p101", correlation.index], correlation, atol=1e-4)
    merged = clts.mergeable.query("baseline == 'p101'")["sample"]
    assert set(merged) == set(correlation.index[correlation >= 0.95])


def test_depth_is_removed_and_size_kept():
    reference = study(("x", 1, "ab", 10), ("y", 2, "abcd", 10), ("z", 5, "cd", 10))
    assert reference.clts.baseline == "y"
    assert_allclose(reference.clts.fits["slope"], [0.5, 1, 2.5])
    assert_allclose(reference.sizes, [200, 600, 400, 1000])


def test_a_sample_is_linked_through_others_or_through_small_groups():
    groups = ("x", 1, "ab", 10), ("y", 2, "bc", 10), ("z", 4, "cd", 10), ("zz", 3, "d", 2)
    fits = study(*groups, baseline="x").clts.fits
    assert_allclose(fits["slope"], [1, 2, 4, 3])
    assert fits["direct"].tolist() == [True, True, False, False]


def test_small_groups_take_no_part_in_the_fit():
    reference = study(("x", 1, "abc", 10), ("y", 2, "ab", 10), ("y", 9, "c", 9), baseline="x")
    assert_allclose(reference.clts.fits["slope"], [1, 2])


def test_the_affine_model_equalizes_sizes_without_negative_counts():
    groups = ("x", 1, "abd", 10), ("y", 3, "a", 10), ("y", 7 / 3, "b", 10), ("y", 2.2, "d", 10)
    reference = study(*groups, model="affine", baseline="x")
    fits = reference.clts.fits
    assert_allclose(fits[["slope", "intercept"]], [[1, 0], [2, 100]], atol=1e-9)
    assert_allclose(fits["offset"], [50 / 4, 0], atol=1e-9)
    assert_allclose(reference.sizes, [150, 350, 550])
    assert_allclose(reference.pooled.mean.sum(axis=1), [150, 350, 550])


def test_an_unlinked_sample_is_an_error_with_two_ways_out():
    groups = ("x", 1, "ab", 10), ("lone", 4, "c", 10)
    with pytest.raises(ct.InputError, match=r"'lone' shares no cell type.*cell_sizes.*same_scale"):
        study(*groups)
    assert_allclose(study(*groups, same_scale=True).sizes, [100, 300, 800])
    sizes = study(*groups, cell_sizes={"a": 1, "b": 3, "c": 2}).sizes
    assert_allclose(sizes / sizes[0], [1, 3, 2])


def test_a_falling_slope_is_an_error():
    with pytest.raises(ct.InputError, match="'y' has cell sizes that do not rise"):
        study(("x", 1, "ab", 10), ("y", 9, "a", 10), ("y", 1, "b", 10), model="affine")


def test_an_unknown_baseline_lists_the_samples():
    with pytest.raises(ct.InputError, match="'q' is not among 'x'"):
        study(("x", 1, "ab", 10), baseline="q")
