import json

import numpy as np
import pandas as pd
import pytest
from anndata import AnnData
from numpy.testing import assert_allclose

import celltally as ct

TYPES = ["a1", "a2", "b1", "b2", "b3", "c"]
FLAT = {"A": ["a1", "a2"], "B": ["b1", "b2", "b3"]}
DEEP = {"A": ["a1", "a2"], "B": ["b1", {"inner": ["b2", "b3"]}], "C": ["c"]}


@pytest.fixture(scope="module")
def relatives():
    """Three lineages, whose members differ in one gene in twenty."""
    random = np.random.default_rng(0)
    lineages = random.lognormal(0, 1, 1200) * random.lognormal(0, 1, (3, 1200))
    profiles = lineages[[0, 0, 1, 1, 1, 2]] * np.where(random.random((6, 1200)) < 0.025, 6, 1)
    types, donors = np.tile(np.arange(6), 200), np.repeat(np.arange(4), 300)
    counts = random.poisson(profiles[types] * random.lognormal(0, 0.1, (4, 1200))[donors])
    obs = pd.DataFrame({"cell_type": np.array(TYPES)[types], "donor": donors}).rename(index=str)
    cells = AnnData(counts, obs, pd.DataFrame(index=[f"g{i}" for i in range(1200)]))
    truth = random.dirichlet(np.full(6, 2), 10)
    truth[0] = [0.7, 0.3, 0, 0, 0, 0]
    bulk = pd.DataFrame(
        (truth @ profiles).T * random.lognormal(0, 0.1, (1200, 10)), cells.var_names
    )
    return bulk, ct.Reference.from_cells(cells, cell_type="cell_type", sample="donor"), truth


def fit(relatives, **options):
    return ct.deconvolve(*relatives[:2], method="music", unit="tpm", **options)


@pytest.mark.parametrize("tree", [FLAT, DEEP, "auto"])
def test_close_relatives_are_recovered_and_each_group_sums_to_its_share(relatives, tree):
    result = fit(relatives, tree=tree)
    assert ((result.fractions - relatives[2]) ** 2).mean(axis=None) ** 0.5 < 0.02
    shares = result.fractions.join(result.tables["group_fractions"].set_index("sample"))
    groups = result.tables["tree"].groupby("group")["member"]
    assert len(groups) == (3 if tree is DEEP else 2)
    for group, members in groups:
        assert_allclose(shares[members].sum(axis=1), shares[group], atol=1e-9)


def test_the_found_tree_holds_the_lineages(relatives):
    groups = fit(relatives, tree="auto").tables["tree"].groupby("group")["member"]
    assert sorted(sorted(members) for _, members in groups) == list(FLAT.values())


def test_the_first_stage_is_music_on_pooled_cells_without_the_markers(relatives, tmp_path):
    markers = {"A": [f"g{i}" for i in range(300)], "B": [f"g{i}" for i in range(200, 600)]}
    (tmp_path / "tree.json").write_text(json.dumps({"groups": FLAT, "markers": markers}))
    result = fit(relatives, tree=tmp_path / "tree.json")
    pooled = fit(relatives, merge_types=FLAT, exclude_genes=markers["A"] + markers["B"])
    assert_allclose(result.tables["group_fractions"][["A", "B"]], pooled.fractions[["A", "B"]])
    assert_allclose(result.fractions, fit(relatives, tree=FLAT, tree_markers=markers).fractions)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"tree": {"A": ["a1", "x"]}}, "names 'x', but the reference's types"),
        ({"tree": {"A": ["a1", "a2"], "B": ["a2", "b1"]}}, "uses 'a2' twice"),
        ({"tree": {"c": ["a1", "a2"]}}, "uses 'c' twice"),
        ({"tree": FLAT, "tree_markers": {"Z": ["g1"]}}, "named for its groups"),
        ({"tree": FLAT, "tree_markers": {"A": ["g1"], "B": ["g2"]}}, "leaves 2 genes"),
        ({"tree_markers": {"A": ["g1"]}}, "needs a `tree`"),
    ],
)
def test_a_faulty_tree_is_refused(relatives, options, message):
    with pytest.raises(ct.InputError, match=message):
        fit(relatives, **options)


@pytest.mark.parametrize("verbatim", [False, True])
def test_it_beats_the_original_programs_tree(shared, public_reference, verbatim):
    cases = json.loads((shared / "accuracy" / "cases.json").read_text())
    case = next(case for case in cases if case["name"] == "finotello-kang")

    def grouped(table, side):
        sums = {name: table[labels[side]].sum(axis=1) for name, labels in case["groups"].items()}
        return pd.DataFrame(sums).apply(lambda row: row / row.sum(), axis=1)

    def scores(fractions):
        estimate = grouped(fractions, "reference")
        truth = pd.read_csv(shared / "data" / case["truth"], sep="\t", index_col=0)
        truth = grouped(truth.loc[estimate.index], "truth")
        return ((estimate - truth) ** 2).mean(axis=None) ** 0.5, estimate.corrwith(truth).mean()

    theirs = pd.read_csv(shared / "expected/finotello_kang_music_tree.tsv", sep="\t", index_col=0)
    ours = ct.deconvolve(
        shared / "data/bulk/finotello/counts.tsv.gz",
        public_reference("kang"),
        method="music",
        tree=shared / "expected/finotello_kang_tree.json",
        unit="reads",
        verbatim=verbatim,
    )
    (our_error, our_r), (their_error, their_r) = scores(ours.fractions), scores(theirs)
    assert our_error < their_error
    assert our_r > their_r
