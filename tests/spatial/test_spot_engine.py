"""The engine's count model, against SciPy and plain NumPy."""

import numpy as np
import pytest
from scipy import optimize, sparse, stats

from celltally import _core

DISPERSION = 0.2


def simulated(types, genes, spots, depth=400):
    random = np.random.default_rng(types)
    profiles = random.dirichlet(np.full(genes, 0.5), types) + 1e-5
    amounts = depth * random.dirichlet(np.full(types, 0.5), spots)
    means = amounts @ profiles * random.gamma(1 / DISPERSION, DISPERSION, (spots, genes))
    return profiles, amounts, random.poisson(means)


def tiles(counts, threads=1):
    rows, genes = sparse.csr_array(counts), counts.shape[1]
    return _core.SpotTiles(
        rows.indptr, rows.indices, rows.data, np.arange(genes), genes, _core.Workers(threads)
    )


def fitted(counts, profiles, prior, threads=1, steps=200):
    start = np.ones(prior.shape) * counts.sum(axis=1, keepdims=True) / len(profiles)
    spots, workers = tiles(counts, threads), _core.Workers(threads)
    return _core.fit_spots(spots, profiles, DISPERSION, prior, start, steps, 1e-5, workers)


@pytest.mark.parametrize(("types", "depth"), [(2, 400), (5, 8), (7, 50_000), (11, 400)])
def test_the_fit_is_the_posterior_mode_that_scipy_finds(types, depth):
    profiles, _, counts = simulated(types, 130, 3, depth)
    prior = np.random.default_rng(0).uniform(0.1, 1, (3, types))
    amounts, converged = fitted(counts, profiles, prior)
    assert converged.all()
    for observed, weights, found in zip(counts, prior, amounts, strict=True):

        def loss(logs, observed=observed, weights=weights):
            odds = 1 / (1 + DISPERSION * np.exp(logs) @ profiles)
            likelihood = stats.nbinom.logpmf(observed, 1 / DISPERSION, odds).sum()
            return -likelihood - weights @ (logs - np.logaddexp.reduce(logs))

        best = np.exp(optimize.minimize(loss, np.full(types, np.log(depth / types))).x)
        np.testing.assert_allclose(found / found.sum(), best / best.sum(), atol=1e-3)


def test_a_spot_does_not_depend_on_its_tile_or_on_threads():
    profiles, _, counts = simulated(4, 200, 50)
    counts[7] = 0
    prior = np.full((50, 4), 0.5)
    amounts, converged = fitted(counts, profiles, prior)
    assert converged.all() and not amounts[7].any()
    np.testing.assert_array_equal(fitted(counts[:2:-1], profiles, prior[3:], 3)[0], amounts[:2:-1])


def test_a_fit_that_runs_out_of_steps_says_so():
    profiles, _, counts = simulated(4, 200, 5)
    assert not fitted(counts, profiles, np.full((5, 4), 0.5), steps=1)[1].any()


@pytest.mark.parametrize("types", [3, 16, 19])
def test_the_sums_by_gene_are_those_of_numpy(types):
    profiles, amounts, counts = simulated(types, 101, 37)
    means = amounts @ profiles
    weights = 1 / (1 + DISPERSION * means)
    expected = profiles * (amounts.T @ (counts * weights / means)), amounts.T @ weights
    one, three = (
        _core.sum_spots_by_gene(tiles(counts), profiles, DISPERSION, amounts, _core.Workers(n))
        for n in (1, 3)
    )
    np.testing.assert_allclose(one, expected, rtol=1e-3)
    np.testing.assert_array_equal(one, three)


def test_tiles_sum_repeated_genes_and_skip_unused_ones():
    rows = sparse.csr_array(np.array([[1, 2, 4, 8], [0, 16, 32, 0]]))
    spots = _core.SpotTiles(
        rows.indptr, rows.indices, rows.data, [1, -1, 0, 1], 2, _core.Workers(1)
    )
    assert spots.totals.tolist() == [13, 32] and spots.gene_totals.tolist() == [36, 9]
