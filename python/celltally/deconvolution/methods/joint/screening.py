"""The first fit, of each sample alone, and the verdict on whether it can be trusted."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from celltally import _core
from celltally._utils.arrays import Flags, Floats
from celltally._utils.decisions import warn
from celltally._utils.errors import listing
from celltally._utils.progress import progress
from celltally._utils.threads import workers
from celltally.deconvolution.methods.base import FEW_GENES, POOR_FIT
from celltally.deconvolution.problem import Problem

from .model import MIN_COHORT, Model, Samples, shares_of
from .panel import MIN_GENES_PER_TYPE, Panel

_SOUND_MISFIT = 0.8  # a sample that fits better than this is never refused
_DOUBTFUL_MARGIN = 0.07
_ROUGH_TOLERANCE = 2e-3  # enough for a fit that later ones start from


@dataclass(frozen=True)
class Screened:
    """One row per sample."""

    samples: Samples
    amounts: Floats  # of each type's RNA, in the bulk's unit
    misfit: Floats
    correlation: Floats  # between the logarithms of the markers and their fit
    background: Floats  # the share of the amounts that the background takes when it may
    status: Any
    accepted: Flags
    answered: Flags  # accepted, or fitted all the same because the user insists


def screen_samples(
    problem: Problem, panel: Panel, batches: pd.Series | None, force: bool
) -> Screened:
    values = problem.expression(panel.genes)
    gappy = _lacks_markers(panel, values)
    if batches is not None:
        _hide_uncounted(panel, values, batches)
    limits = _core.detection_limits(values, workers())
    samples = Samples(values, problem.expression(panel.even_genes), limits)
    plain = Model(panel.markers.mean, panel.weight)
    widened = Model(np.column_stack([panel.markers.mean, panel.background]), panel.weight)
    with progress("screening the samples", 2 * len(values)) as advance:
        first = plain.fit(samples, tolerance=_ROUGH_TOLERANCE, advance=advance)
        start = np.pad(first.amounts, ((0, 0), (0, 1)))
        second = widened.fit(samples, start, tolerance=_ROUGH_TOLERANCE, advance=advance)

    fitted = first.amounts.sum(axis=1) > 0
    starved = ~fitted | gappy
    margin = _margin(first.misfit, first.correlation)
    status = np.select([starved, margin < 0], [FEW_GENES, POOR_FIT], "ok")
    _warn_of_refusals(problem, status, force)
    background, accepted = shares_of(second.amounts)[:, -1], status == "ok"
    if len(doubtful := problem.samples[accepted & (margin < _DOUBTFUL_MARGIN)]):
        warn(f"distrust the fractions of {listing(doubtful)}: the reference barely fits")
    answered = fitted if force else accepted
    return Screened(
        samples,
        first.amounts,
        first.misfit,
        first.correlation,
        background,
        status,
        accepted,
        answered,
    )


def _margin(misfit: Floats, correlation: Floats) -> Floats:
    """Negative for another tissue. Misfit alone would pass a shallow one and refuse a noisy one."""
    return np.where(misfit > _SOUND_MISFIT, correlation - (0.25 + 0.17 * misfit), np.inf)


def _hide_uncounted(panel: Panel, values: Floats, batches: pd.Series) -> None:
    """Take a marker that is zero throughout a batch as missing: it was likely never counted.

    Where that holds for most of a type's markers, the type is absent and the zeros say so.
    """
    top, positive = panel.markers.mean.argmax(axis=1), values > 0
    for rows in batches.groupby(batches.to_numpy()).indices.values():
        if len(rows) >= MIN_COHORT:
            silent = ~positive[rows].any(axis=0)
            absent = 2 * np.bincount(top, panel.weight * silent) > np.bincount(top, panel.weight)
            values[np.ix_(rows, silent & ~absent[top])] = np.nan


def _lacks_markers(panel: Panel, values: Floats) -> Flags:
    lacks = np.isnan(values.sum(axis=1))
    present = ~np.isnan(values[lacks])
    lacks[lacks.copy()] = (present @ panel.marks.astype(float) < MIN_GENES_PER_TYPE).any(axis=1)
    return lacks


def _warn_of_refusals(problem: Problem, status: Any, force: bool) -> None:
    reasons = {
        POOR_FIT: "no mixture of the reference's types fits, as with another tissue",
        FEW_GENES: "too few informative genes have a value",
    }
    for verdict, reason in reasons.items():
        if len(names := problem.samples[status == verdict]):
            if force:
                warn(f"distrust the fractions of {listing(names)}: {reason}")
            else:
                warn(f"no fractions for {listing(names)}: {reason}; `force` gives them anyway")
