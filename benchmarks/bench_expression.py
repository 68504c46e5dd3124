"""Expression within cell types, beside least squares on fractions and fraction-by-group terms."""

from collections.abc import Iterator
from functools import partial

import inputs
import numpy as np
import pandas as pd
from inputs import LABELS
from measure import Row, call

import celltally as ct


def _interaction_tests(bulk: pd.DataFrame, fractions: pd.DataFrame, sheet: pd.DataFrame) -> None:
    """The model of TOAST, fitted gene by gene with statsmodels."""
    from statsmodels.regression.linear_model import OLS

    shares = fractions.to_numpy()
    design = np.hstack([shares, shares * (sheet[["group"]] == "treated").to_numpy()])
    for gene in (bulk / bulk.sum()).to_numpy():
        _ = OLS(gene, design).fit().pvalues


def expression() -> Iterator[Row]:
    reference = ct.Reference.from_cells(inputs.BARON, **LABELS)
    for n_genes, n_samples in ((7_500, 100), (15_000, 100), (15_000, 400)):
        bulk, sheet = inputs.islet_cohort(n_genes, n_samples)
        fractions = ct.deconvolve(bulk, reference, unit="reads").rna_fractions
        run = partial(ct.expression, bulk, reference, sheet=sheet, trait="group", unit="reads")
        job = f"expression: {n_genes:,} genes, {n_samples} samples"
        baseline = "statsmodels, gene by gene"
        theirs = call(partial(_interaction_tests, bulk, fractions, sheet))
        yield Row(job, "Python", call(run), baseline, theirs)
