"""The fit, extended from the panel to all the genes, and compared with them."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from celltally import _core
from celltally._utils.arrays import Flags, Floats
from celltally._utils.progress import progress
from celltally._utils.threads import workers
from celltally.deconvolution.problem import Problem

from .panel import MARKING_FOLD, Panel
from .screening import Screened

LISTED_GENES = 5
# In bases. Shorter transcripts are about one fragment long, so a correction for length inflates
# them many times. Most are structural RNAs, which single-cell protocols hardly capture.
_SHORTEST = 400


@dataclass(frozen=True)
class Excess:
    outlying: Floats  # per sample: the share of RNA in genes too far above their fit to be noise
    genes: pd.DataFrame  # each sample's genes that lie farthest above the types' part of the fit
    rna_per_amount: Floats  # samples by types


def find_excess(
    problem: Problem, panel: Panel, foreign: Floats, first: Screened, amounts: Floats
) -> Excess:
    """The amounts of a reference of cells are in its counts, as its cell sizes are.

    Sorted profiles are only shares of their own protocol's total, so their amounts are converted
    to the bulk's RNA: each gene is divided among the types as they add to its fit.
    """
    constants, is_sorted = panel.constants, problem.reference.moments.kind == "profiles"
    profiles = np.asfortranarray(np.column_stack([panel.profiles.mean, foreign])[panel.is_shared])
    trends = np.asfortranarray(panel.trends[panel.is_shared])
    floors = MARKING_FOLD * first.samples.floors(amounts, constants)[:, 0]
    folds = np.exp(constants.outlier_sds * first.fits.sd)
    is_too_short = np.zeros(len(problem.genes), bool)
    if problem.lengths is not None:
        is_too_short = np.isin(problem.genes, problem.positions[problem.lengths < _SHORTEST])
    with progress("looking for unexplained RNA", len(amounts)) as advance:
        parts = [
            _core.find_excess(
                profiles,
                trends,
                amounts[rows],
                first.fits.effects[rows],
                floors[rows],
                folds[rows],
                is_sorted,
                _without(values, is_too_short),
                LISTED_GENES,
                workers(advance),
            )
            for rows, values in problem.chunks(problem.genes)
        ]
    outlying, genes, gene_folds, shares, ratios = (
        np.concatenate([getattr(part, name) for part in parts])
        for name in ("outlying", "genes", "gene_folds", "gene_shares", "ratios")
    )
    listed = gene_folds > MARKING_FOLD
    table = {
        "sample": np.repeat(problem.samples, LISTED_GENES)[listed.ravel()],
        "gene": problem.reference.genes[problem.genes[genes[listed]]],
        "share": shares[listed],
        "fold": gene_folds[listed],
    }
    return Excess(np.nan_to_num(outlying), pd.DataFrame(table), ratios)


def _without(values: Floats, genes: Flags) -> Floats:
    values[:, genes] = np.nan
    return values
