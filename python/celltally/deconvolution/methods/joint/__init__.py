"""The joint method: a robust fit on the log scale, with the protocols' bias learned as it goes.

docs/joint.md states the model.
"""

from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
import pandas as pd

from celltally._utils.decisions import note
from celltally._utils.errors import InputError
from celltally._utils.options import Table, TypeGroups
from celltally.deconvolution.methods.base import Fit
from celltally.deconvolution.problem import Problem

from .calibration import learn_type_factors
from .confusions import find_confusions
from .constants import CONSTANTS, Constants
from .estimate import Given, estimate
from .inputs import (
    read_batches,
    read_foreign_profile,
    read_known_fractions,
    read_purity,
    read_sums,
)
from .intervals import find_intervals
from .panel import TRENDS
from .saved import bias_tables, open_earlier
from .sizes import find_sizes
from .unexplained import find_unexplained, warn_of_statuses


@dataclass(frozen=True)
class Options:
    """The options of the joint method.

    Attributes:
        cohort: Estimate the bias between the protocols from all the samples together.
        cohort_from: An earlier result or its folder. The bias that it learned is applied to these
            samples, so that they do not depend on each other.
        batch: The column of `sample_sheet` that holds the batches; each gets its own bias. In
            Python and R, also each sample's batch by name. By default they are found.
        sample_sheet: A table with a row per bulk sample, for `batch`.
        adjust_sizes: Correct the counts per cell by the types' profiles, when the bulk is from
            another protocol than the reference. Sizes that you give are never changed.
        known_fractions: Measured shares of cells in some samples, from which a correction factor
            for each type is estimated.
        purity: The share of each sample's RNA that is from cells that the reference lacks, such
            as cancer cells, where it is known.
        unexplained_profile: The expression of all genes in the type that the reference lacks.
        sums: Named sums of types to report as well, each with its own interval.
        force: Give fractions even for the samples that are refused.
    """

    cohort: bool = True
    cohort_from: Annotated[Any, "FOLDER"] = None
    batch: Annotated[Any, "COLUMN"] = None
    sample_sheet: Table = None
    adjust_sizes: bool = True
    known_fractions: Table = None
    purity: Table = None
    unexplained_profile: Table = None
    sums: TypeGroups | None = None
    force: bool = False


def fit(problem: Problem, options: Options, constants: Constants = CONSTANTS) -> Fit:
    if options.cohort_from is not None and not options.cohort:
        raise InputError("`cohort_from` serves the cohort step, which is switched off; drop one")
    reference, sums = problem.reference, read_sums(problem.reference, options.sums)
    known = read_known_fractions(problem, options.known_fractions, sums)
    given = Given(
        cohort=options.cohort,
        earlier=open_earlier(options.cohort_from),
        batches=read_batches(problem, options.cohort, options.batch, options.sample_sheet),
        purity=read_purity(problem, options.purity),
        foreign=read_foreign_profile(problem, options.unexplained_profile),
        force=options.force,
        constants=constants,
    )
    found = estimate(problem, given)
    unexplained = find_unexplained(problem, found)
    warn_of_statuses(problem, unexplained.status, unexplained, keeps_fractions=options.force)

    rna = np.where(found.answered[:, None], found.amounts[:, :-1], np.nan)
    cell_sizes = find_sizes(problem, found, adjust=options.adjust_sizes)
    sizes, tables = cell_sizes.of_samples, {}
    if cell_sizes.weight.any():
        tables["adjusted_sizes"] = cell_sizes.table(reference.cell_types)
    if known is not None:
        tables["type_factors"] = learn_type_factors(rna / sizes, known, sums)
    elif given.earlier is not None and "type_factors" in given.earlier.tables:
        note("applied the factors that `cohort_from` learned from its known samples")
        tables["type_factors"] = given.earlier.tables["type_factors"]
    if "type_factors" in tables:
        sizes = sizes / tables["type_factors"]["factor"].to_numpy()
    of_cells, of_rna = find_intervals(found, sizes, sums)
    if len(sums) and reference.knows_sizes:
        tables["sums"] = of_cells.of_sums(problem.samples, sums.index)
    tables["driving_genes"] = found.panel.driving_genes(reference)
    tables["confusions"] = find_confusions(reference, found.panel)
    tables |= unexplained.tables | bias_tables(found.biases, found.panel, reference)

    is_stalled = (unexplained.status == "ok") & ~found.converged
    diagnostics = {
        "status": np.where(is_stalled, "not converged", unexplained.status),
        **unexplained.columns,
        "misfit": found.first.fits.misfit,
        "correlation": found.first.fits.correlation,
        "converged": found.converged,
        "genes": np.isfinite(found.first.samples.values[:, : found.panel.n_markers]).sum(axis=1),
        **dict(zip(TRENDS, found.first.fits.effects.T, strict=True)),
        "bias_group": pd.Series(list(found.biases), dtype=object).reindex(found.groups).to_numpy(),
        "size_adjustment": cell_sizes.weight,
    }
    n_types = len(reference.cell_types)
    bounds, rna_bounds = of_cells.of_types(n_types), of_rna.of_types(n_types)
    return Fit(rna / sizes, sizes, diagnostics, bounds, tables, rna_bounds)
