"""The fit of each sample on its own, and the verdict on whether it can be trusted."""

from dataclasses import dataclass

import numpy as np

from celltally import _core
from celltally._utils.arrays import Flags, Floats, Integers
from celltally._utils.progress import progress
from celltally._utils.threads import workers
from celltally.deconvolution.problem import Problem

from .model import Model, Samples, runs_of, shares_of
from .panel import MIN_GENES_PER_TYPE, Panel

_UNIT_SLOPE = 1.0  # read counts and TPM differ by this slope, so it is the prior's sd
_HALF, _NEARLY_ALL = 0.5, 0.95
_UNRELATED = 0.25  # shuffled genes correlate less than this with their fit
_FOREIGN_ALLOWANCE = 0.4  # by which the limit of the sd falls in a wholly unexplained sample


@dataclass(frozen=True)
class Screened:
    """One row per sample."""

    samples: Samples  # of the panel's genes, without their trends
    slopes: Floats  # of the trends that were removed
    fits: _core.SampleFits
    lacks_genes: Flags
    is_other_tissue: Flags

    @property
    def accepted(self) -> Flags:
        return ~self.lacks_genes & ~self.is_other_tissue


def screen_samples(problem: Problem, panel: Panel, model: Model, unexplained: Floats) -> Screened:
    """`unexplained` is each sample's known share of unexplained RNA, or NaN."""
    genes, rows = np.unique(panel.rows, return_inverse=True)
    values = np.empty((len(unexplained), len(rows)))
    slopes = np.empty((len(values), panel.trends.shape[1]))
    with progress("fitting each sample", len(values)) as advance:
        for run in runs_of(np.arange(len(values)), len(rows)):
            raw = problem.expression(panel.shared.genes[genes], run)[:, rows]
            slopes[run] = find_slopes(panel, raw)
            values[run] = raw * np.exp(slopes[run] @ -panel.trends[panel.rows].T)
        samples = Samples(values, _core.detection_limits(values, workers()), unexplained)
        fits = model.fit(samples, advance=advance)
    fitted = fits.amounts[:, :-1].sum(axis=1) > 0
    lacks_genes = ~fitted | _lacks_markers(panel, values)
    return Screened(
        samples, slopes, fits, lacks_genes, ~lacks_genes & _is_other_tissue(panel, fits)
    )


def find_slopes(panel: Panel, values: Floats) -> Floats:
    """Each sample's trend in length and span, over the even genes, which no mixture changes."""
    even = np.ascontiguousarray(values[:, panel.even])
    trends = panel.trends[panel.rows[panel.even]]
    model = Model(
        panel.constants,
        panel.mean[panel.even].mean(axis=1, keepdims=True),
        trends,
        np.full(trends.shape[1], _UNIT_SLOPE),
        np.ones(len(trends)),
        explained_prior=0,
    )
    limits = _core.detection_limits(even, workers())
    return model.fit(Samples(even, limits, np.full(len(even), np.nan))).effects


def even_log_ratios(
    panel: Panel, samples: Samples, amounts: Floats, bias: Floats | float = 0
) -> Floats:
    """Of the even genes, less their `bias`, to a fit in which foreign RNA is like the mean type."""
    even, floors = panel.mean[panel.even], samples.floors(amounts, panel.constants)
    fitted = amounts @ np.column_stack([even, even.mean(axis=1)]).T
    return np.log((samples.values[:, panel.even] * np.exp(-bias) + floors) / (fitted + floors))


def even_residuals(panel: Panel, first: Screened, rows: Integers) -> Floats:
    """Per sample, how the even genes depart from the reference: the mark of its protocol."""
    residuals = even_log_ratios(panel, first.samples.take(rows), first.fits.amounts[rows])
    is_known = ~np.isnan(residuals)
    level = residuals.sum(axis=1, where=is_known) / is_known.sum(axis=1).clip(1)
    return np.where(is_known, residuals - level[:, None], 0)


def _is_other_tissue(panel: Panel, fits: _core.SampleFits) -> Flags:
    """The markers are out of proportion and faint, or the bulk's table hardly holds them."""
    limit, unexplained = panel.constants.other_tissue_sd, shares_of(fits.amounts)[:, -1]
    fits_badly = fits.sd > limit * (1 - _FOREIGN_ALLOWANCE * unexplained)
    fits_nothing = (fits.correlation < _UNRELATED) | (unexplained > _NEARLY_ALL)
    is_unseen = shares_of(fits.amounts[:, :-1]) @ panel.measured < _HALF
    return fits_badly | fits_nothing | (is_unseen & (fits.sd > _HALF * limit))


def _lacks_markers(panel: Panel, values: Floats) -> Flags:
    lacks = np.isnan(values.sum(axis=1))
    present = ~np.isnan(values[lacks, : panel.n_markers])
    lacks[lacks.copy()] = (present @ panel.marks.astype(float) < MIN_GENES_PER_TYPE).any(axis=1)
    return lacks
