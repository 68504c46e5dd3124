"""Expression within cell types, beside least squares on fractions and fraction-by-group terms."""

from collections.abc import Iterator
from functools import partial

import inputs
import numpy as np
import pandas as pd
from inputs import CELLTALLY, LABELS, SCRATCH, SHARED
from measure import Row, call, command

import celltally as ct

ISLETS = SHARED / "data/bulk/fadista/counts.tsv.gz"
BARON = SHARED / "data/cells/baron.h5ad"


def islet_cohort(n_genes: int, n_samples: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Real islet samples with noise of their own, in two groups that differ in a tenth of genes."""
    real = pd.read_csv(ISLETS, sep="\t", index_col=0)
    real = real.loc[real.mean(axis=1).nlargest(15_000).index].sample(n_genes, random_state=0)
    random, treated = np.random.default_rng(0), np.arange(n_samples) % 2
    means = real.to_numpy(float)[:, random.permutation(np.arange(n_samples) % real.shape[1])]
    change = random.normal(0, 0.7, n_genes) * (random.random(n_genes) < 0.1)
    means *= np.exp(random.normal(0, 0.15, means.shape) + np.outer(change, treated))
    samples = pd.Index([f"s{i}" for i in range(n_samples)], name="sample")
    sheet = pd.DataFrame({"group": np.where(treated, "treated", "control")}, samples)
    return pd.DataFrame(random.poisson(means), real.index, samples), sheet


def _interaction_tests(bulk: pd.DataFrame, fractions: pd.DataFrame, sheet: pd.DataFrame) -> None:
    """The model of TOAST, fitted gene by gene with statsmodels."""
    from statsmodels.regression.linear_model import OLS

    shares = fractions.to_numpy()
    design = np.hstack([shares, shares * (sheet[["group"]] == "treated").to_numpy()])
    for gene in (bulk / bulk.sum()).to_numpy():
        _ = OLS(gene, design).fit().pvalues


def expression() -> Iterator[Row]:
    reference = ct.Reference.from_cells(BARON, **LABELS)
    for n_genes, n_samples in ((7_500, 100), (15_000, 400), (15_000, 100)):
        bulk, sheet = islet_cohort(n_genes, n_samples)
        fractions = ct.deconvolve(bulk, reference, unit="reads").rna_fractions
        run = partial(ct.expression, bulk, reference, sheet=sheet, trait="group", unit="reads")
        job = f"expression: {n_genes:,} genes, {n_samples} samples"
        baseline = "statsmodels, gene by gene"
        theirs = call(partial(_interaction_tests, bulk, fractions, sheet))
        yield Row(job, "Python", call(run), baseline, theirs)

    files = [
        inputs.kept("islets.tsv", partial(bulk.to_csv, sep="\t")),
        *("--reference", inputs.kept("baron-reference.h5ad", reference.save), "--unit", "reads"),
    ]
    test = "--sheet", inputs.kept("islets.csv", sheet.to_csv), "--trait", "group"
    ours = command(CELLTALLY, "expression", *files, *test, "--out", SCRATCH / "expression")
    plain = command(CELLTALLY, "deconvolve", *files, "--out", SCRATCH / "islets")
    yield Row(job, "shell", ours, "one plain run", plain)
