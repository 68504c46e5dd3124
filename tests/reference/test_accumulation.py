"""The pass over cells, against dense NumPy."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse

from celltally import InputError
from celltally._utils.decisions import recording
from celltally._utils.threads import using_threads
from celltally.data.cells import Block, Cells
from celltally.reference.counting.accumulation import accumulate

LAYOUTS = [sparse.csr_matrix, sparse.csc_array, np.ascontiguousarray, np.asfortranarray]


def labelled(blocks, types, samples=None, genes=None):
    n_genes = max(block.first_gene + block.counts.shape[1] for block in blocks)
    genes = pd.DataFrame(index=genes or [f"g{i}" for i in range(n_genes)])
    samples = pd.Categorical(["s"] * len(types) if samples is None else samples)
    return Cells("cells.h5ad", genes, pd.Categorical(types), samples, lambda: iter(blocks))


def assert_moments(moments, counts, types, samples):
    counts = counts.astype(float)
    kept = pd.notna(types) & counts.any(axis=1)
    assert moments.cells.sum() == kept.sum()
    for row, (sample, name, cells) in enumerate(moments.groups.to_numpy()):
        members = counts[kept & (types == name) & (samples == sample)]
        assert cells == len(members)
        assert_allclose(moments.sums[row], members.sum(axis=0), rtol=1e-13)
        assert_allclose(moments.squares[row], (members**2).sum(axis=0), rtol=1e-13)


@pytest.mark.parametrize("layout", LAYOUTS)
@given(
    seed=st.integers(0, 1000),
    dtype=st.sampled_from(["float32", "float64", "int32", "int64", "uint8", "uint32"]),
    step=st.integers(5, 150),
    by_cell=st.booleans(),
    threads=st.sampled_from([1, 3]),
)
def test_any_layout_block_size_and_thread_count(layout, seed, dtype, step, by_cell, threads):
    random = np.random.default_rng(seed)
    counts = (random.poisson(0.3, (60, 140)) * random.integers(0, 40, (60, 1))).astype(dtype)
    types, samples = random.choice(["a", "b", None], 60), random.choice(["x", "y"], 60)
    if by_cell:
        blocks = [Block(layout(counts[i : i + step]), first_cell=i) for i in range(0, 60, step)]
    else:
        blocks = [Block(layout(counts[:, i : i + step]), first_gene=i) for i in range(0, 140, step)]
    with using_threads(threads):
        assert_moments(accumulate(labelled(blocks, types, samples))[0], counts, types, samples)


@pytest.mark.parametrize("layout", [sparse.csr_array, sparse.csc_array])
@pytest.mark.parametrize("index_type", [np.int32, np.int64])
def test_unsorted_and_repeated_indices_add_before_squaring(layout, index_type):
    matrix = layout(np.ones((3, 3)))
    matrix.data = np.array([1.0, 2, 3, 4, 5, 6, 7, 8, 9])
    matrix.indices = np.array([2, 0, 2, 2, 1, 0, 1, 1, 1], index_type)
    before = matrix.indices.copy()
    types, samples = np.array(["a", "a", "b"]), np.array(["s"] * 3)
    assert_moments(
        accumulate(labelled([Block(matrix)], types))[0], matrix.toarray(), types, samples
    )
    assert (matrix.indices == before).all()


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_repeated_gene_is_summed_within_each_cell(layout):
    counts = np.array([[1, 2, 3, 4, 1], [5, 0, 1, 2, 0]])
    blocks = [Block(layout(counts[:, :2])), Block(layout(counts[:, 2:]), first_gene=2)]
    moments = accumulate(labelled(blocks, ["a", "a"], genes=["q", "p", "q", "r", "p"]))[0]
    assert list(moments.genes.index) == ["q", "p", "r"]
    assert moments.sums.tolist() == [[10, 3, 6]]
    assert moments.squares.tolist() == [[16 + 36, 9, 16 + 4]]


def test_large_counts_do_not_overflow():
    moments = accumulate(labelled([Block(np.full((2, 1), 2**30, np.int32))], ["a", "a"]))[0]
    assert moments.squares.tolist() == [[2.0**61]]


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("value", [-1, np.nan, np.inf])
def test_values_that_are_not_counts_are_refused(layout, value):
    counts = np.ones((4, 5))
    counts[2, 3] = value
    with pytest.raises(InputError, match=r"cells\.h5ad.*negative, missing or infinite"):
        accumulate(labelled([Block(layout(counts))], list("aabb")))


@pytest.mark.parametrize("layout", [sparse.csr_array, sparse.csc_array])
@pytest.mark.parametrize("part", ["indices", "indptr"])
@pytest.mark.parametrize("place", [0, 1, -1])
@pytest.mark.parametrize("value", [-1, 10**6])
def test_broken_sparse_indices_are_refused(layout, part, place, value):
    matrix = layout(np.ones((4, 4)))
    getattr(matrix, part)[place] = value
    with pytest.raises(InputError, match=r"cells\.h5ad.*out of range"):
        accumulate(labelled([Block(matrix)], list("aabb")))


def test_unlabelled_and_empty_cells_are_counted_and_leave_no_type():
    types = pd.Categorical(["a", None, "b", "a"], categories=["a", "b", "unused"])
    with recording() as record:
        moments = accumulate(labelled([Block(np.array([[1], [2], [0], [0]]))], types))[0]
    assert moments.groups.to_numpy().tolist() == [["s", "a", 1]]
    assert "1 of 4 cells of cells.h5ad without a label" in record.decisions[0]
    assert "2 of 4 cells of cells.h5ad without counts" in record.decisions[1]
