"""What holds for every method."""

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy import sparse

import celltally as ct
from celltally._utils.decisions import recording
from celltally.deconvolution.methods import METHODS

every_method = pytest.mark.parametrize("method", METHODS)


def run(bulk, reference, method, **options):
    return ct.deconvolve(bulk, reference, method=method, unit="tpm", **options)


@every_method
def test_the_truth_is_recovered_as_shares_of_cells_and_of_rna(toy, toy_reference, method):
    result = run(toy.bulk, toy_reference, method)
    tolerance = {"nnls": 0.25, "music": 0.12}.get(method, 0.07)
    assert_allclose(result.fractions, toy.truth, atol=tolerance)
    rna = toy.truth * [1.2, 5, 3, 2.2, 1]
    assert_allclose(result.rna_fractions, rna.div(rna.sum(axis=1), axis=0), atol=tolerance)
    assert list(result.samples.columns[:2]) == ["status", "unexplained"]
    assert (result.samples["status"] == "ok").all()


@every_method
@settings(max_examples=4)
@given(
    seed=st.integers(0, 1000),
    scale=st.sampled_from([1e-6, 0.37, 1e5]),
    layout=st.sampled_from([sparse.csc_matrix, sparse.csr_matrix, lambda x: x.toarray()]),
    threads=st.sampled_from([1, 3]),
)
def test_order_scale_layout_and_threads_change_nothing(
    toy, toy_reference, method, seed, scale, layout, threads
):
    random = np.random.default_rng(seed)
    cells = toy.cells[
        random.permutation(toy.cells.n_obs), random.permutation(toy.cells.n_vars)
    ].copy()
    cells.X = layout(cells.X)
    bulk = scale * toy.bulk.sample(frac=1, random_state=seed).sample(
        frac=1, axis=1, random_state=seed
    )
    reference = ct.Reference.from_cells(
        cells, cell_type="cell_type", sample="donor", threads=threads
    )
    shuffled = run(bulk, reference, method, threads=threads).fractions
    assert list(shuffled.index) == list(bulk.columns)
    assert_allclose(
        shuffled.sort_index(), run(toy.bulk, toy_reference, method).fractions, atol=1e-6
    )


@every_method
def test_an_empty_sample_gets_a_status_and_the_others_finish(toy, toy_reference, method):
    bulk = toy.bulk.copy()
    bulk.insert(1, "zero", 0.0)
    bulk.insert(4, "blank", np.nan)
    with pytest.warns(ct.CelltallyWarning, match="'zero', 'blank'"):
        result = run(bulk, toy_reference, method)
    assert list(result.samples["status"][["zero", "blank"]]) == ["empty", "empty"]
    assert list(result.fractions.index) == list(bulk.columns)
    assert_frame_equal(result.fractions.dropna(), run(toy.bulk, toy_reference, method).fractions)


@pytest.mark.parametrize("method", ["music", "nnls", "redeconv"])
def test_a_missing_value_is_left_out_of_its_sample_alone(toy, toy_reference, method):
    bulk, holes = toy.bulk.copy(), toy.bulk.index[::7]
    bulk.loc[holes, "S03"] = np.nan
    options = {"signature": ct.signature(toy_reference)} if method == "redeconv" else {}
    result = run(bulk, toy_reference, method, **options)
    assert result.samples["missing_genes"].tolist() == [0, 0, len(holes), 0, 0, 0]
    expected = run(toy.bulk, toy_reference, method, **options).fractions
    expected.loc["S03"] = run(bulk.dropna(), toy_reference, method, **options).fractions.loc["S03"]
    assert_allclose(result.fractions, expected, atol=1e-7)


@every_method
def test_restricting_genes_is_cutting_the_bulk(toy, toy_reference, method, tmp_path):
    kept, others = toy.bulk.index[:350], toy.bulk.index[350:]
    (tmp_path / "genes.txt").write_bytes("\r\n".join(kept).encode("utf-8-sig"))
    expected = run(toy.bulk.loc[kept], toy_reference, method).fractions
    for option in ({"genes": tmp_path / "genes.txt"}, {"exclude_genes": others}):
        assert_allclose(
            run(toy.bulk, toy_reference, method, **option).fractions, expected, atol=1e-6
        )


@every_method
def test_merging_and_dropping_types_is_relabelling_the_cells(toy, toy_reference, method):
    cells = toy.cells[toy.cells.obs["cell_type"] != "Macrophage"].copy()
    labels = cells.obs["cell_type"].astype(str)
    cells.obs["cell_type"] = labels.replace({"B cell": "lymphoid", "T cell": "lymphoid"})
    relabelled = ct.Reference.from_cells(cells, cell_type="cell_type", sample="donor")
    changes = {"drop_types": ["Macrophage"], "merge_types": {"lymphoid": ["B cell", "T cell"]}}
    with recording(silent=True):
        assert_frame_equal(
            run(toy.bulk, toy_reference, method, **changes).fractions,
            run(toy.bulk, relabelled, method).fractions,
        )


@every_method
def test_given_cell_sizes_turn_rna_into_cells(toy, toy_reference, method):
    sizes = pd.Series([1, 2, 3, 4, 5], toy_reference.cell_types)
    result = run(toy.bulk, toy_reference, method, cell_sizes=sizes)
    cells = result.rna_fractions / sizes
    assert_allclose(result.fractions, cells.div(cells.sum(axis=1), axis=0))


@every_method
def test_a_result_survives_its_folder(toy, toy_reference, method, tmp_path):
    bulk = toy.bulk.set_axis(["01", "NA", "1e3", 'é\t"x', "sample", "True"], axis=1)
    names = {"sample": ["B cell"], "007": ["T cell"]}
    result = run(bulk, toy_reference, method, merge_types=names)
    result.save(tmp_path / "out")
    loaded = ct.Result.load(tmp_path / "out")
    for name in ("fractions", "rna_fractions", "samples"):
        assert_frame_equal(getattr(loaded, name), getattr(result, name), check_dtype=False)
    assert loaded.tables.keys() == result.tables.keys()
    assert loaded.run == json.loads(json.dumps(result.run, allow_nan=False))
    assert loaded.run["settings"]["merge_types"] == names


@pytest.mark.parametrize("method", ["music", "nnls", "redeconv"])
def test_the_published_methods_warn_of_the_wrong_tissue(shared, public_reference, method):
    blood = shared / "data/bulk/finotello/tpm.tsv.gz"
    assert not run(blood, public_reference("kang"), method).run["warnings"]
    with pytest.warns(ct.CelltallyWarning, match=r"distrust the fractions.*another tissue"):
        result = run(blood, public_reference("baron234"), method)
    assert (result.samples["status"] == "does not fit the reference").all()
    assert (result.samples["unexplained"] > 0.5).all()
    assert_allclose(result.fractions.sum(axis=1), 1)


def test_a_type_with_few_cells_is_named(toy):
    is_b = toy.cells.obs["cell_type"] == "B cell"
    cells = toy.cells[~is_b | (is_b.cumsum() <= 4)]
    reference = ct.Reference.from_cells(cells, cell_type="cell_type", sample="donor")
    with pytest.warns(ct.CelltallyWarning, match="'B cell': under 10 reference cells"):
        result = run(toy.bulk, reference, "redeconv")
    assert "drop_types" in result.run["warnings"][0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "cibersort"}, "`method` must be one of"),
        ({"method": "nnls", "solver": "likelihood"}, "nnls has no option `solver`"),
        ({"method": "redeconv", "solver": "exact"}, "`solver` must be one of"),
        ({"unit": "fpkm"}, "`unit` must be one of"),
        ({"threads": 0}, "`threads` must be a whole number"),
        ({"drop_types": ["NK"]}, "names 'NK', but the reference's types are 'B cell'"),
        ({"drop_types": ["B cell", "T cell", "Fibroblast", "Epithelial"]}, "two or more"),
        ({"merge_types": {"x": ["B cell"], "y": ["B cell"]}}, "'B cell' into two types"),
        ({"cell_sizes": {"B cell": 1, "T cell": 2}}, "no positive size for 'Epithelial'"),
        ({"genes": ["nope"]}, "none of the genes in `genes`"),
        ({"genes": ["GENE0001", "GENE0002"]}, "2 genes .* too few"),
    ],
)
def test_a_wrong_option_is_named(toy, toy_reference, options, message):
    with pytest.raises(ct.InputError, match=message):
        ct.deconvolve(toy.bulk, toy_reference, **{"unit": "tpm", **options})


def test_many_twin_types_share_one_warning(toy):
    cells = toy.cells.copy()
    cells.obs["cluster"] = [f"{name} {i % 5}" for i, name in enumerate(cells.obs["cell_type"])]
    reference = ct.Reference.from_cells(cells, cell_type="cluster")
    with pytest.warns(ct.CelltallyWarning) as caught:
        run(toy.bulk, reference, "nnls")
    (twins,) = [str(each.message) for each in caught if "no gene tells" in str(each.message)]
    assert "more such pairs" in twins


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"tree": "auto"}, "it needs `method` music"),
        ({"genes": 2000}, "`genes` must be a list"),
        ({"exclude_genes": "MT-"}, "neither a file nor a gene"),
        ({"merge_types": ["B cell", "T cell"]}, "`merge_types` must map"),
        ({"cohort": "False"}, "`cohort` must be true or false"),
        ({"verbatim": "no"}, "`verbatim` must be true or false"),
        ({"method": "redeconv", "genes_per_type": "50"}, "must be a whole number"),
        ({"method": "music", "nu": "1e-4"}, "`nu` must be a number"),
    ],
)
def test_an_option_of_the_wrong_type_or_method_is_named(toy, toy_reference, options, message):
    with pytest.raises(ct.InputError, match=message):
        ct.deconvolve(toy.bulk, toy_reference, unit="tpm", **options)


def test_a_numbered_donor_can_be_the_baseline_and_a_percentage_is_no_correlation(toy):
    cells = toy.cells.copy()
    cells.obs["donor"] = cells.obs["donor"].astype("category").cat.codes
    labels = {"cell_type": "cell_type", "sample": "donor"}
    assert ct.Reference.from_cells(cells, **labels, baseline=1).clts.baseline == "1"
    with pytest.raises(ct.InputError, match="from -1 to 1"):
        ct.Reference.from_cells(cells, **labels, min_correlation=95)


@pytest.mark.parametrize("dtype", ["float32", "float64", ">f8"])
@pytest.mark.parametrize("order", ["C", "F"])
def test_the_bulks_layout_in_memory_changes_nothing(toy, toy_reference, dtype, order):
    bulk = pd.concat([toy.bulk.round().add_suffix(f"-{n}") for n in range(12)], axis=1)
    values = np.array(bulk.to_numpy()[::-1], dtype, order=order)[::-1]
    strided = pd.DataFrame(values, bulk.index, bulk.columns, copy=False)
    expected = np.tile(run(toy.bulk.round(), toy_reference, "music").fractions, (12, 1))
    assert_allclose(run(strided, toy_reference, "music").fractions, expected, atol=1e-9)
