"""The cohort step: samples from one protocol show together how it departs from the reference.

`learn_bias` estimates that from training samples, and `apply_bias` fits any sample with it.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from celltally._utils.arrays import Flags, Floats, Integers

from .constants import Constants
from .model import Model, Samples, shares_of
from .panel import Panel
from .screening import Screened, even_log_ratios, even_residuals

_STEPS_PER_ROUND, _FIRST_GENE_STEPS, _LONGEST_STEP = 2, 3, 2
_MOST_SDS = 4
_NOISE_SDS = np.geomspace(0.01, 0.5, 40)  # of a sample's total: equally likely beforehand


@dataclass(frozen=True)
class GeneFits:
    """Per gene."""

    bias: Floats  # the log ratio of the bulk to the reference
    foreign: Floats  # the profile of the unexplained RNA
    noise: Floats  # the variance between samples; infinite for a gene that was not estimated


@dataclass(frozen=True)
class Bias:
    """What was learned from one group of samples."""

    genes: GeneFits  # of the panel
    factors: Floats  # for the amounts of the types and of the unexplained RNA
    n_samples: int
    explained_prior: float
    absorbed: float  # the part of the unexplained RNA, as fitted alone, that passed for bias
    apparent: Floats  # per type: how far its share of the RNA moves that fit from the group's mean
    centre: Floats  # the mean residuals of the even genes

    def strength(self, constants: Constants) -> float:
        """From zero for one sample toward one."""
        return float(-np.expm1(-(((self.n_samples - 1) / constants.prior_samples) ** 2)))


def learn_bias(panel: Panel, alone: Model, first: Screened, rows: Integers) -> Bias:
    """Alternate between the genes' terms and the samples' amounts."""
    samples, trends = first.samples.take(rows), alone.covariates
    amounts, effects = first.fits.amounts[rows], first.fits.effects[rows]
    constants, genes, last = panel.constants, None, amounts
    misfit = float(np.median(first.fits.misfit[rows]))
    for count in range(constants.rounds):
        level = samples.without(effects @ trends.T)
        genes = fit_genes(
            alone.profiles, level, amounts, constants.noise_sd * misfit, constants, genes
        )
        # The prior's mean is about the group's: the less there is, the stronger the prior.
        prior = 1 / (_mean_share(amounts) + constants.trace_share)
        fits = _corrected(alone, genes, prior).fit(
            samples.without(genes.bias), np.hstack([amounts, effects]), max_steps=_STEPS_PER_ROUND
        )
        amounts, effects = fits.amounts, fits.effects
        if count == 0:  # the rounds themselves would take very long to move in this direction
            amounts = amounts * _learn_factors(panel, genes, level, amounts, misfit)
        elif 1 < count < constants.rounds - 1:
            amounts = _with_momentum(amounts, last, constants.momentum)
        last = fits.amounts
    assert genes is not None
    factors = _learn_factors(panel, genes, samples.without(effects @ trends.T), amounts, misfit)
    # Only the fits alone can tell of a share that all the samples have.
    kept, least = _mean_share(amounts * factors), _mean_share(first.fits.amounts[rows])
    absorbed = (least - kept) / (least * (1 - kept)) if least > kept else 0.0
    apparent = _apparent_shares(first.fits.amounts[rows])
    centre = even_residuals(panel, first, rows).mean(axis=0)
    return Bias(genes, factors, len(rows), prior, absorbed, apparent, centre)


def apply_bias(
    alone: Model, bias: Bias, first: Screened, rows: Integers, advance: Callable[[float], None]
) -> tuple[Floats, Flags]:
    """The samples' amounts of RNA, and whether each fit converged."""
    amounts = first.fits.amounts[rows]
    fits = _corrected(alone, bias.genes, bias.explained_prior).fit(
        first.samples.take(rows).without(bias.genes.bias),
        np.hstack([amounts, first.fits.effects[rows]]),
        advance=advance,
    )
    own = shares_of(amounts)[:, -1] - shares_of(amounts[:, :-1]) @ bias.apparent
    restored = (bias.absorbed * own).clip(0, 1)
    together = (1 - restored[:, None]) * shares_of(fits.amounts * bias.factors)
    together[:, -1] += restored
    strength = bias.strength(alone.constants)
    shares = strength * together + (1 - strength) * shares_of(amounts)
    return shares * amounts.sum(axis=1, keepdims=True), fits.converged


def fit_genes(
    profiles: Floats,
    samples: Samples,
    amounts: Floats,
    sd: float,
    constants: Constants,
    start: GeneFits | None = None,
) -> GeneFits:
    """Gauss-Newton steps on each gene's bias and log foreign level.

    `sd` is the scale of the bias's prior, a t distribution, and the noise expected beforehand.
    The foreign level may stray farther from its expectation the more the known types differ.
    """
    known, expected = profiles[:, :-1], np.log(profiles[:, -1])
    spread = np.hypot(np.log(known.max(axis=1) / known.min(axis=1)), constants.noise_sd)
    foreign_variance = (constants.foreign_sd * spread) ** 2
    prior_noise = np.full(len(known), sd**2)
    genes = start or GeneFits(np.zeros(len(known)), profiles[:, -1], prior_noise)
    is_known, floors = ~np.isnan(samples.values), samples.floors(amounts, constants)
    values, counts = np.nan_to_num(samples.values), is_known.sum(axis=0)
    explained = amounts[:, :-1] @ known.T + floors
    tail = constants.degrees_of_freedom
    # Errors of the profiles recur in every sample, so many samples tell little more than a few.
    design_effect = 1 + constants.noise_correlation * (counts - 1).clip(0)
    for _ in range(1 if start else _FIRST_GENE_STEPS):
        foreign = amounts[:, -1:] * genes.foreign
        fitted = explained + foreign
        residuals = np.log((values * np.exp(-genes.bias) + floors) / fitted) * is_known
        slopes = foreign / fitted * is_known
        # The samples' fits use the same t loss. With any other, its noise would move the levels.
        weights = (tail + 1) / (tail + residuals**2 / genes.noise) if start else 1.0
        weights = weights * is_known
        pulls, weighted_slopes = weights * residuals, weights * slopes
        bias_ridge = design_effect * genes.noise * (tail + 1) / (tail * sd**2 + genes.bias**2)
        level_ridge = genes.noise / foreign_variance
        bias_pull = pulls.sum(axis=0) - bias_ridge * genes.bias
        level_pull = (slopes * pulls).sum(axis=0)
        level_pull -= level_ridge * (np.log(genes.foreign) - expected)
        bias_curve = weights.sum(axis=0) + bias_ridge
        level_curve = (weighted_slopes * slopes).sum(axis=0) + level_ridge
        cross = weighted_slopes.sum(axis=0)
        determinant = bias_curve * level_curve - cross**2
        bias_step = (level_curve * bias_pull - cross * level_pull) / determinant
        level_step = (bias_curve * level_pull - cross * bias_pull) / determinant
        squares = ((residuals - is_known * bias_step - slopes * level_step) ** 2).sum(axis=0)
        freedom = (counts - 1).clip(0) + constants.prior_samples
        longest = np.maximum(np.abs(bias_step), np.abs(level_step))
        stride = _LONGEST_STEP / longest.clip(_LONGEST_STEP)
        genes = GeneFits(
            genes.bias + stride * bias_step,
            genes.foreign * np.exp(stride * level_step),
            (squares + constants.prior_samples * prior_noise) / freedom,
        )
    return genes


def _with_momentum(amounts: Floats, last: Floats, momentum: float) -> Floats:
    """A type's level and its markers' bias offset each other, so each round moves them little."""
    shares, before = shares_of(amounts[:, :-1]), shares_of(last[:, :-1])
    ahead = shares_of((shares + momentum * (shares - before)).clip(0))
    return np.column_stack([ahead * amounts[:, :-1].sum(axis=1, keepdims=True), amounts[:, -1]])


def _mean_share(amounts: Floats) -> float:
    return float(shares_of(amounts)[:, -1].mean())


def _apparent_shares(alone: Floats) -> Floats:
    """Unexplained RNA that follows a type's share is that type in another state, not a new one."""
    types, unexplained = shares_of(alone[:, :-1]), shares_of(alone)[:, -1]
    slopes = _ridge_regression(types - types.mean(axis=0), unexplained - unexplained.mean())
    return slopes - types.mean(axis=0) @ slopes


def _corrected(alone: Model, genes: GeneFits, prior: float) -> Model:
    """The model of samples without their bias, with the learned foreign profile and noise."""
    is_estimated = np.isfinite(genes.noise)
    return replace(
        alone,
        profiles=np.column_stack([alone.profiles[:, :-1], genes.foreign]),
        weight=alone.weight * is_estimated,
        explained_prior=prior,
        variance=np.where(is_estimated, genes.noise, 1),
    )


def _learn_factors(
    panel: Panel, genes: GeneFits, samples: Samples, amounts: Floats, misfit: float
) -> Floats:
    """A factor per type that makes the fitted total follow the evenly expressed genes.

    If a type's markers overstate it, the fit overstates the total in the samples rich in it.
    """
    residuals = even_log_ratios(panel, samples.without(genes.bias), amounts)
    precision = ~np.isnan(residuals) / genes.noise[panel.even]
    excess = np.nansum(residuals * precision, axis=1) / precision.sum(axis=1).clip(1e-9)
    shares = shares_of(amounts)
    # The level of the unexplained RNA is in doubt however well the types fit.
    sd = panel.constants.factor_sd * np.append(np.full(panel.mean.shape[1], misfit**2), 1)
    scores = _ridge_regression(sd * (shares - shares.mean(axis=0)), excess - excess.mean())
    # Replicates of a few samples fit any regression closely, and would overrule the prior.
    return np.exp(sd * scores.clip(-_MOST_SDS, _MOST_SDS))


def _ridge_regression(design: Floats, target: Floats) -> Floats:
    """The posterior mean of standard normal coefficients, averaged over the unknown noise."""
    left, singular, right = np.linalg.svd(design, full_matrices=False)
    along, noise = left.T @ target, _NOISE_SDS[:, None] ** 2
    spread = noise + singular**2
    across = (target @ target - along @ along) / noise + (len(target) - 1) * np.log(noise)
    deviance = (along**2 / spread + np.log(spread / noise)).sum(axis=1) + across[:, 0]
    posterior = np.exp((deviance.min() - deviance) / 2)
    return right.T @ (np.average(singular / spread, axis=0, weights=posterior) * along)
