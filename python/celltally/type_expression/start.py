"""The model's starting point: counts from the bulk, and a prior from the reference."""

import numpy as np

from celltally._utils.arrays import Floats, Integers
from celltally.reference.reference import Reference

from . import constants
from .model import Model

# Standard deviations of natural logarithms around the reference. The fit only starts from them and
# from the variances below, and learns its own from the cohort.
_PLATFORM_SD, _PROFILE_SD, _UNEXPLAINED_SD = 1.0, 0.6, 1.5
_START_DISPERSION, _START_DF = 0.05, 4.0
_START_FLOOR = 0.2  # of a type's mean fraction, added to each sample's
_UNMEASURED_SD = 2.0  # of a type's level in a gene that the reference lacks
_PSEUDOCOUNT = 0.5  # makes the logarithm of a Poisson count nearly unbiased
_LOW = 0.1  # the quantile that stands for "the least", which outliers would decide


def count_unit(values: Floats) -> float:
    """The value of one count in genes by samples, whatever the table was scaled by.

    Counting alone gives a gene a variance of its mean times that value. The genes that vary least
    for their mean come close to this.
    """
    depth = values.sum(axis=0)
    scaled = values * (depth.mean() / depth)
    mean = scaled.mean(axis=1)
    ratios = scaled.var(axis=1)[mean > 0] / mean[mean > 0]
    return max(float(np.quantile(ratios, _LOW)), 1e-6 * mean.mean())


def reference_counts(reference: Reference, positions: Integers) -> tuple[Floats, Floats]:
    """The counts of each type in the genes at `positions`, NaN at -1, and each type's total.

    They are scaled so that their variance is about their mean, as that of UMI counts is.
    """
    pooled = reference.pooled
    if reference.moments.kind == "counts":
        counts = pooled.mean.T * reference.moments.by_type(reference.moments.cells)
        varying = pooled.variance > 0
        if varying.any():
            counts = counts / np.median(pooled.variance[varying] / pooled.mean[varying])
    else:
        counts = 1e6 * pooled.mean.T / reference.sizes
    unmeasured = np.full((1, counts.shape[1]), np.nan)
    return np.vstack([counts, unmeasured])[positions], np.nansum(counts, axis=0)


def reference_prior(counts: Floats, totals: Floats) -> tuple[Floats, Floats]:
    """Genes by types: the log share of the type's RNA, and that estimate's sampling variance."""
    # Half a count at the average type's level keeps a type with few cells from reading zero.
    average = (counts / totals).mean(axis=1, keepdims=True) + _PSEUDOCOUNT / totals.sum()
    shares = (counts + _PSEUDOCOUNT) / (totals + _PSEUDOCOUNT / average)
    return np.log(shares), np.nan_to_num(1 / (counts + 1), nan=_UNMEASURED_SD**2)


def start_model(
    counts: Floats, fractions: Floats, design: Floats, prior: Floats, sampling_variance: Floats
) -> Model:
    """A column of `fractions` past the prior's types is RNA that the reference does not explain."""
    known, columns = prior.shape[1], fractions.shape[1]
    fractions = _start_fractions(fractions, known, design)
    log_counts = np.log(counts + _PSEUDOCOUNT)
    log_level = np.nanmean(log_counts, axis=1, keepdims=True)
    depth = np.exp(np.nanmean(log_counts - log_level, axis=0))

    platform = log_level - np.log(np.exp(prior) @ fractions[:, :known].mean(axis=0))[:, None]
    usual = np.nanmedian(platform)
    # Where the reference says nothing, the prior is wide and lies at the gene's level in the bulk.
    prior = np.where(np.isnan(prior), log_level, prior + usual)
    prior = np.hstack([prior, np.repeat(prior.mean(axis=1, keepdims=True), columns - known, 1)])
    own = np.where(np.arange(columns) < known, _PROFILE_SD, _UNEXPLAINED_SD)
    return Model(
        log_counts=log_counts,
        amounts=fractions * depth[:, None],
        design=design,
        sample_weights=np.ones(len(design)),
        levels=prior + np.nan_to_num(platform - usual),
        effects=np.zeros((len(counts), design.shape[1])),
        variance=np.ones(len(counts)),
        prior_levels=prior,
        prior_covariance=_PLATFORM_SD**2 + np.diag(own**2),
        sampling_variance=np.pad(sampling_variance, [(0, 0), (0, columns - known)]),
        prior_variance=np.ones(len(counts)),
        prior_df=_START_DF,
        dispersion=_START_DISPERSION,
        known_types=known,
    )


def _start_fractions(fractions: Floats, known: int, design: Floats) -> Floats:
    # Unexplained RNA may be only a difference of protocol or state. So for the typical gene it
    # counts as far as it varies by itself. A gene that follows that variation can have any more.
    own, unexplained = np.split(fractions, [known], axis=1)
    others = np.hstack([own / own.sum(axis=1, keepdims=True), design])
    left = unexplained - others @ np.linalg.lstsq(others, unexplained, rcond=None)[0]
    spread = np.sqrt(np.sum(left**2, axis=0) / max(len(others) - others.shape[1], 1))
    # An estimate near zero would be far off on the log scale, where the corrections are made.
    fractions = fractions + _START_FLOOR * fractions.mean(axis=0) + 1e-4
    fractions[:, known:] *= np.clip(
        (spread - constants.UNEXPLAINED_ERROR) / fractions[:, known:].mean(axis=0), 1e-3, 1
    )
    shares: Floats = fractions / fractions.sum(axis=1, keepdims=True)
    return shares
