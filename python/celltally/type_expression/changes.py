"""The test: which genes change with the trait, and in which cell types."""

from dataclasses import dataclass, replace

import numpy as np

from celltally import _core
from celltally._utils.arrays import Floats
from celltally._utils.threads import workers

from . import constants
from .factors import Factors
from .model import Model, robust_regression

# Log fold changes from 1.19-fold to 256-fold. Each is 1.41 times the last, and spreads halfway to
# the next.
_SIZES = np.log(2) * 2 ** np.arange(-2, 3.5, 0.5)
_SIZE_SPREAD = np.log(2) / 4
_EM_ROUNDS = 100
# Where the data cannot decide the odds, extra genes settle them on the side of fewer calls:
# a number whose types change most unevenly, and a share that do not change.
_EXTRA_UNEVEN, _EXTRA_UNCHANGED = 10, 0.05
_CHANCE_LIMIT = 3.5  # standard errors; chance takes one of 20 factors past it in 1% of studies


@dataclass(frozen=True)
class Posterior:
    """Changes in natural logarithms for one unit of the design's trait: genes by columns."""

    mean: Floats
    lower: Floats  # 95%
    upper: Floats
    wrong: Floats  # the probability that the change is too small, or goes the other way
    wrong_anywhere: Floats  # per gene: the same for a change in any column


def link_to_trait(
    model: Model, fits: _core.GeneEstimates, factors: Factors
) -> tuple[Model, Floats]:
    """The model with its last correction to the amounts, and the factors' values in the samples.

    The residuals say nothing of how a factor differs along the trait. The genes' effects do.
    """
    trait, count = model.design[:, 0], len(factors.variances)
    columns = np.hstack([fits.residuals @ factors.axes, fits.shares])
    links, moved = np.split(robust_regression(columns, fits.effects[:, 0], fits.precision), [count])
    # A factor that follows the trait more closely than chance allows is an effect of the trait.
    links[abs(links) * np.sqrt(factors.df * (trait @ trait)) > _CHANCE_LIMIT] = 0
    values = (factors.axes + np.outer(trait, links)) * np.sqrt(factors.variances)
    return replace(model, amounts=model.amounts * np.exp(np.outer(trait, moved))), values


def find_changes(model: Model, factors: Floats, baseline: float | None) -> Posterior:
    """Weigh no change, a change in one type and a change in all, with odds learned from all genes.

    Args:
        model: Fitted, with the trait as the design's first term.
        factors: From `link_to_trait`.
        baseline: The trait's value in the control group, which the reference is most like.
    """
    trait = model.design[:, 0]
    shift = trait @ np.log(model.fractions) / (trait @ trait)
    hypotheses = _core.Hypotheses(
        sizes=_SIZES,
        size_spread=_SIZE_SPREAD,
        type_spreads=constants.TYPE_SPREAD * np.array([1, 2, 4]),
        baseline=baseline,
        composition_error=np.hypot(constants.APPARENT_CHANGE, constants.COMPOSITION_ERROR * shift),
        factors=factors,
        unknown_spread=1 / constants.TYPE_SPREAD,
    )
    engine, means = model.to_engine(), np.exp(model.levels)
    likelihoods = _core.change_likelihoods(engine, hypotheses, workers())
    prior = _learn_prior(likelihoods, means / means.mean(axis=1, keepdims=True))
    threshold = np.log(constants.SMALLEST_FOLD)
    changes = _core.change_posteriors(engine, hypotheses, prior, threshold, workers())
    up, down = changes.up, changes.down
    return Posterior(
        mean=up.sum + down.sum,
        lower=-_upper_end(down, up, -1),
        upper=_upper_end(up, down, 1),
        wrong=_wrong(np.maximum(up.beyond, down.beyond)),
        wrong_anywhere=_wrong(np.maximum(up.anywhere, down.anywhere)),
    )


def _wrong(right: Floats) -> Floats:
    wrong: Floats = constants.CAUTION * (1 - right).clip(0, 1)
    return wrong / (wrong + right)


def _learn_prior(likelihoods: Floats, specificity: Floats) -> Floats:
    """The hypotheses' odds by EM: a type's or a spread's, times a size's.

    A gene's odds of a change in one type are also multiplied by its `specificity` for that type.
    """
    (genes, types), count = specificity.shape, likelihoods.shape[1]
    prior = np.append(np.full(count - 1, 0.2 / (count - 1)), 0.8)
    for _ in range(_EM_ROUNDS):
        found = prior * ((1 / (likelihoods @ prior.astype(np.float32) + 1e-30)) @ likelihoods)
        table = found[:-1].reshape(-1, len(_SIZES)) + 1e-6
        odds = prior[:-1].reshape(table.shape).sum(axis=1)
        exposure = 1 / (specificity @ odds[:types] + odds[types:].sum() + prior[-1])
        table[:types] /= (exposure @ specificity / exposure.sum())[:, None]
        table[-1] += _EXTRA_UNEVEN / len(_SIZES)
        unchanged = found[-1] + _EXTRA_UNCHANGED * genes
        parts = [np.outer(t.sum(axis=1), t.sum(axis=0) / t.sum()) for t in np.split(table, [types])]
        prior = np.append(np.vstack(parts), unchanged)
        prior /= prior.sum()
    return prior


def _upper_end(ahead: _core.Direction, behind: _core.Direction, sign: int) -> Floats:
    """The 97.5% point of `sign` times the change, taking each direction's part as normal."""
    from scipy.special import ndtri

    tail, end = 0.025, np.zeros_like(ahead.mass)
    parts = (
        (ahead, ahead.mass > tail, np.full_like(end, tail), np.maximum),
        (behind, 1 - behind.mass < tail, tail - (1 - behind.mass), np.minimum),
    )
    for part, holds, above, bounded in parts:
        mass = part.mass[holds]
        mean = sign * part.sum[holds] / mass
        deviation = np.sqrt(np.maximum(part.squares[holds] / mass - mean**2, 0))
        end[holds] = bounded(mean - deviation * ndtri(above[holds] / mass), 0)
    return end


def false_discovery_rates(wrong: Floats) -> Floats:
    """For each value, the mean of those that are no larger: the share of wrong calls up to it.

    A call that is more likely wrong than right keeps its own value, however sure the others are.
    """
    ordered = np.sort(wrong[~np.isnan(wrong)])
    rates = np.append(np.cumsum(ordered) / np.arange(1, len(ordered) + 1), np.nan)
    return np.where(wrong < 0.5, rates[np.searchsorted(ordered, wrong, "right") - 1], wrong)
