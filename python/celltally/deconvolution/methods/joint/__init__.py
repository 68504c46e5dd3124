"""The joint method: a robust fit on the log scale, with the protocols' bias learned as it goes."""

from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np

from celltally._utils.options import Table, TypeGroups
from celltally.deconvolution.methods.base import Fit
from celltally.deconvolution.problem import Problem

from .calibration import learn_type_factors
from .confusions import find_confusions
from .inputs import read_batches, read_known_fractions, read_sums
from .intervals import find_intervals
from .panel import choose_panel
from .refit import refit
from .screening import screen_samples
from .unexplained import find_unexplained


@dataclass(frozen=True)
class Options:
    """The options of the joint method.

    Attributes:
        cohort: Estimate the bias between the protocols from all the samples together.
        batch: The column of `sample_sheet` that holds the batches; each gets its own bias. In
            Python and R, also each sample's batch by name.
        sample_sheet: A table with a row per bulk sample, for `batch`.
        known_fractions: Measured shares of cells in some samples, from which a correction factor
            for each type is estimated.
        sums: Named sums of types to report as well, each with its own interval.
        force: Give fractions even for the samples that are refused.
    """

    cohort: bool = True
    batch: Annotated[Any, "COLUMN"] = None
    sample_sheet: Table = None
    known_fractions: Table = None
    sums: TypeGroups | None = None
    force: bool = False


def fit(problem: Problem, options: Options) -> Fit:
    batches = read_batches(problem, options.cohort, options.batch, options.sample_sheet)
    sums = read_sums(problem.reference, options.sums)
    known = read_known_fractions(problem, options.known_fractions, sums)

    reference, panel = problem.reference, choose_panel(problem)
    first = screen_samples(problem, panel, batches, options.force)
    rna, converged = refit(reference, panel, first, batches)

    sizes, tables = reference.sizes, {}
    if known is not None:
        tables["type_factors"] = learn_type_factors(rna / sizes, known, sums)
        sizes = sizes / tables["type_factors"]["factor"].to_numpy()
    intervals = find_intervals(panel, first, rna, sizes, sums)
    if len(sums) and reference.knows_sizes:
        tables["sums"] = intervals.of_sums(problem.samples, sums.index)
    tables["driving_genes"] = panel.driving_genes(reference)
    tables["confusions"] = find_confusions(reference, panel)
    unexplained, tables["unexplained_genes"] = find_unexplained(problem, panel, first)
    diagnostics = {
        "status": np.where(first.accepted & ~converged, "not converged", first.status),
        "unexplained": unexplained,
        "misfit": first.misfit,
        "correlation": first.correlation,
        "converged": converged,
        "genes": np.isfinite(first.samples.values).sum(axis=1),
    }
    return Fit(rna / sizes, sizes, diagnostics, intervals.of_types(len(sizes)), tables)
