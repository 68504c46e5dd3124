"""The second fit, batch by batch, or of each sample alone."""

from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd

from celltally._utils.arrays import Flags, Floats, Integers
from celltally._utils.decisions import note
from celltally._utils.errors import listing
from celltally._utils.progress import progress
from celltally.reference.reference import Reference

from .cohort import choose_teachers, fit_cohort
from .model import FLOOR, MIN_COHORT, Model, runs_of, shares_of
from .panel import Panel
from .screening import Screened

_BACKGROUND_POWER = 3
_SAMPLING_DOUBT = 10
_CLOSE_MISFIT = 0.2  # under this, counting noise is all that parts a sample from the reference
_LEAST_NOISE = 0.3


def refit(
    reference: Reference, panel: Panel, first: Screened, batches: pd.Series | None
) -> tuple[Floats, Flags]:
    """Each sample's amounts of RNA, NaN if it is refused, and whether its fit converged."""
    amounts, converged = np.full(first.amounts.shape, np.nan), np.zeros(len(first.misfit), bool)
    close = first.answered & (first.misfit < _CLOSE_MISFIT) & (reference.moments.kind != "profiles")
    cohorts = [] if batches is None else _cohorts(batches, first.accepted & ~close)
    alone = first.answered & ~close
    with progress("fitting", first.answered.sum()) as advance:
        for rows in cohorts:
            amounts[rows], converged[rows] = _fit_together(panel, first, rows, advance)
            alone[rows] = False
        for rows, model in _lone_models(reference, panel, first, alone, close):
            fits = model.fit(first.samples.take(rows), first.amounts[rows], advance=advance)
            amounts[rows], converged[rows] = fits.amounts, fits.converged
    return amounts, converged


def _cohorts(batches: pd.Series, eligible: Flags) -> list[Integers]:
    rows = np.flatnonzero(eligible)
    groups = pd.Series(rows).groupby(batches.to_numpy()[rows]).indices
    cohorts = [rows[members] for members in groups.values() if len(members) >= MIN_COHORT]
    if cohorts:
        note(
            "learned each gene's bias from the cohort, so a sample's result depends on the others",
            "cohort_bias",
        )
    small = [name for name, members in groups.items() if len(members) < MIN_COHORT]
    if small and batches.nunique() > 1:
        note(f"fitted the samples of batch {listing(small)} alone: it has under {MIN_COHORT}")
    return cohorts


def _fit_together(
    panel: Panel, first: Screened, rows: Integers, advance: Callable[[float], None]
) -> tuple[Floats, Flags]:
    teachers = choose_teachers(first.misfit[rows])
    misfit = float(np.median(first.misfit[rows]))
    shares = shares_of(first.amounts[rows]).mean(axis=0)
    weight = _suited_weights(panel, shares, first.background[rows].mean(), misfit)
    samples = first.samples if len(rows) == len(first.misfit) else first.samples.take(rows)
    return fit_cohort(panel, weight, samples, first.amounts[rows], teachers, misfit, advance)


def _suited_weights(panel: Panel, shares: Floats, background: float, misfit: float) -> Floats:
    """Less for a gene that foreign RNA could supply, or that the reference counted too thinly."""
    fitted = panel.markers.mean @ shares
    own = max(1 - background, 0.05) * fitted
    purity = own / (own + background * panel.background)
    sampling = panel.markers.sampling_variance @ shares**2 / (fitted + FLOOR) ** 2
    doubt = _SAMPLING_DOUBT * sampling / max(misfit, _CLOSE_MISFIT) ** 2
    return panel.weight * purity**_BACKGROUND_POWER / (1 + doubt)


def _lone_models(
    reference: Reference, panel: Panel, first: Screened, alone: Flags, close: Flags
) -> Iterator[tuple[Integers, Model]]:
    for rows in runs_of(np.flatnonzero(alone), len(panel.genes)):
        yield rows, Model(panel.markers.mean, panel.weight)
    if not close.any():
        return
    # These are sums of cells like the reference's own: there is no bias to guard against.
    pooled = reference.pooled.mean[:, panel.genes].T / reference.sizes
    for rows in runs_of(np.flatnonzero(close), len(panel.genes)):
        shares = shares_of(first.amounts[rows])
        noise = shares @ panel.markers.cell_variance.T / (shares @ pooled.T + FLOOR) ** 2
        yield rows, Model(pooled, np.sqrt(panel.weight) / (noise + _LEAST_NOISE))
