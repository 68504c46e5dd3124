"""90% intervals for the shares of cells and of RNA, of single types and of sums."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from celltally._utils.arrays import Floats, Integers
from celltally.results.estimates import long_table

from .estimate import Estimate
from .model import runs_of, shares_of

NORMAL_QUANTILE = 1.645


@dataclass(frozen=True)
class Intervals:
    """Rows are samples; columns are the types, then the sums."""

    fraction: Floats
    lower: Floats
    upper: Floats

    def of_types(self, n_types: int) -> tuple[Floats, Floats]:
        return self.lower[:, :n_types], self.upper[:, :n_types]

    def of_sums(self, samples: pd.Index, names: pd.Index) -> pd.DataFrame:
        tables = {column: values[:, -len(names) :] for column, values in vars(self).items()}
        return long_table(samples, names, **tables)


def find_intervals(
    found: Estimate, sizes: Floats, sums: pd.DataFrame
) -> tuple[Intervals, Intervals]:
    """Of the shares of cells, and of RNA. `sizes` is samples by types.

    Errors that genes share leave no trace in a fit, so each is scaled by the residual error.
    """
    constants, scale = found.panel.constants, _error_scale(found)[:, None]
    members = np.vstack([np.eye(sizes.shape[1]), sums])
    rna = np.where(found.answered[:, None], found.amounts[:, :-1], np.nan)
    of_rna = np.broadcast_to(found.panel.type_variance, sizes.shape)
    scale_variances = of_rna + constants.size_error**2 * scale, of_rna
    divisors = sizes, np.ones(sizes.shape)
    fractions = [np.minimum(shares_of(rna / divisor) @ members.T, 1) for divisor in divisors]
    variances = np.full((2, *fractions[0].shape), np.nan)
    for rows in runs_of(np.flatnonzero(found.answered), len(found.panel.rows) + members.size):
        of_genes = _covariance(found, rows, scale[rows])
        for side, (divisor, of_types) in enumerate(zip(divisors, scale_variances, strict=True)):
            # How each share answers a change in each type's RNA.
            totals = (rna[rows] / divisor[rows]).sum(axis=1)[:, None, None]
            slopes = (members - fractions[side][rows, :, None]) / divisor[rows, None] / totals
            of_scale = of_types[rows, None] * (rna[rows, None] * slopes) ** 2
            variances[side, rows] = (slopes @ of_genes * slopes + of_scale).sum(axis=2)
    reaches = NORMAL_QUANTILE * np.sqrt(variances.clip(0) + constants.share_error**2 * scale)
    cells, shares = (
        Intervals(share, (share - reach).clip(0), (share + reach).clip(max=1))
        for share, reach in zip(fractions, reaches, strict=True)
    )
    return cells, shares


def _error_scale(found: Estimate) -> Floats:
    """Of the variances. It levels off, since the robust fit gives large residuals little weight."""
    squares = found.first.fits.misfit.clip(0.01) ** 2
    return squares / (squares + found.panel.constants.noise_sd**2)


def _covariance(found: Estimate, rows: Integers, scale: Floats) -> Floats:
    """Of the types' amounts, from the genes' errors. The cohort does not remove those of level."""
    first, amounts = found.first, found.amounts[rows]
    start, identity = np.hstack([amounts, first.fits.effects[rows]]), np.eye(amounts.shape[1])
    fits = found.model.fit(first.samples.take(rows), start, max_steps=1, with_information=True)
    information = fits.information.reshape(-1, *identity.shape)
    variance = found.panel.constants.gene_error**2 * scale[..., None]
    # No amount can be off by more than the total, which keeps the covariance of twins finite.
    totals = amounts.sum(axis=1)[:, None, None]
    return np.linalg.inv(information / variance + identity / totals**2)[:, :-1, :-1]
