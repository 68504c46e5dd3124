"""The engine's fit and marginal likelihoods, against SciPy and plain integration."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import optimize, stats

from celltally import _core
from celltally._utils.threads import workers
from celltally.type_expression.changes import false_discovery_rates
from celltally.type_expression.model import Model

N, K, VARIANCE = 40, 3, 0.01
TREATED = np.arange(N) % 2


def one_gene(seed, change=(0, 0, 0)):
    """Counts so high, and a variance so sure, that every sample's weight is 1 / VARIANCE."""
    random = np.random.default_rng(seed)
    amounts, levels = random.dirichlet([5] * K, N), 20 + random.normal(0, 0.3, (1, K))
    means = (amounts * np.exp(levels + np.outer(TREATED, change))).sum(axis=1)
    return Model(
        log_counts=np.log(means) + random.normal(0, VARIANCE**0.5, (1, N)),
        amounts=amounts,
        design=(TREATED - 0.5)[:, None],
        sample_weights=np.ones(N),
        levels=np.full((1, K), 20.0),
        effects=np.zeros((1, 1)),
        variance=np.ones(1),
        prior_levels=levels + random.normal(0, 0.1, (1, K)),
        prior_covariance=1 + 0.01 * np.eye(K),
        sampling_variance=np.zeros((1, K)),
        prior_variance=np.ones(1),
        prior_df=1e7,
        dispersion=VARIANCE,
        known_types=K,
        correlation=1.0,
    )


def log_posterior(model, levels, changes):
    """Of levels in the control and changes from there, up to a constant."""
    means = (model.amounts * np.exp(levels + np.outer(TREATED, changes))).sum(axis=1)
    apart = levels - model.prior_levels[0]
    squares = np.sum((model.log_counts[0] - np.log(means)) ** 2) / VARIANCE
    return -(squares + apart @ np.linalg.solve(model.prior_covariance, apart)) / 2


@pytest.mark.parametrize("seed", range(3))
def test_the_fit_is_the_posterior_mode(seed):
    model = replace(one_gene(seed), design=np.empty((N, 0)), effects=np.empty((1, 0)))
    best = optimize.minimize(lambda x: -log_posterior(model, x, np.zeros(K)), model.levels[0])
    assert model.fitted()[0].levels[0] == pytest.approx(best.x, abs=0.005)


@pytest.mark.parametrize("seed", range(3))
def test_the_likelihoods_are_those_of_sampling_from_the_prior(seed):
    size, spread, random = 0.4, 0.2, np.random.default_rng(seed)
    model = one_gene(seed, (size, 0, 0)).fitted()[0]
    hypotheses = _core.Hypotheses(
        np.array([size]), spread, np.array([spread]), -0.5, np.full(K, 1e-6), np.empty((N, 0)), 1
    )
    found = _core.change_likelihoods(model.to_engine(), hypotheses, workers())[0]

    # The common level is integrated exactly, since it only shifts the logarithms.
    levels = model.prior_levels + random.normal(0, 0.1, (20_000, K))
    changes = random.normal(size, spread * size, levels.shape)
    errors = stats.multivariate_normal(cov=VARIANCE * np.eye(N) + 1)
    specificity = K * np.exp(levels) / np.exp(levels).sum(axis=1, keepdims=True)

    def likelihood(pattern, weight=1):
        means = [np.exp(levels + x * changes * pattern) @ model.amounts.T for x in (0, 1)]
        return np.mean(
            weight * errors.pdf(model.log_counts - np.log(np.where(TREATED, *means[::-1])))
        )

    # A fall is out of the question, so each change has half of its likelihood upward.
    expected = [likelihood(np.eye(K)[k], specificity[:, k]) / 2 for k in range(K)]
    expected = np.array([*expected, likelihood(1) / 2, likelihood(0)])
    assert found / found.sum() == pytest.approx(expected / expected.sum(), abs=0.03)


@pytest.mark.parametrize("name", ["log_counts", "design", "effects", "prior_covariance", "levels"])
def test_parts_that_do_not_fit_each_other_are_refused(name):
    model = one_gene(0)
    wrong = np.pad(getattr(model, name), [(0, 1), (0, 1)])
    with pytest.raises(ValueError, match="must"):
        replace(model, **{name: wrong}).fitted()


def test_a_false_discovery_rate_is_the_mean_of_the_surer_calls():
    rates = false_discovery_rates(np.array([0.3, np.nan, 0.0, 0.1, 0.1, 0.6]))
    assert rates == pytest.approx([0.125, np.nan, 0, 0.2 / 3, 0.2 / 3, 0.6], nan_ok=True)
