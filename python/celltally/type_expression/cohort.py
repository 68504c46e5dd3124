"""What all genes share, learned from a few thousand of them.

That is the priors, and corrections to the fractions: an error there would pass for a change.
"""

from dataclasses import replace

import numpy as np

from celltally import _core
from celltally._utils.arrays import Floats, Integers

from . import constants
from .model import Model, robust_regression

_ROUNDS = 9
_DAMPING, _LARGEST_STEP = 0.7, 0.5  # for the types' corrections, whose Newton step overshoots
# In real tissue a rare type would grow to take up any misfit, so it may reach only twice its
# estimate and two points more.
_LARGEST_FACTOR, _LARGEST_EXTRA = 2, 0.02
_MARKER_SHARE = 0.5  # of a gene's RNA, by the reference
_TREND_BINS, _LEAST_BIN = 10, 50


def learn_cohort(model: Model, genes: Integers, *, has_trait: bool) -> Model:
    """The model of all genes, with the shared parameters that `genes` give. It is not yet fitted.

    Args:
        model: At its start.
        genes: Genes that the reference has, from the least expressed to the most.
        has_trait: Whether the design's first term is tested.
    """
    part, fits = model.take(genes).fitted(for_cohort=True)
    unexplained = slice(model.known_types, None)
    by_sample, by_type = np.zeros_like(model.amounts), np.zeros((3, model.amounts.shape[1]))
    reach = np.log(_LARGEST_FACTOR + _LARGEST_EXTRA / model.fractions.mean(axis=0))
    for turn in range(_ROUNDS):
        part = _with_variances(part, fits)
        change = _sample_step(part, fits, by_sample)
        step = _type_step(part, fits, by_type)
        step[0] = (by_type[0] + step[0]).clip(-reach, reach) - by_type[0]
        # The unexplained RNA has no markers. Left free, it would grow to take up any misfit.
        room = np.log(model.fractions.mean(axis=0) / part.fractions.mean(axis=0))
        step[0, unexplained] = np.minimum(step[0], room)[unexplained]
        if turn <= _ROUNDS // 2:  # until the types' own fractions have settled
            known = np.average(
                change, 1, part.fractions * (np.arange(len(room)) < model.known_types)
            )
            change[:, unexplained] = known[:, None]
        by_sample, by_type = by_sample + change, by_type + step
        change = change + _as_factors(part, step)

        effects = part.effects.copy()
        if has_trait:  # a shift that all of a type's genes share is a shift of its fraction
            moved = robust_regression(fits.shares, effects[:, 0], fits.precision)
            change += np.outer(part.design[:, 0], moved)
            effects[:, 0] -= fits.shares @ moved
        part, fits = replace(
            part,
            amounts=part.amounts * np.exp(change),
            levels=part.levels - step[0],
            effects=effects,
            prior_covariance=_covariance(part, fits) if turn > 1 else part.prior_covariance,
        ).fitted(2, for_cohort=True)

    part, level = _with_variances(part, fits), np.nanmean(model.log_counts, axis=1)
    return replace(
        model,
        amounts=part.amounts,
        prior_covariance=part.prior_covariance,
        prior_variance=np.asarray(np.interp(level, np.sort(level[genes]), part.prior_variance)),
        prior_df=part.prior_df,
        dispersion=part.dispersion,
    )


def _with_variances(model: Model, fits: _core.GeneEstimates) -> Model:
    """The variances' prior, as limma finds it: a trend in the level, and df from the scatter."""
    logs = np.log(fits.own_variance + 1e-6) + 1 / fits.df  # unbiased for the log variance
    places = np.arange(len(logs))
    bins = np.array_split(places, np.clip(len(logs) // _LEAST_BIN, 1, _TREND_BINS))
    trend = np.interp(places, [b.mean() for b in bins], [np.median(logs[b]) for b in bins])
    excess = np.mean((logs - trend) ** 2 - 2 / np.maximum(fits.df - 1, 0.5))
    df = 1 + 2 / max(excess, 0.02)
    # The most expressed genes tell the dispersion, since counting adds little to their variance.
    dispersion = max(model.dispersion * np.exp(trend[-1]), 1e-4)
    return replace(model, prior_variance=np.exp(trend - 1 / df), prior_df=df, dispersion=dispersion)


def _covariance(model: Model, fits: _core.GeneEstimates) -> Floats:
    """An EM step for the covariance of the levels around the reference."""
    old = model.prior_covariance
    expected = fits.information.mean(axis=0).reshape(old.shape)
    new: Floats = old + old @ (fits.gradient.T @ fits.gradient / len(fits.df) - expected) @ old
    return (new + new.T) / 2


def _shares(model: Model, levels: Floats) -> Floats:
    """Genes by types: the shares of a gene's RNA in the average sample."""
    parts: Floats = np.exp(levels) * model.amounts.mean(axis=0)
    return parts / parts.sum(axis=1, keepdims=True)


def _sample_step(model: Model, fits: _core.GeneEstimates, so_far: Floats) -> Floats:
    """Samples by types: the log factors on the amounts that the residuals of all genes ask for.

    The fitted profiles have absorbed some of the variation of co-expressed genes, and a regression
    on them would turn that into fractions. So the reference's profiles serve as instruments.
    """
    (samples, types), relative = model.amounts.shape, model.amounts / model.amounts.mean(axis=0)
    fitted, reference = _shares(model, model.levels), _shares(model, model.prior_levels)
    weighted, identity = reference.T * fits.precision, np.eye(types)
    instruments = reference @ np.linalg.solve(weighted @ reference + identity, weighted @ fitted)

    totals = fitted @ relative.T
    weights = fits.weights / (1 + fits.weights * fits.residuals**2 / 8) / totals
    products = (instruments[:, :, None] * fitted[:, None, :]).reshape(len(fitted), -1)
    gram = ((weights / totals).T @ products).reshape(samples, types, types)
    gram = gram * relative[:, :, None] * relative[:, None, :] + identity / constants.FRACTION_SD**2
    moment = (weights * fits.residuals).T @ instruments * relative
    moment -= so_far / constants.FRACTION_SD**2
    return np.log1p(np.linalg.solve(gram, moment[..., None])[..., 0].clip(-0.5, 1))


def _type_step(model: Model, fits: _core.GeneEstimates, so_far: Floats) -> Floats:
    """A Newton step for three errors of each type's fractions, which leave no residuals.

    Each shows in how the fitted levels differ from the reference's. Fractions that are too low put
    the type's levels too high. Since fractions sum to one, they also make every gene seem to follow
    the type less than it does. Fractions that vary too much do that to the type's own genes, which
    is judged by its markers alone.
    """
    (genes, types), usual = model.levels.shape, model.fractions.mean(axis=0)
    moves, reference = np.eye(types) - usual[:, None], _shares(model, model.prior_levels)
    scales = np.broadcast_to(np.eye(types), (genes, types, types))
    shifts = moves / fits.shares[:, :, None]
    markers = np.where(reference > _MARKER_SHARE, reference, 0)[:, None]
    columns = np.concatenate([scales, shifts, -shifts * fits.shares[:, None]], axis=2)
    by_markers = -moves * markers / (reference + 0.3 * usual)[:, :, None]
    instruments = np.concatenate([scales, shifts, by_markers], axis=2)
    distance = np.mean(fits.gradient * (model.levels - model.prior_levels), axis=1)
    instruments = (instruments / (1 + distance / 2)[:, None, None]).reshape(-1, 3 * types).T

    weighted = fits.information.reshape(genes, types, types) @ columns
    precision = constants.TYPE_PRECISION * genes
    step = _DAMPING * np.linalg.solve(
        instruments @ weighted.reshape(-1, 3 * types) + precision * np.eye(3 * types),
        instruments @ fits.gradient.ravel() - precision * so_far.ravel(),
    )
    return step.reshape(3, types) / max(1, abs(step).max() / _LARGEST_STEP)


def _as_factors(model: Model, step: Floats) -> Floats:
    """Samples by types: the log factors on the amounts that correct `_type_step`'s errors."""
    scales, shifts, exaggerations = step
    logs = np.log(model.fractions)
    logs -= logs.mean(axis=0)
    logs -= model.design @ np.linalg.lstsq(model.design, logs, rcond=None)[0]
    logs -= logs @ model.fractions.mean(axis=0)[:, None]
    factors: Floats = scales + logs @ shifts[:, None] - logs * exaggerations
    return factors
