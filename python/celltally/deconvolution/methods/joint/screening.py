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

_NEARLY_ALL = 0.95
_UNRELATED = 0.25  # shuffled genes correlate less than this with their fit


@dataclass(frozen=True)
class Screened:
    """One row per sample."""

    samples: Samples  # of the panel's genes
    fits: _core.SampleFits
    lacks_genes: Flags
    is_other_tissue: Flags

    @property
    def accepted(self) -> Flags:
        return ~self.lacks_genes & ~self.is_other_tissue


def screen_samples(problem: Problem, panel: Panel, model: Model, unexplained: Floats) -> Screened:
    """`unexplained` is each sample's known share of unexplained RNA, or NaN."""
    is_shared = panel.is_shared[panel.rows]
    genes, rows = np.unique(panel.rows[is_shared], return_inverse=True)
    values = np.zeros((len(unexplained), len(is_shared)))
    for run in runs_of(np.arange(len(values)), len(rows)):
        shared = problem.expression(panel.profiles.genes[genes], run)
        values[run[0] : run[-1] + 1, is_shared] = shared[:, rows]
    samples = Samples(values, _core.detection_limits(values, workers()), unexplained)
    with progress("fitting each sample", len(values)) as advance:
        fits = model.fit(samples, advance=advance)
    fitted = fits.amounts.sum(axis=1) > 0
    lacks_genes = ~fitted | _lacks_markers(panel, values)
    return Screened(samples, fits, lacks_genes, ~lacks_genes & _is_other_tissue(panel, fits))


def even_log_ratios(panel: Panel, samples: Samples, amounts: Floats) -> Floats:
    """Of the even genes, to a fit in which foreign RNA is like the mean type."""
    even, floors = panel.mean[panel.even], samples.floors(amounts, panel.constants)
    fitted = amounts @ np.column_stack([even, even.mean(axis=1)]).T
    return np.log((samples.values[:, panel.even] + floors) / (fitted + floors))


def even_residuals(panel: Panel, first: Screened, rows: Integers) -> Floats:
    """Per sample, how the even genes depart from the reference: the mark of its protocol."""
    samples = first.samples.take(rows).without(
        first.fits.effects[rows] @ panel.trends[panel.rows].T
    )
    residuals = even_log_ratios(panel, samples, first.fits.amounts[rows])
    is_known = ~np.isnan(residuals)
    level = residuals.sum(axis=1, where=is_known) / is_known.sum(axis=1).clip(1)
    return np.where(is_known, residuals - level[:, None], 0)


def _is_other_tissue(panel: Panel, fits: _core.SampleFits) -> Flags:
    """The more of a sample is in doubt, the better the rest must follow its fit.

    That is its unexplained RNA, and its types as far as the bulk's table omits their markers.
    """
    shares, least = shares_of(fits.amounts), panel.constants.least_correlation
    doubtful = shares @ np.append(panel.omitted, 1)
    needed = np.interp(doubtful, [0, least], [_UNRELATED, least])
    return (fits.correlation < needed) | (shares[:, -1] > _NEARLY_ALL)


def _lacks_markers(panel: Panel, values: Floats) -> Flags:
    lacks = np.isnan(values.sum(axis=1))
    present = ~np.isnan(values[lacks, : panel.n_markers])
    lacks[lacks.copy()] = (present @ panel.marks.astype(float) < MIN_GENES_PER_TYPE).any(axis=1)
    return lacks
