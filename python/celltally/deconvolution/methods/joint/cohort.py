"""The cohort step: samples from one protocol show together how it departs from the reference."""

from collections.abc import Callable

import numpy as np

from celltally import _core
from celltally._utils.arrays import Flags, Floats, Integers
from celltally._utils.threads import workers

from .model import Model, Samples, shares_of
from .panel import Panel

_MAX_TEACHERS = 100  # this many settle a gene's bias, and keep the rounds' cost bounded
_MOST_ROUNDS, _FEWEST_ROUNDS, _STEPS_PER_ROUND = 20, 1, 2
_FLOOR = 1e-5
_BIAS_SD, _SHIFT_SD, _NOISE_SD = 2.0, 0.13, 0.35  # priors, on the log scale
_OUTLYING_BIAS = 10  # the squared bias that halves a weight
_SCALE_SD = 0.3  # the prior of a type's log scale, at a misfit of one
_MIN_EVEN_GENES, _EVEN_VARIANCE = 20, 0.005


def choose_teachers(misfit: Floats) -> Integers:
    """The samples to learn from: a fair subset that does not depend on their order or names."""
    count = min(len(misfit), _MAX_TEACHERS)
    ranks = (np.arange(count) + 0.5) * len(misfit) / count
    return np.argsort(misfit, kind="stable")[ranks.astype(int)]


def fit_cohort(
    panel: Panel,
    weight: Floats,
    samples: Samples,
    start: Floats,
    teachers: Integers,
    misfit: float,
    advance: Callable[[float], None],
) -> tuple[Floats, Flags]:
    """The amounts of RNA in one batch's samples, and whether each fit converged."""
    taught, scale_sd = samples.take(teachers), _SCALE_SD * misfit**2
    amounts = Model(panel.markers.mean, weight).fit(taught, start[teachers]).amounts
    for count in range(_rounds(panel, weight, taught, amounts)):
        model = _learn_genes(panel, weight, taught, amounts)
        amounts = model.fit(taught, amounts, max_steps=_STEPS_PER_ROUND).amounts
        if count == 0:
            amounts = amounts * _learn_scales(panel, taught, amounts, scale_sd)
    fits = _learn_genes(panel, weight, taught, amounts).fit(samples, start, advance=advance)
    scales = _learn_scales(panel, taught, fits.amounts[teachers], scale_sd)
    return fits.amounts * scales, fits.converged


def _rounds(panel: Panel, weight: Floats, samples: Samples, amounts: Floats) -> int:
    """Each round trades some of the reference for the cohort, and for its noise.

    So there are more of them the more the samples' residuals agree.
    """
    residuals = _log_residuals(samples.values, panel.markers.mean, amounts, samples.limits)
    residuals = np.nan_to_num(residuals)
    agreement = weight @ residuals.mean(axis=0) ** 2 / (weight @ (residuals**2).mean(axis=0))
    return max(_FEWEST_ROUNDS, round(_MOST_ROUNDS * agreement**4))


def _log_residuals(values: Floats, profiles: Floats, amounts: Floats, limits: Floats) -> Floats:
    floors = np.maximum(_FLOOR * amounts.sum(axis=1), limits)[:, None]
    return np.log((values + floors) / (amounts @ profiles.T + floors))


def _learn_genes(panel: Panel, weight: Floats, samples: Samples, amounts: Floats) -> Model:
    genes = _core.fit_genes(
        panel.markers.mean,
        _FLOOR,
        samples.values,
        samples.limits,
        amounts,
        _BIAS_SD,
        _SHIFT_SD,
        _NOISE_SD,
        workers(),
    )
    trusted = weight / (1 + genes.bias**2 / _OUTLYING_BIAS)
    return Model(genes.profiles, trusted, _FLOOR * np.exp(genes.bias), genes.noise)


def _learn_scales(panel: Panel, samples: Samples, amounts: Floats, prior_sd: float) -> Floats:
    """A factor per type that makes the fitted total follow the evenly expressed genes.

    If a type's markers overstate it, the fit overstates the total in the samples rich in it.
    """
    measured = (samples.even_values > 0).any(axis=0)
    if measured.sum() < _MIN_EVEN_GENES:
        return np.ones(amounts.shape[1])
    values = samples.even_values[:, measured]
    residuals = _log_residuals(values, panel.even[measured], amounts, samples.limits)
    residuals -= np.nanmean(residuals, axis=0)
    scatter = np.nanvar(residuals - np.nan_to_num(residuals).mean(axis=1, keepdims=True), axis=0)
    precision = ~np.isnan(residuals) / (scatter + _EVEN_VARIANCE)
    excess = np.nansum(residuals * precision, axis=1) / precision.sum(axis=1).clip(1e-9)
    shares = shares_of(amounts)
    design = prior_sd * (shares - shares.mean(axis=0))
    return np.exp(prior_sd * _ridge_regression(design, excess - excess.mean()))


def _ridge_regression(design: Floats, target: Floats) -> Floats:
    """The posterior mean of standard normal coefficients, averaged over the unknown noise."""
    left, singular, right = np.linalg.svd(design, full_matrices=False)
    along = left.T @ target
    noise = np.geomspace(0.01, 0.5, 40)[:, None] ** 2
    spread = noise + singular**2
    across = (target @ target - along @ along) / noise + (len(target) - 1) * np.log(noise)
    deviance = (along**2 / spread + np.log(spread / noise)).sum(axis=1) + across[:, 0]
    posterior = np.exp((deviance.min() - deviance) / 2)
    return right.T @ (np.average(singular / spread, axis=0, weights=posterior) * along)
