"""The cohort's counts, fractions and prior, on the same genes and samples."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from celltally._utils.arrays import Flags, Floats
from celltally._utils.decisions import note
from celltally._utils.errors import InputError, listing
from celltally._utils.limits import check_memory
from celltally.deconvolution.problem import Problem
from celltally.results.result import Result

from .model import Model
from .start import count_unit, reference_counts, reference_prior, start_model

UNEXPLAINED = "unexplained"
_LEAST_COUNT = 5  # a gene's mean; below it, the logarithm of a count is far from normal
_LEAST_GENES = 200  # to learn the priors from


@dataclass(frozen=True)
class Inputs:
    genes: pd.Index  # as the bulk names them
    counts: Floats  # genes by samples
    fractions: pd.DataFrame  # samples by types and, perhaps, the unexplained RNA
    prior: Floats  # genes by the reference's types; NaN where it lacks the gene
    sampling_variance: Floats

    @property
    def in_reference(self) -> Flags:
        found: Flags = ~np.isnan(self.prior[:, 0])
        return found

    def of_samples(self, kept: Flags) -> Inputs:
        return replace(self, counts=self.counts[:, kept], fractions=self.fractions[kept])

    def start(self, design: Floats) -> Model:
        fractions = self.fractions.to_numpy(float)
        return start_model(self.counts, fractions, design, self.prior, self.sampling_variance)


def rna_fractions(result: Result, problem: Problem) -> pd.DataFrame:
    """The result's shares of RNA for the bulk's samples, NaN for those that it lacks."""
    types, table = problem.reference.cell_types, result.rna_fractions
    if set(types) != set(table.columns):
        raise InputError(
            f"`result` has the types {listing(table.columns, 30)}, but the reference has "
            f"{listing(types, 30)}; give the reference that it was made with"
        )
    if not problem.samples.isin(table.index).any():
        raise InputError(
            f"`result` is of other samples ({listing(table.index, 3)}) than the bulk "
            f"({listing(problem.samples, 3)})"
        )
    table = table[list(types)]
    if result.total_rna_fractions is not None:
        if UNEXPLAINED in types:
            raise InputError(
                f"the reference has a type named {UNEXPLAINED!r}, which is the name of the RNA "
                "that it lacks; rename it with `merge_types`"
            )
        table = result.total_rna_fractions[[*types, UNEXPLAINED]]
    return table.reindex(problem.samples)


def gather_inputs(problem: Problem, fractions: pd.DataFrame) -> Inputs:
    """For the samples of `fractions`, the genes that are counted well enough to be modelled."""
    bulk, (samples, types) = problem.bulk, fractions.shape
    size = len(bulk.genes) * (samples * (80 + 4 * types) + 400 * types) + 4e5 * types**2
    check_memory(size, "expression within cell types", "use fewer samples or cell types")
    rows, genes = pd.factorize(bulk.genes.index)
    values = np.asarray(bulk.values[:, bulk.samples.get_indexer(fractions.index)], float)
    _, firsts = np.unique(rows, return_index=True)
    if len(repeats := np.delete(np.arange(len(rows)), firsts)):
        summed = values[firsts]
        np.add.at(summed, rows[repeats], values[repeats])
        values = summed

    missing = np.isnan(values)
    kept = (missing.mean(axis=1) <= 0.5) & (values > 0).any(axis=1)
    filled = values[kept]
    if missing.any():
        filled = np.where(missing[kept], np.nanmean(filled, axis=1, keepdims=True), filled)
    unit = count_unit(filled)
    # A table without its low genes makes the unit look large, but then hardly any value is zero.
    kept[kept] = (filled.mean(axis=1) >= _LEAST_COUNT * unit) | (filled > 0).all(axis=1)
    if not kept.all():
        note(
            f"left out {np.sum(~kept):,} of {len(genes):,} genes with too few counts for a "
            "model of their own",
            "low_counts",
        )

    positions = problem.positions[firsts][kept]
    if problem.reference.moments.measured is not None:  # a study lacks some genes
        positions = np.where(problem.reference.usable_genes[positions], positions, -1)
    if (shared := np.sum(positions >= 0)) < _LEAST_GENES:
        raise InputError(
            f"only {shared:,} of the reference's genes are well counted in {bulk.name}; expression "
            f"within cell types needs {_LEAST_GENES} or more"
        )
    prior, variance = reference_prior(*reference_counts(problem.reference, positions))
    prior -= np.log(problem.factors[firsts][kept])[:, None]  # the model keeps the bulk's own unit
    return Inputs(
        pd.Index(genes[kept], dtype=str, name="gene"),
        values[kept] / unit,
        fractions,
        prior,
        variance,
    )
