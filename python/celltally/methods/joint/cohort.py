"""The cohort step: samples from one protocol show together how it departs from the reference."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ... import _core
from ...arrays import Flags, Floats, Integers
from ...decisions import note
from ...errors import listing
from ...progress import progress
from ...threads import workers
from .panel import Panel
from .screening import MAX_STEPS, TOLERANCE, Screened

MIN_SAMPLES = 3
_MAX_TEACHERS = 200  # more samples than this add time and no accuracy
_ROUNDS = 5
_FLOOR = 1e-5
_BIAS_SD, _SHIFT_SD, _NOISE_SD = 1.0, 0.15, 0.4  # priors, on the log scale
_OUTLYING_BIAS = 5
_SCALE_SD = 0.3
_MIN_EVEN_GENES = 20


def refit_batches(panel: Panel, alone: Screened, batches: pd.Series | None) -> tuple[Floats, Flags]:
    """Each sample's amounts of RNA, and whether its fit converged."""
    amounts, converged = alone.amounts.copy(), alone.converged.copy()
    if batches is None:
        return amounts, converged
    accepted = np.flatnonzero(alone.accepted)
    groups = batches.iloc[accepted].groupby(batches.to_numpy()[accepted]).indices
    large = [accepted[rows] for rows in groups.values() if len(rows) >= MIN_SAMPLES]
    with progress("fitting the cohort", sum(map(len, large))) as advance:
        for rows in large:
            amounts[rows], converged[rows] = _refit(panel, alone, rows, workers(advance))
    if large:
        note("learned each gene's bias from the cohort, so a sample's result depends on the others")
    small = [name for name, rows in groups.items() if len(rows) < MIN_SAMPLES]
    if small and batches.nunique() > 1:
        note(f"fitted the samples of batch {listing(small)} alone: it has under {MIN_SAMPLES}")
    return amounts, converged


@dataclass(frozen=True)
class _Teachers:
    """The samples that a batch learns from."""

    panel: Panel
    values: Floats
    limits: Floats
    even_values: Floats

    def learn_genes(self, amounts: Floats) -> tuple[Floats, Floats, Floats, Floats]:
        """The markers' corrected profiles, floors, variances and weights."""
        genes = _core.fit_genes(
            *(self.panel.profiles, _FLOOR, self.values, self.limits, amounts),
            *(_BIAS_SD, _SHIFT_SD, _NOISE_SD, workers()),
        )
        weight = self.panel.weight / (1 + genes.bias**2 / _OUTLYING_BIAS)
        return genes.profiles, _FLOOR * np.exp(genes.bias), genes.noise, weight

    def learn_scales(self, amounts: Floats) -> Floats:
        """A factor per type that makes the fitted total follow the evenly expressed genes.

        If a type's markers overstate it, the fit overstates the total in the samples rich in it.
        """
        complete = ~np.isnan(self.even_values).all(axis=0)
        if complete.sum() < _MIN_EVEN_GENES:
            return np.ones(amounts.shape[1])
        totals = amounts.sum(axis=1, keepdims=True)
        floors = np.maximum(_FLOOR * totals, self.limits[:, None])
        fitted = amounts @ self.panel.mean[self.panel.even[complete]].T
        residuals = np.log((self.even_values[:, complete] + floors) / (fitted + floors))
        residuals = np.nan_to_num(residuals - np.nanmean(residuals, axis=0))
        excess = np.average(residuals, axis=1, weights=1 / (residuals.var(axis=0) + 0.02))
        shares = amounts / totals
        return np.exp(_ridge_regression(shares - shares.mean(axis=0), excess))


def _ridge_regression(design: Floats, target: Floats) -> Floats:
    """The posterior mean of coefficients with the prior _SCALE_SD, over the unknown noise."""
    left, singular, right = np.linalg.svd(design, full_matrices=False)
    along = left.T @ target
    noise = np.geomspace(0.01, 0.5, 40)[:, None] ** 2
    spread = noise + (_SCALE_SD * singular) ** 2
    across = (target @ target - along @ along) / noise + (len(target) - 1) * np.log(noise)
    deviance = (along**2 / spread + np.log(spread / noise)).sum(axis=1) + across[:, 0]
    posterior = np.exp((deviance.min() - deviance) / 2)
    gain = np.average(_SCALE_SD**2 * singular / spread, axis=0, weights=posterior)
    return right.T @ (gain * along)


def _refit(
    panel: Panel, alone: Screened, rows: Integers, threads: _core.Workers
) -> tuple[Floats, Flags]:
    chosen = _spread_evenly(alone.misfit[rows])
    taught = rows[chosen]
    teachers = _Teachers(
        panel, alone.values[taught], alone.limits[taught], alone.even_values[taught]
    )
    amounts, scales = alone.amounts[taught], np.ones(panel.mean.shape[1])
    for count in range(_ROUNDS - 1):
        model = teachers.learn_genes(amounts)
        amounts = _core.fit_samples(
            *model, teachers.values, teachers.limits, amounts, 1, TOLERANCE, False, workers()
        ).amounts
        if count == 0:
            scales = teachers.learn_scales(amounts)
            amounts = amounts * scales
    values = alone.values if len(rows) == len(alone.values) else alone.values[rows]
    fits = _core.fit_samples(
        *teachers.learn_genes(amounts),
        *(values, alone.limits[rows], alone.amounts[rows] * scales),
        *(MAX_STEPS, TOLERANCE, False, threads),
    )
    return fits.amounts * teachers.learn_scales(fits.amounts[chosen]), fits.converged


def _spread_evenly(misfit: Floats) -> Integers:
    """A fair subset of the samples that does not depend on their order or their names."""
    count = min(len(misfit), _MAX_TEACHERS)
    ranks = (np.arange(count) + 0.5) * len(misfit) / count
    return np.argsort(misfit, kind="stable")[ranks.astype(int)]
