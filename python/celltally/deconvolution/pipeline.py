"""From a bulk cohort and a reference to a result."""

import os
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from celltally import __version__
from celltally._utils.arrays import Floats, Integers, PathLike
from celltally._utils.decisions import note, recording, warn
from celltally._utils.errors import InputError, check_choice, check_kind, listing
from celltally._utils.threads import using_threads
from celltally.data.bulk import Bulk
from celltally.genes.matching import check_overlap, match_genes
from celltally.io.bulk.reader import read_bulk
from celltally.reference.checks import warn_of_weak_types
from celltally.reference.reference import Reference
from celltally.results.provenance import describe_inputs, describe_settings
from celltally.results.result import Result

from .methods import DEFAULT_METHOD, load_method
from .methods.base import FEW_GENES, Fit
from .methods.tissue_check import warn_of_wrong_tissue
from .problem import Problem, named_genes
from .units import length_factors


def deconvolve(
    bulk: Any,
    reference: Reference | PathLike,
    *,
    method: str = DEFAULT_METHOD,
    unit: str | None = None,
    gene_lengths: Any = None,
    transcript_map: Any = None,
    orthologs: Any = None,
    undo_log: Any = None,
    genes: Iterable[str] | PathLike | None = None,
    exclude_genes: Iterable[str] | PathLike | None = None,
    drop_types: Iterable[str] | None = None,
    merge_types: Mapping[str, Iterable[str]] | None = None,
    cell_sizes: Any = None,
    verbatim: bool = False,
    threads: int | None = None,
    **options: Any,
) -> Result:
    """Estimate the share of each cell type in each bulk sample.

    Args:
        bulk: A file, a list of files, a DataFrame of genes by samples, a Series or an AnnData.
        reference: A Reference, or the file that one was saved to.
        method: "joint", "redeconv", "music" or "nnls".
        unit: The bulk's unit: "tpm", "reads" or "umi". By default it is read off the data.
        gene_lengths: A table or GTF, in place of the file's own lengths and the bundled ones.
        transcript_map: A table or GTF that gives each transcript's gene.
        orthologs: A table that pairs the bulk's genes with those of the reference's species.
        undo_log: The base of the logarithm that the bulk's values went through.
        genes: Use only these genes: names, or a file with one a line.
        exclude_genes: Leave these genes out.
        drop_types: Cell types to leave out of the reference.
        merge_types: Cell types to pool before the fit, as {new name: [types]}.
        cell_sizes: Each type's relative RNA content, in place of the reference's own.
        verbatim: Take the inputs as the original programs do: exact names, no length correction.
        threads: By default, the cores that the process is allowed.
        **options: The method's own options, which the manual lists.
    """
    settings = {name: value for name, value in locals().items() if name not in _NOT_SETTINGS}
    module, method_options = load_method(method, options)
    check_kind("verbatim", verbatim, bool)
    if unit is not None:
        check_choice("unit", unit, ("tpm", "reads", "umi"))
    with using_threads(threads), recording() as record:
        reference = as_reference(reference).revised(
            drop_types=drop_types, merge_types=merge_types, cell_sizes=cell_sizes
        )
        reference.check_has_two_types()
        reference_genes = reference.moments.genes
        table = read_bulk(
            bulk,
            transcript_map=transcript_map,
            undo_log=undo_log,
            known_genes=reference_genes,
            unit=unit,
        )
        positions = match_genes(
            table.genes, reference_genes, verbatim=verbatim, orthologs=orthologs
        )
        check_overlap(positions, table.genes, reference_genes)
        shared = _shared_genes(reference, positions, genes, exclude_genes, verbatim)
        columns, missing = _survey_samples(table, np.isin(positions, shared))

        pooled, factors = reference.pooled, np.ones(len(positions))
        warn_of_weak_types(reference.moments, pooled)
        if not verbatim:
            if orthologs is not None and not (unit := unit or table.unit):
                raise InputError(
                    "across species the bulk's unit cannot be read off the data; "
                    "give `unit` (tpm, reads or umi)"
                )
            profiles = pooled.mean.T / reference.sizes
            factors, settings["unit"] = length_factors(
                *(table, positions, reference_genes, profiles, reference.unit),
                unit=unit,
                gene_lengths=gene_lengths,
            )
        problem = Problem(reference, table, columns, positions, factors, shared, verbatim)
        fit = module.fit(problem, method_options)
        if method != "joint" and not verbatim:
            warn_of_wrong_tissue(problem)
        samples = _sample_table(problem, fit, missing)
    run = {
        "version": __version__,
        "settings": describe_settings(settings | vars(method_options)),
        "inputs": describe_inputs(bulk, problem),
        "decisions": reference.decisions + record.decisions,
        "warnings": record.warnings,
    }
    return _assemble(problem, fit, samples, run)


_NOT_SETTINGS = ("bulk", "reference", "options")


def as_reference(reference: Any) -> Reference:
    """A Reference as it is, or the one saved at a path."""
    if isinstance(reference, str | os.PathLike):
        return Reference.load(reference)
    if not isinstance(reference, Reference):
        raise InputError(
            f"the reference is a {type(reference).__name__}; build one with Reference.from_cells"
        )
    return reference


def _shared_genes(
    reference: Reference, positions: Integers, genes: Any, exclude_genes: Any, verbatim: bool
) -> Integers:
    allowed = reference.usable_genes & np.isin(np.arange(len(reference.genes)), positions)
    if genes is not None:
        allowed &= named_genes(genes, "genes", reference, verbatim=verbatim)
    if exclude_genes is not None:
        allowed &= ~named_genes(exclude_genes, "exclude_genes", reference, verbatim=verbatim)
    shared = np.flatnonzero(allowed)
    moments = reference.moments
    silent = reference.cell_types[moments.by_type(moments.sums @ allowed) == 0]
    if len(shared) < len(reference.cell_types) or len(silent):
        raise InputError(
            f"the {len(shared):,} genes that both inputs have and the options allow are too few "
            f"to estimate {listing(silent if len(silent) else reference.cell_types)}"
        )
    return shared


def _survey_samples(bulk: Bulk, used_rows: Any) -> tuple[Integers, Integers]:
    """The samples that have counts in the used rows, and every sample's missing values there."""
    totals = used_rows.astype(bulk.values.dtype) @ bulk.values
    missing = np.zeros(len(totals), int)
    for column in np.flatnonzero(np.isnan(totals)):
        values = bulk.values[used_rows, column]
        totals[column], missing[column] = np.nansum(values), np.isnan(values).sum()
    filled = totals > 0
    if not filled.any():
        raise InputError(f"no sample of {bulk.name} has counts in the reference's genes")
    if missing[filled].any():
        note(f"left {missing[filled].sum():,} missing values out of their samples")
    if not filled.all():
        warn(f"no fractions for {listing(bulk.samples[~filled])}: all zero or missing")
    return np.flatnonzero(filled), missing


def _sample_table(problem: Problem, fit: Fit, missing: Integers) -> pd.DataFrame:
    first = {"status": "ok", "unexplained": np.nan}
    fitted = pd.DataFrame(first | fit.diagnostics, problem.samples)
    unanswered = ~(fit.amounts.sum(axis=1) > 0) & fitted["status"].isin(["ok", "not converged"])
    if unanswered.any():
        fitted.loc[unanswered, "status"] = FEW_GENES
        warn(f"no fractions for {listing(fitted.index[unanswered])}: too few informative genes")
    if (stalled := fitted["status"] == "not converged").any():
        warn(f"the fit of {listing(fitted.index[stalled])} did not converge")
    # An empty sample's row must not turn flags and counts into objects or floats.
    blanks: dict[str, Any] = {"b": False, "i": 0}
    fill = {
        name: blanks[dtype.kind] for name, dtype in fitted.dtypes.items() if dtype.kind in blanks
    }
    fill["status"] = "empty"
    names = problem.bulk.samples.rename("sample")
    table = {
        name: column.reindex(names, fill_value=fill.get(name, np.nan))
        for name, column in fitted.items()
    }
    return pd.DataFrame(table).assign(missing_genes=missing)


def _assemble(problem: Problem, fit: Fit, samples: pd.DataFrame, run: dict[str, Any]) -> Result:
    types = problem.reference.cell_types

    def for_all_samples(values: Floats) -> Floats:
        table = np.full((len(samples), len(types)), np.nan)
        table[problem.columns] = values
        return table

    def shares(amounts: Floats) -> pd.DataFrame:
        with np.errstate(invalid="ignore"):
            table = for_all_samples(amounts / amounts.sum(axis=1, keepdims=True))
        return pd.DataFrame(table, samples.index, types)

    rna = shares(fit.amounts * fit.sizes)
    if not problem.reference.knows_sizes:
        return Result(rna, None, samples, None, run, fit.tables)
    cells, intervals = shares(fit.amounts), None
    if fit.bounds is not None:
        lower, upper = (for_all_samples(bound).ravel() for bound in fit.bounds)
        labels = {
            "sample": np.repeat(samples.index, len(types)),
            "cell_type": np.tile(types, len(samples)),
        }
        fractions = cells.to_numpy().ravel()
        intervals = pd.DataFrame({**labels, "fraction": fractions, "lower": lower, "upper": upper})
    return Result(rna, cells, samples, intervals, run, fit.tables)
