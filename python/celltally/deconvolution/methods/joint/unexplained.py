"""The RNA that the reference's types do not account for: its share, its genes, and the statuses."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from celltally._utils.arrays import Floats
from celltally._utils.decisions import warn
from celltally._utils.errors import listing
from celltally.deconvolution.methods.base import FEW_GENES, LARGELY_UNEXPLAINED, POOR_FIT
from celltally.deconvolution.problem import Problem
from celltally.genes.catalog import as_symbols

from .estimate import Estimate
from .excess import LISTED_GENES
from .intervals import NORMAL_QUANTILE
from .model import shares_of
from .panel import MARKING_FOLD

_PROFILED_SAMPLES = 64
_MARGIN = 0.07  # by which the logit scale is widened, so that a bound can reach zero and one
_NOTABLE_SHARE = 0.1  # a cohort with less in every sample shows too little of the foreign profile


@dataclass(frozen=True)
class Unexplained:
    status: Any  # per sample
    columns: dict[str, Floats]  # the share and its bounds
    tables: dict[str, pd.DataFrame]


def find_unexplained(problem: Problem, found: Estimate) -> Unexplained:
    """The model's share, and the RNA of genes that lie too far above their fit to be its noise."""
    first, constants = found.first, found.panel.constants
    outlying = found.excess.outlying
    known = first.samples.unexplained
    share = np.where(known >= 0, known, outlying + (1 - outlying) * shares_of(found.amounts)[:, -1])
    # A small share would be false comfort for a sample that the model does not fit.
    share[~first.accepted & ~(share > constants.largely_unexplained)] = np.nan
    sd = constants.unexplained_error * np.sqrt(first.fits.misfit) * (1 + 4 * share * (1 - share))
    lower, upper = _bounds_of(share, np.where(known >= 0, 0, sd))
    status = np.select(
        [first.lacks_genes, first.is_other_tissue, share > constants.largely_unexplained],
        [FEW_GENES, POOR_FIT, LARGELY_UNEXPLAINED],
        "ok",
    )
    tables = {"unexplained_genes": found.excess.genes}
    if first.accepted.sum() > 1 and share[first.accepted].max() > _NOTABLE_SHARE:
        tables["unexplained_profile"] = _foreign_profile(problem, found, share)
    columns = {"unexplained": share, "unexplained_lower": lower, "unexplained_upper": upper}
    return Unexplained(status, columns, tables)


def warn_of_statuses(
    problem: Problem, status: Any, unexplained: Unexplained, *, keeps_fractions: bool
) -> None:
    reasons = {
        POOR_FIT: ("wrong_tissue", "the reference's markers do not fit, as with another tissue"),
        FEW_GENES: ("few_genes", "too few informative genes have a value"),
    }
    for verdict, (kind, reason) in reasons.items():
        if len(names := problem.samples[status == verdict]):
            if keeps_fractions:
                warn(f"distrust the fractions of {listing(names)}: {reason}", kind)
            else:
                warn(
                    f"no fractions for {listing(names)}: {reason}; `force` gives them anyway", kind
                )
    if len(names := problem.samples[status == LARGELY_UNEXPLAINED]):
        genes = _leading_genes(unexplained.tables, names)
        share = np.median(unexplained.columns["unexplained"][status == LARGELY_UNEXPLAINED])
        warn(
            f"about {share:.0%} of the RNA in {listing(names)} is from cells that the reference "
            f"lacks{', marked by ' + ', '.join(genes) if genes else ''}; the fractions are "
            "shares of the rest",
            "largely_unexplained",
            genes=genes,
        )


def _bounds_of(fraction: Floats, sd: Floats) -> tuple[Floats, Floats]:
    """Symmetric on a logit scale."""
    held, rest, span = fraction + _MARGIN, 1 - fraction + _MARGIN, 1 + 2 * _MARGIN
    odds = np.exp((NORMAL_QUANTILE * sd * span / (held * rest)).clip(max=50))
    lower = span * held / (held + rest * odds) - _MARGIN
    upper = span * held / (held + rest / odds) - _MARGIN
    return np.clip(lower, 0, fraction), np.clip(upper, fraction, 1)


def _leading_genes(tables: dict[str, pd.DataFrame], samples: pd.Index) -> list[str]:
    """A cohort's profile is the better guide, since it leaves out the protocol's own genes."""
    table = tables.get("unexplained_profile")
    if table is None:
        table = tables["unexplained_genes"]
        table = table[table["sample"].isin(samples)].sort_values("fold", ascending=False)
    return as_symbols(table["gene"][table["fold"] > MARKING_FOLD].unique()[:LISTED_GENES])


def _foreign_profile(problem: Problem, found: Estimate, share: Floats) -> pd.DataFrame:
    """Each gene regressed on its explained part and the unexplained share, across samples.

    The first coefficient is the gene's bias, which one sample's worth of prior holds near one.
    """
    panel, first = found.panel, found.first
    rows = np.flatnonzero(first.accepted)
    rows = rows[np.lexsort((first.fits.misfit[rows], -share[rows]))]
    rows = rows[:: -(-len(rows) // _PROFILED_SAMPLES)]
    trends = first.fits.effects[rows] @ panel.trends[panel.is_shared].T
    mean = panel.profiles.mean[panel.is_shared]
    values = problem.expression(problem.genes, rows) * np.exp(-trends)
    is_known, values, u = ~np.isnan(values), shares_of(np.nan_to_num(values)), share[rows]
    explained = shares_of(found.amounts[rows, :-1] @ mean.T) * (1 - u)[:, None]
    rest, explained = (values - explained) * is_known, explained * is_known
    squares = (explained**2).sum(axis=0) * (1 + 1 / len(rows)) + 1e-300
    cross = u @ explained
    level = u @ rest - cross * (explained * rest).sum(axis=0) / squares
    level = shares_of((level / (u**2 @ is_known - cross**2 / squares + 1e-300)).clip(0))
    fold = level / (mean.max(axis=1) + MARKING_FOLD * panel.constants.floor)
    table = {"gene": problem.reference.genes[problem.genes], "share": level, "fold": fold}
    ordered = pd.DataFrame(table).sort_values(["fold", "gene"], ascending=[False, True])
    return ordered[ordered["share"] > 0].reset_index(drop=True)
