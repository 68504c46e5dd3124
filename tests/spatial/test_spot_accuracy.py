"""The public cases of known composition, by their own scorer."""

import json
import runpy
from functools import cache

import anndata
import pandas as pd
import pytest

import celltally as ct

MOST_ERROR = {"own": 8.6, "platform": 12.0, "simulated": 8.3}


@pytest.fixture(scope="module")
def cases(shared):
    """By name: a case, its spots, their truth and its reference."""
    scorer = runpy.run_path(str(shared / "spatial/score.py"))

    def find(name):
        return next(p for root in ("spatial/data", "data") if (p := shared / root / name).exists())

    @cache
    def reference(name):
        return ct.Reference.from_cells(find(name), cell_type="cell_type", sample="sample")

    loaded = {}
    for case in json.loads((shared / "spatial/cases.json").read_text()):
        if "cells" in case:
            spots, truth = scorer["simulate"](anndata.read_h5ad(find(case["cells"])), case, 0)
        else:
            spots = anndata.read_h5ad(find(case["spots"]))
            truth = pd.read_csv(find(case["truth"]), sep="\t", index_col=0)
        loaded[case["name"]] = case, spots, truth, reference(case["reference"])
    return loaded, scorer["accuracy"]


# Some of these references have a type of under ten cells, or two that a panel cannot tell apart.
@pytest.mark.filterwarnings("ignore:.*`merge_types`")
@pytest.mark.parametrize("suite", MOST_ERROR)
def test_the_error_is_within_the_goal(cases, suite):
    loaded, accuracy = cases
    errors = [
        accuracy(ct.deconvolve_spots(spots, reference).fractions, truth, case)["error"]
        for case, spots, truth, reference in loaded.values()
        if case["suite"] == suite
    ]
    assert len(errors) == 4 and sum(errors) / 4 <= MOST_ERROR[suite]


@pytest.mark.parametrize(
    ("spots", "reference"),
    [
        ("kang-pbmc3k", "baron1-baron234"),
        ("baron1-baron234", "kang-pbmc3k"),
        ("baron1-baron234", "pbmc3k-hao"),
        ("lines5-lines3", "kang-pbmc3k"),
        ("pbmc3k-hao", "lines5-lines3"),
    ],
)
def test_a_reference_of_another_tissue_is_refused(cases, spots, reference):
    loaded, _ = cases
    with pytest.raises(ct.InputError, match="another tissue"):
        ct.deconvolve_spots(loaded[spots][1], loaded[reference][3])
