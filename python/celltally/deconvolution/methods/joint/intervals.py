"""90% intervals for the shares of cells, of single types and of sums."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from celltally._utils.arrays import Floats, Integers
from celltally.results.estimates import tidy

from .model import Model, runs_of, shares_of
from .panel import Panel
from .screening import Screened

_NORMAL_QUANTILE = 1.645
# Set on cohorts of known composition, since errors that genes share leave no trace in a fit.
_GENE_SD = 0.375  # per unit of misfit
_DONOR_SD, _CELL_SD = 0.395, 0.5  # of a type's log scale, from one donor and from one cell
_STRAY_SD = 0.013  # of any share, per unit of misfit
_OTHER_STUDY = 0.55  # the misfit from which a sample plainly comes from other donors
_MARGIN = 0.07


@dataclass(frozen=True)
class Intervals:
    """Rows are samples; columns are the types, then the sums."""

    fraction: Floats
    lower: Floats
    upper: Floats

    def of_types(self, n_types: int) -> tuple[Floats, Floats]:
        return self.lower[:, :n_types], self.upper[:, :n_types]

    def of_sums(self, samples: pd.Index, names: pd.Index) -> pd.DataFrame:
        tables = {
            column: pd.DataFrame(values[:, -len(names) :], samples, names)
            for column, values in vars(self).items()
        }
        return tidy(**tables)


def find_intervals(
    panel: Panel, first: Screened, rna: Floats, sizes: Floats, sums: pd.DataFrame
) -> Intervals:
    members = np.vstack([np.eye(len(sizes)), sums])
    cells = rna / sizes
    fraction = np.minimum(shares_of(cells) @ members.T, 1)
    variance = np.full(fraction.shape, np.nan)
    for rows in runs_of(np.flatnonzero(first.answered), len(panel.genes) + members.size):
        # How each share answers a change in each type's RNA.
        slopes = (
            (members - fraction[rows, :, None]) / sizes / cells[rows].sum(axis=1)[:, None, None]
        )
        covariance = _covariance(panel, first, rna, rows)
        variance[rows] = (slopes @ covariance * slopes).sum(axis=2)
    stray = _STRAY_SD * (first.misfit * _foreignness(first.misfit))[:, None]
    return Intervals(fraction, *_bounds(fraction, np.sqrt(variance.clip(0) + stray**2)))


def _covariance(panel: Panel, first: Screened, rna: Floats, rows: Integers) -> Floats:
    """Of the amounts of RNA: the markers' errors, and an error of scale for each whole type."""
    amounts, identity = rna[rows], np.eye(rna.shape[1])
    model = Model(panel.markers.mean, panel.weight)
    fits = model.fit(first.samples.take(rows), amounts, max_steps=1, with_information=True)
    information = fits.information.reshape(-1, *identity.shape)
    totals = amounts.sum(axis=1)[:, None, None]
    misfit = np.maximum(first.misfit[rows], 0.01)[:, None, None]
    # No amount can be off by more than the total, which keeps the covariance of twins finite.
    of_genes = np.linalg.inv(information / (_GENE_SD * misfit) ** 2 + identity / totals**2)
    cells = panel.markers.cells.mean(axis=0)
    of_scale = (_DONOR_SD * _foreignness(misfit)) ** 2 / panel.markers.donors + _CELL_SD**2 / cells
    return of_genes + identity * of_scale * amounts[:, None, :] ** 2


def _foreignness(misfit: Floats) -> Floats:
    return np.minimum(misfit / _OTHER_STUDY, 1) ** 1.5


def _bounds(fraction: Floats, sd: Floats) -> tuple[Floats, Floats]:
    """Symmetric on a logit scale that is widened a little, so that they can reach zero and one."""
    held, rest, span = fraction + _MARGIN, 1 - fraction + _MARGIN, 1 + 2 * _MARGIN
    odds = np.exp((_NORMAL_QUANTILE * sd * span / (held * rest)).clip(max=50))
    lower = span * held / (held + rest * odds) - _MARGIN
    upper = span * held / (held + rest / odds) - _MARGIN
    return np.clip(lower, 0, fraction), np.clip(upper, fraction, 1)
