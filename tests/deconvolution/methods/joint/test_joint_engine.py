"""The joint method's kernels against NumPy and SciPy."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import optimize

from celltally import _core
from celltally._utils.threads import workers
from celltally.deconvolution.methods.joint.cohort import fit_genes
from celltally.deconvolution.methods.joint.constants import CONSTANTS
from celltally.deconvolution.methods.joint.model import Model, Samples

NO_FLOOR = replace(CONSTANTS, floor=1e-14, degrees_of_freedom=5, noise_correlation=0)


def random_problem(seed, n_samples):
    random = np.random.default_rng(seed)
    profiles = random.lognormal(-7, 2, (300, 4))
    amounts = random.dirichlet([0.3, 1, 1, 1], n_samples)
    return random, profiles, amounts


def samples_of(bulk, unexplained=np.nan):
    return Samples(bulk, np.zeros(len(bulk)), np.full(len(bulk), unexplained))


@pytest.mark.parametrize("seed", range(4))
def test_a_fit_is_the_maximum_that_scipy_finds(seed):
    random, profiles, amounts = random_problem(seed, 1)
    covariates = random.normal(size=(300, 2))
    bulk = amounts @ profiles.T * np.exp(covariates @ [0.3, -0.2] + 0.7 * random.standard_t(3, 300))
    weight, variance = random.random(300), random.uniform(0.3, 1, 300)
    model = Model(NO_FLOOR, profiles, covariates, weight, 2.0, variance)
    fits = model.fit(samples_of(bulk), tolerance=1e-10)

    def residuals(x):
        return np.log(bulk[0] / (profiles @ x[:4])) - covariates @ x[4:]

    def loss(x):
        priors = (x[4:] ** 2).sum() / 2 - 2 * np.log(x[:3].sum() / x[:4].sum())
        return 3 * weight @ np.log1p(residuals(x) ** 2 / (5 * variance)) + priors

    bounds = [(1e-12, None)] * 4 + [(None, None)] * 2
    best = optimize.minimize(loss, np.r_[np.full(4, 0.25), 0, 0], bounds=bounds, tol=1e-14).x
    assert fits.converged[0]
    np.testing.assert_allclose(np.r_[fits.amounts[0], fits.effects[0]], best, atol=1e-5)
    squares = np.average(residuals(best) ** 2, weights=weight)
    assert fits.misfit[0] ** 2 == pytest.approx(squares, rel=1e-4)
    fitted = np.log(profiles @ best[:4])
    spread = np.cov([fitted + residuals(best), fitted], aweights=weight)
    correlation = spread[0, 1] / np.sqrt(spread.diagonal().prod())
    assert fits.correlation[0] == pytest.approx(correlation, rel=1e-4)
    assert not model.fit(samples_of(bulk), max_steps=2).converged[0]


def test_the_scale_is_estimated_and_a_known_share_is_held():
    random, profiles, amounts = random_problem(0, 40)
    bulk = amounts @ profiles.T * np.exp(0.7 * random.standard_t(5, (40, 300)))
    model = Model(NO_FLOOR, profiles, np.empty((300, 0)), np.ones(300))
    assert model.fit(samples_of(bulk)).sd.mean() == pytest.approx(0.7, rel=0.03)
    held = model.fit(samples_of(bulk, 0.3)).amounts
    np.testing.assert_allclose(held[:, -1] / held.sum(axis=1), 0.3, atol=0.005)


def test_a_cohort_gives_back_each_genes_bias_noise_and_foreign_level():
    random, profiles, amounts = random_problem(0, 400)
    bias, noise = random.normal(0, 0.7, 300), random.uniform(0.1, 0.3, 300)
    bulk = amounts @ profiles.T * np.exp(random.normal(bias, noise, (400, 300)))
    bulk[random.random(bulk.shape) < 0.1] = np.nan
    expected, genes = profiles * [1, 1, 1, 2], None
    for _ in range(8):
        genes = fit_genes(expected, samples_of(bulk), amounts, 0.5, NO_FLOOR, genes)
    is_seen = profiles[:, -1] > profiles[:, :-1].mean(axis=1) / 2
    assert np.median(np.abs(genes.bias - bias)) < 0.03
    assert np.median(np.abs(np.log(genes.foreign / profiles[:, -1])[is_seen])) < 0.1
    np.testing.assert_allclose(np.sqrt(genes.noise), noise, rtol=0.2)


def test_profiles_are_the_donors_weighted_means(toy_reference):
    moments, genes = toy_reference.moments, np.flatnonzero(toy_reference.usable_genes)
    profiles = _core.build_profiles(moments.to_engine(), genes, 100, 1.0, workers())
    for code in range(len(moments.cell_types)):
        own = moments.type_codes == code
        shares = moments.sums[own][:, genes] / moments.totals[own, None]
        mean = np.average(shares, axis=0, weights=1 / (1 / moments.cells[own] + 1 / 100))
        np.testing.assert_allclose(profiles.mean[:, code], mean)


def test_the_excess_over_a_fit_is_what_numpy_finds():
    random, profiles, amounts = random_problem(0, 3)
    covariates, effects = random.normal(size=(300, 2)), random.normal(0, 0.3, (3, 2))
    level = amounts @ profiles.T * random.lognormal(0, 1, (3, 300))
    bulk, floors, folds = level * np.exp(effects @ covariates.T), np.full(3, 1e-5), np.full(3, 5.0)
    found = _core.find_excess(
        profiles, covariates, amounts, effects, floors, folds, True, bulk, 2, workers()
    )
    fitted, explained = amounts @ profiles.T + 1e-5, amounts[:, :-1] @ profiles[:, :-1].T
    outlying = (level - 5 * fitted).clip(0).sum(axis=1) / level.sum(axis=1)
    np.testing.assert_allclose(found.outlying, outlying)
    np.testing.assert_array_equal(found.genes, np.argsort(-level / (explained + 1e-5))[:, :2])
    ratios = ((level + 1e-5) / fitted).clip(max=5) @ profiles / profiles.sum(axis=0)
    np.testing.assert_allclose(found.ratios, ratios[:, :-1])
