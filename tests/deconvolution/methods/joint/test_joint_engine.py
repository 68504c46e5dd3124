"""The joint method's kernels against NumPy and SciPy."""

import numpy as np
import pytest
from scipy import optimize

from celltally import _core
from celltally._utils.threads import workers
from celltally.deconvolution.methods.joint.model import Model, Samples


def random_problem(seed, n_samples):
    random = np.random.default_rng(seed)
    profiles = random.lognormal(-7, 2, (300, 4))
    amounts = random.dirichlet([0.3, 1, 1, 1], n_samples)
    return random, profiles, amounts


@pytest.mark.parametrize("seed", range(4))
def test_a_fit_is_the_maximum_that_scipy_finds(seed):
    random, profiles, amounts = random_problem(seed, 1)
    bulk = amounts @ profiles.T * np.exp(0.7 * random.standard_t(3, 300))
    weight, variance = random.random(300), random.uniform(0.3, 1, 300)
    model = Model(profiles, weight, floor=0.0, variance=variance)
    fits = model.fit(Samples(bulk, bulk, np.zeros(1)), tolerance=1e-10)

    def residuals(x):
        return np.log(bulk[0] / (profiles @ x))

    def loss(x):
        return weight @ np.log1p(residuals(x) ** 2 / (5 * variance))

    best = optimize.minimize(loss, np.full(4, 0.25), bounds=[(1e-12, None)] * 4, tol=1e-14).x
    assert fits.converged[0]
    np.testing.assert_allclose(fits.amounts[0], best, atol=1e-5)
    squares = np.average(residuals(fits.amounts[0]) ** 2, weights=weight)
    assert fits.misfit[0] ** 2 == pytest.approx(squares)
    spread = np.cov(np.log([bulk[0], profiles @ fits.amounts[0]]), aweights=weight)
    assert fits.correlation[0] == pytest.approx(spread[0, 1] / np.sqrt(spread.diagonal().prod()))
    assert not model.fit(Samples(bulk, bulk, np.zeros(1)), max_steps=2).converged[0]


def test_a_cohort_gives_back_each_genes_bias_and_noise():
    random, profiles, amounts = random_problem(0, 200)
    bias, noise = random.normal(0, 1, 300), random.uniform(0.1, 0.5, 300)
    bulk = amounts @ profiles.T * np.exp(random.normal(bias, noise, (200, 300)))
    bulk[random.random(bulk.shape) < 0.1] = np.nan
    genes = _core.fit_genes(profiles, 1e-12, bulk, np.zeros(200), amounts, 9, 1e-3, 0.3, workers())
    residuals = np.log(bulk / (amounts @ profiles.T))
    np.testing.assert_allclose(genes.bias, np.nanmean(residuals, axis=0), atol=0.002)
    np.testing.assert_allclose(genes.noise, np.nanvar(residuals, axis=0), atol=0.005)


def test_thin_counts_shrink_and_ample_ones_stay(toy_reference):
    moments, genes = toy_reference.moments, np.flatnonzero(toy_reference.usable_genes)
    profiles = _core.build_profiles(moments.to_engine(), genes, 1.0, workers())
    for code in range(len(moments.cell_types)):
        own = moments.type_codes == code
        shares = moments.sums[own][:, genes] / moments.totals[own, None]
        mean = np.average(shares, axis=0, weights=1 / (1 / moments.cells[own] + 1 / 100))
        np.testing.assert_allclose(profiles.mean[:, code], mean)
    shrunken = _core.shrunken_means(profiles, workers())
    counts = profiles.mean * profiles.cells * profiles.depth
    np.testing.assert_allclose(shrunken[counts > 500], profiles.mean[counts > 500], rtol=1e-3)
    others = (profiles.mean.sum(axis=1, keepdims=True) - profiles.mean) / 4
    thin = (counts < 5) & (profiles.mean < others / 2)
    assert np.median(shrunken[thin] / (profiles.mean[thin] + 1e-12)) > 1.1
