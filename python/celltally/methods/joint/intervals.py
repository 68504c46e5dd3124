"""90% intervals for the shares of cells, of single types and of sums."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ...analysis.estimates import tidy
from ...arrays import Floats, Integers
from .model import Model, runs_of, shares_of
from .panel import Panel
from .screening import Screened

_NORMAL_QUANTILE = 1.645
_GENE_SD, _TYPE_SD, _THIN_SD, _LEAST_MISFIT, _MARGIN, _POWER = 0.5, 0.2, 0.5, 0.1, 0.05, 1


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
    fraction = shares_of(cells) @ members.T
    variance = np.full(fraction.shape, np.nan)
    for rows in runs_of(np.flatnonzero(first.answered), len(panel.genes) + members.size):
        # How each share answers a change in each type's RNA.
        slopes = (
            (members - fraction[rows, :, None]) / sizes / cells[rows].sum(axis=1)[:, None, None]
        )
        covariance = _covariance(panel, first, rna, rows)
        variance[rows] = (slopes @ covariance * slopes).sum(axis=2)
    return Intervals(fraction, *_bounds(fraction, np.sqrt(variance.clip(0))))


def _covariance(panel: Panel, first: Screened, rna: Floats, rows: Integers) -> Floats:
    """Of the amounts of RNA: the markers' errors, and an error of scale for each whole type."""
    amounts, identity = rna[rows], np.eye(rna.shape[1])
    model = Model(panel.markers.mean, panel.weight)
    fits = model.fit(first.samples.take(rows), amounts, max_steps=1, with_information=True)
    information = fits.information.reshape(-1, *identity.shape)
    totals = amounts.sum(axis=1)[:, None, None]
    misfit = np.hypot(first.misfit[rows], _LEAST_MISFIT)[:, None, None] ** _POWER
    # No amount can be off by more than the total, which keeps the covariance of twins finite.
    of_genes = np.linalg.inv(information / (_GENE_SD * misfit) ** 2 + identity / totals**2)
    cells = panel.markers.cells.mean(axis=0)
    of_scale = (_TYPE_SD * misfit) ** 2 + _THIN_SD**2 / cells
    return of_genes + identity * of_scale * amounts[:, None, :] ** 2


def _bounds(fraction: Floats, sd: Floats) -> tuple[Floats, Floats]:
    """Symmetric on a logit scale that is widened a little, so that they can reach zero and one."""
    held, rest, span = fraction + _MARGIN, 1 - fraction + _MARGIN, 1 + 2 * _MARGIN
    odds = np.exp((_NORMAL_QUANTILE * sd * span / (held * rest)).clip(max=50))
    lower = span * held / (held + rest * odds) - _MARGIN
    upper = span * held / (held + rest / odds) - _MARGIN
    return np.clip(lower, 0, fraction), np.clip(upper, fraction, 1)
