from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import celltally as ct
from celltally.cli import main
from celltally.deconvolution.methods import DEFAULT_METHOD, METHODS
from celltally.evaluation import validation
from celltally.evaluation.folds import plan_folds
from celltally.io.cells.reader import open_cells

LABELS = {"cell_type": "cell_type", "sample": "donor"}
QUICK = LABELS | {"methods": DEFAULT_METHOD, "n_mixtures": 40}


def relabelled(toy, **columns):
    cells = toy.cells.copy()
    cells.obs = cells.obs.astype(str).assign(**columns)
    return cells


def with_twins(toy):
    def split(obs):
        is_other = (obs["cell_type"] == "T cell") & (np.arange(len(obs)) % 2 == 0)
        return obs["cell_type"].mask(is_other, "twin")

    return relabelled(toy, cell_type=split)


def test_distinct_types_are_resolved_in_two_passes(toy):
    cells, passes = open_cells(toy.cells, **LABELS), []
    found = ct.validate(replace(cells, blocks=lambda: passes.append(1) or cells.blocks()))
    assert len(passes) == 2
    assert set(found.overall["method"]) == set(METHODS)
    assert list(found.types["verdict"][:5]) == ["resolved"] * 5
    assert f"With {DEFAULT_METHOD}, this reference resolves all" in found.verdict
    by_row = found.confusion.groupby(["method", "cell_type"])["share"].sum()
    np.testing.assert_allclose(by_row, 1)

    pairs = found.pairs[found.pairs["method"] == "music"]
    wide = pairs.pivot(index="sample", columns="cell_type")
    scored = ct.score(wide["estimate"], wide["truth"]).types
    own = found.types[found.types["method"] == "music"].reset_index()
    pd.testing.assert_frame_equal(own[scored.columns], scored)


def test_the_held_out_donor_is_not_in_the_reference(toy, monkeypatch):
    seen = []

    def spy(bulk, reference, **options):
        seen.append(({name.split()[0] for name in bulk.samples}, reference))
        return ct.deconvolve(bulk, reference, **options)

    monkeypatch.setattr(validation, "deconvolve", spy)
    ct.validate(toy.cells, **QUICK)
    assert len(seen) == 4
    for (donor,), reference in seen:
        rest = ct.Reference.from_cells(toy.cells[toy.cells.obs["donor"] != donor], **LABELS)
        np.testing.assert_array_equal(reference.moments.sums, rest.moments.sums)


def test_a_mixture_learns_nothing_from_the_donors_other_mixtures(toy, monkeypatch):
    def one_by_one(bulk, reference, **options):
        together = ct.deconvolve(bulk, reference, **options)
        first = replace(bulk, values=bulk.values[:, :1], samples=bulk.samples[:1])
        alone = ct.deconvolve(first, reference, **options)
        gaps.append((alone.fractions - together.fractions[:1]).abs().max(axis=None))
        return together

    gaps = []
    monkeypatch.setattr(validation, "deconvolve", one_by_one)
    ct.validate(toy.cells, **QUICK, max_donors=1)
    assert gaps == [pytest.approx(0, abs=1e-5)]


def test_twins_are_named_and_merging_them_helps(toy):
    found = ct.validate(with_twins(toy), **QUICK)
    types = found.types.set_index("cell_type")
    assert set(types.index[types["verdict"] == "unresolved"]) == {"T cell", "twin"}
    assert types.loc[["twin", "T cell"], "confused_with"].to_list() == ["T cell", "twin"]
    assert "partly read as 'twin'" in found.verdict

    revision = {"merge_types": {"T": ["T cell", "twin"]}, "drop_types": "B cell"}
    merged = ct.validate(with_twins(toy), **QUICK, **revision).types
    assert list(merged["cell_type"]) == ["Epithelial", "Fibroblast", "Macrophage", "T"]
    assert set(merged["verdict"]) == {"resolved"}


def test_a_type_of_one_donor_is_untested_and_spoils_no_other(toy):
    obs = toy.cells.obs
    cells = toy.cells[(obs["cell_type"] != "Fibroblast") | (obs["donor"] == "donor1")]
    found = ct.validate(cells, **QUICK)
    verdicts = found.types.set_index("cell_type")["verdict"]
    assert verdicts.pop("Fibroblast") == "untested"
    assert set(verdicts) == {"resolved"}
    assert "Not tested, for lack of cells to hold out: 'Fibroblast'" in found.verdict


def test_one_donor_is_split_and_music_is_left_out(toy):
    cells = toy.cells[toy.cells.obs["donor"] == "donor4"]
    found = ct.validate(cells, cell_type="cell_type", n_mixtures=20)
    assert set(found.pairs["donor"]) == {"half 1", "half 2"}
    assert set(found.overall["method"]) == set(METHODS) - {"music"}
    assert found.overall["rmse"][0] < 0.04
    assert any(line.startswith("music cannot run") for line in found.run["decisions"])
    with pytest.raises(ct.InputError, match=r"music cannot run.*other `methods`"):
        ct.validate(cells, **LABELS, methods="music")


def test_given_sizes_apply_to_the_mixtures_too(toy):
    cells = toy.cells.copy()
    cells.X = cells.X.multiply(1e4 / cells.X.sum(axis=1)).tocsr()
    found = ct.validate(cells, **QUICK, cell_sizes=toy.expression.sum(axis=1))
    assert found.overall["rmse"].item() < 0.03


def test_hundreds_of_donors_cost_two_folds_that_cover_rare_types():
    counts = pd.DataFrame(20, [f"d{n}" for n in range(400)], ["a", "b", "rare", "private"])
    counts.iloc[2:, 2] = counts.iloc[:-1, 3] = 0
    folds = plan_folds(counts, 12, np.random.default_rng(0))
    assert [len(fold.donors) for fold in folds] == [6, 6]
    assert [fold.mixable["rare"].sum() for fold in folds] == [1, 1]
    assert not any(fold.mixable["private"].any() for fold in folds)


def test_what_cannot_be_validated_says_why(toy, toy_reference, tmp_path):
    toy_reference.save(tmp_path / "reference.h5ad")
    for reference in (toy_reference, tmp_path / "reference.h5ad"):
        with pytest.raises(ct.InputError, match="give the cells"):
            ct.validate(reference, cell_type="cell_type", sample="sample")
    with pytest.raises(ct.InputError, match="nothing to mix"):
        ct.validate(toy.cells, cell_type="cell_type", sample="cell_type", same_scale=True)


def test_the_command_prints_the_verdict_and_saves_the_tables(toy, tmp_path, capsys):
    toy.cells.write_h5ad(tmp_path / "cells.h5ad")
    flags = ["--cell-type", "cell_type", "--sample", "donor", "--methods", "nnls"]
    out = tmp_path / "out"
    assert main(["validate", str(tmp_path / "cells.h5ad"), *flags, "--out", str(out)]) == 0
    saved, expected = ct.Validation.load(out), ct.validate(toy.cells, **LABELS, methods="nnls")
    pd.testing.assert_frame_equal(saved.pairs, expected.pairs.reset_index(drop=True))
    assert saved.verdict == expected.verdict
    assert saved.verdict in capsys.readouterr().out
