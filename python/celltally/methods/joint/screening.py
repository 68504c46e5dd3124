"""The first fit, of each sample alone, and the verdict on whether it can be trusted."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ... import _core
from ...arrays import Flags, Floats, Integers
from ...decisions import warn
from ...errors import listing
from ...problem import Problem
from ...progress import progress
from ...threads import workers
from .panel import MIN_GENES_PER_TYPE, Panel

MAX_STEPS, TOLERANCE = 200, 1e-4
FLOOR = 5e-6  # the share of the RNA that is added inside the logarithms
_MAX_MISFIT = 1.65
_POOR_FIT, _FEW_GENES = "does not fit the reference", "too few informative genes"


@dataclass(frozen=True)
class Screened:
    """One row per sample."""

    values: Floats  # of the markers
    limits: Floats  # one read's worth in a shallow sample, else zero
    even_values: Floats
    amounts: Floats  # of each type's RNA, in the bulk's unit
    converged: Flags
    misfit: Floats
    genes: Integers  # the markers that have a value
    status: Any
    accepted: Flags
    answered: Flags  # accepted, or fitted all the same because the user insists


def screen_samples(problem: Problem, panel: Panel, force: bool) -> Screened:
    values = problem.expression(panel.genes)
    even_values = problem.expression(problem.genes[panel.even])
    limits = _core.detection_limits(values, workers()) / 2
    ones = np.ones(len(panel.markers))
    with progress("fitting each sample", len(values)) as advance:
        fits = _core.fit_samples(
            *(panel.profiles, FLOOR * ones, ones, panel.weight, values, limits, np.empty((0, 0))),
            *(MAX_STEPS, TOLERANCE, False, workers(advance)),
        )
    present = ~np.isnan(values)
    fitted = fits.amounts.sum(axis=1) > 0
    starved = ~fitted
    gappy = np.flatnonzero(~present.all(axis=1))
    starved[gappy] |= (present[gappy] @ panel.informs.astype(float) < MIN_GENES_PER_TYPE).any(1)
    status = np.select([starved, fits.misfit > _MAX_MISFIT], [_FEW_GENES, _POOR_FIT], "ok")
    _warn_of_refusals(problem, status, force)
    accepted = status == "ok"
    return Screened(
        *(values, limits, even_values, fits.amounts, fits.converged, fits.misfit),
        *(present.sum(axis=1), status, accepted, fitted if force else accepted),
    )


def _warn_of_refusals(problem: Problem, status: Any, force: bool) -> None:
    reasons = {
        _POOR_FIT: "no mixture of the reference's types fits, as with another tissue",
        _FEW_GENES: "too few informative genes have a value",
    }
    for verdict, reason in reasons.items():
        if len(names := problem.samples[status == verdict]):
            if force:
                warn(f"distrust the fractions of {listing(names)}: {reason}")
            else:
                warn(f"no fractions for {listing(names)}: {reason}; `force` gives them anyway")
