"""The joint method: a robust fit on the log scale, with the protocols' bias learned as it goes."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ...problem import Problem
from ..base import Fit
from .calibration import learn_type_factors
from .cohort import refit_batches
from .inputs import read_batches, read_known_fractions, read_sums
from .intervals import Uncertainty
from .panel import choose_panel
from .screening import screen_samples
from .unexplained import find_unexplained


@dataclass(frozen=True)
class Options:
    cohort: bool = True  # let the samples teach each other the protocols' bias
    batch: Any = None  # each sample's batch, or the column of `sample_sheet` that holds it
    sample_sheet: Any = None
    known_fractions: Any = None  # samples by types or sums: measured shares of cells
    sums: Any = None  # {name: [types]}, each reported with its own interval
    force: bool = False  # give fractions even for the samples that are refused


def fit(problem: Problem, options: Options) -> Fit:
    batches = read_batches(problem, options.cohort, options.batch, options.sample_sheet)
    sums = read_sums(problem.reference, options.sums)
    known = read_known_fractions(problem, options.known_fractions, sums)

    panel = choose_panel(problem)
    alone = screen_samples(problem, panel, options.force)
    rna, converged = refit_batches(panel, alone, batches)
    unexplained, unexplained_genes = find_unexplained(problem, panel, alone.amounts)
    rna[~alone.answered] = np.nan

    sizes, tables = problem.reference.sizes, {}
    if known is not None:
        tables["type_factors"] = learn_type_factors(rna / sizes, known, sums)
        sizes = sizes / tables["type_factors"]["factor"].to_numpy()
    uncertainty = Uncertainty(panel, alone, rna, sizes)
    lower, upper, sum_table = uncertainty.intervals(problem, sums)
    if sum_table is not None:
        tables["sums"] = sum_table
    tables["driving_genes"] = panel.driving_genes(problem.reference)
    tables["confusions"] = uncertainty.confusions(problem.reference)
    tables["unexplained_genes"] = unexplained_genes
    diagnostics = {
        "status": np.where(alone.accepted & ~converged, "not converged", alone.status),
        "unexplained": unexplained,
        "misfit": alone.misfit,
        "converged": converged,
        "genes": alone.genes,
    }
    return Fit(rna / sizes, sizes, diagnostics, (lower, upper), tables)
