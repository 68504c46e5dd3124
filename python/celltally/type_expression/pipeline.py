"""From a bulk cohort and a reference to expression within each cell type."""

import os
from collections.abc import Iterable
from dataclasses import replace
from typing import Annotated, Any

import numpy as np
import pandas as pd

from celltally._utils.arrays import PathLike
from celltally._utils.decisions import Record, recording
from celltally._utils.errors import InputError
from celltally._utils.options import (
    BulkUnit,
    Column,
    Columns,
    File,
    Table,
    TypeGroups,
    Types,
    as_names,
    check_options,
    options_of,
)
from celltally._utils.threads import using_threads
from celltally.deconvolution.pipeline import solve
from celltally.deconvolution.preparation import prepare
from celltally.deconvolution.problem import Problem
from celltally.reference.opening import as_reference
from celltally.reference.reference import Reference
from celltally.results.estimates import usable_samples
from celltally.results.provenance import describe_record, describe_settings
from celltally.results.result import Result
from celltally.results.sheet import read_sheet

from .contrasts import check_enough_samples, contrasts, whole_design
from .fit import Fit, fit_cohort
from .inputs import Inputs, gather_inputs, rna_fractions
from .outcome import Expression
from .tables import change_tables, means_table
from .values import sample_values

_SHEET_OPTIONS = ("trait", "covariates", "batch", "categorical", "control", "missing")
_BULK_OPTIONS = ("unit", "gene_lengths", "transcript_map", "orthologs", "undo_log")
_TYPE_OPTIONS = ("drop_types", "merge_types", "auto_merge")


def expression(
    bulk: Any,
    reference: Reference | PathLike,
    *,
    sheet: Table = None,
    trait: Column | None = None,
    covariates: Columns = (),
    batch: Column | None = None,
    categorical: Columns = (),
    control: Annotated[str, "GROUP"] | None = None,
    missing: Annotated[Iterable[str], "VALUE"] = (),
    result: Annotated[Any, "DIR"] = None,
    unit: BulkUnit | None = None,
    gene_lengths: File = None,
    transcript_map: File = None,
    orthologs: Table = None,
    undo_log: Annotated[Any, "BASE"] = None,
    drop_types: Types | None = None,
    merge_types: TypeGroups | None = None,
    auto_merge: bool = False,
    threads: int | None = None,
) -> Expression:
    """Estimate expression within each cell type of bulk samples, and test which genes change.

    To compare cell types with each other in single cells, use `differential_expression`.

    Args:
        bulk: A file, a list of files, a DataFrame of genes by samples, or an AnnData.
        reference: A Reference, or the file that one was saved to.
        sheet: A table with a row per sample. Without it nothing is tested.
        trait: The sheet's column to test: groups or numbers.
        covariates: The sheet's columns to adjust for: groups or numbers.
        batch: The sheet's column of batches to adjust for.
        categorical: Columns that name groups although they hold numbers.
        control: The trait's group that the others are compared with.
        missing: The sheet's own codes for a missing value. No other number is then taken for one.
        result: A finished deconvolution of this bulk, or its folder, whose fractions are used.
        unit: The bulk's unit. By default it is inferred from the data.
        gene_lengths: A table or GTF, in place of the file's own lengths and the bundled ones.
        transcript_map: A table or GTF that gives each transcript's gene.
        orthologs: A table that pairs the bulk's genes with those of the reference's species.
        undo_log: The bulk's values are log(1 + x) in this base: 2, e or 10.
        drop_types: Cell types to leave out of the reference.
        merge_types: Cell types to pool before the fit, listed under each new name.
        auto_merge: Pool types that have too few cells or cannot be told apart, as proposed.
        threads: By default, the cores that the process is allowed.
    """
    covariates, categorical, missing = map(as_names, (covariates, categorical, missing))
    trait, batch, control = (
        None if name is None else str(name) for name in (trait, batch, control)
    )
    settings = {name: value for name, value in locals().items() if name in options_of(expression)}
    check_options(options_of(expression), settings)
    _check_sheet_options(settings)
    with using_threads(threads), recording() as record:
        problem, result = _deconvolved(bulk, reference, settings)
        earlier = len(record.entries) if settings["result"] is None else 0
        fractions = rna_fractions(result, problem)
        lacks = {"that have no fractions": fractions.isna().any(axis=1)}
        differential = unassigned = None
        if sheet is None:
            samples = usable_samples(fractions.index, lacks)
            check_enough_samples(len(samples))
            inputs = gather_inputs(problem, fractions.loc[samples])
            fit = fit_cohort(inputs.start(np.empty((len(samples), 0))), inputs.in_reference, None)
        else:
            options = {name: settings[name] for name in _SHEET_OPTIONS}
            variables = read_sheet(sheet, fractions.index, lacks=lacks, **options)
            inputs = gather_inputs(problem, fractions.loc[variables.index])
            fit, differential, unassigned = _test(inputs, variables, batch)
        samples, types = inputs.fractions.index.rename("sample"), inputs.fractions.columns
        values = {
            name: pd.DataFrame(table, samples, inputs.genes, copy=False)
            for name, table in zip(types, sample_values(fit), strict=True)
        }
    facts = {"settings": describe_settings(settings), "samples": len(samples)}
    facts |= {"genes": len(inputs.genes), "has_unexplained": len(types) > inputs.prior.shape[1]}
    if sheet is not None and (groups := variables.iloc[:, 0]).dtype.kind != "f":
        facts["control"] = groups.cat.categories[0]
    run = _joined_run(result, Record(record.entries[earlier:])) | {"expression": facts}
    means = means_table(fit, inputs.genes, types)
    return Expression(run, differential, unassigned, means, values, result)


def _check_sheet_options(settings: dict[str, Any]) -> None:
    given = [name for name in _SHEET_OPTIONS if settings[name]]
    if settings["sheet"] is None and given:
        raise InputError(f"`{given[0]}` needs `sheet`, a table with a row per sample")
    if settings["sheet"] is not None and settings["trait"] is None:
        raise InputError("give `trait`, the column of `sheet` to test")


def _deconvolved(bulk: Any, reference: Any, settings: dict[str, Any]) -> tuple[Problem, Result]:
    """The bulk matched to the reference, and its fractions. A result brings its own choices."""
    options = {name: settings[name] for name in (*_BULK_OPTIONS, *_TYPE_OPTIONS)}
    if (result := settings["result"]) is None:
        return solve(bulk, reference, options, {})
    if isinstance(result, str | os.PathLike):
        result = Result.load(result)
    if not isinstance(result, Result) or "bulk" not in result.run["inputs"]:
        raise InputError("`result` must be what `deconvolve` returned for a bulk, or its folder")
    for name in ("unit", "undo_log", *_TYPE_OPTIONS):
        options[name] = options[name] or result.run["settings"].get(name, options[name])
    revisions = {name: options.pop(name) for name in _TYPE_OPTIONS}
    reference = as_reference(reference)
    if set(reference.cell_types) != set(result.rna_fractions.columns):
        reference = reference.revised(**revisions)
    tests = ("differential", "unassigned")  # of an earlier run, if the folder is one of these
    tables = {name: table for name, table in result.tables.items() if name not in tests}
    force = result.run["settings"].get("force", False)
    return prepare(bulk, reference, force, True, **options), replace(result, tables=tables)


def _test(
    inputs: Inputs, variables: pd.DataFrame, batch: str | None
) -> tuple[Fit, pd.DataFrame, pd.DataFrame]:
    """The fit of all samples, the changes within types, and the genes whose change has no type."""
    types, parts = inputs.fractions.columns[: inputs.prior.shape[1]], []
    design = whole_design(variables, batch)
    for contrast in contrasts(variables, batch):
        model = inputs.of_samples(contrast.samples).start(contrast.design)
        fit = fit_cohort(model, inputs.in_reference, contrast)
        assert fit.changes is not None
        parts.append(change_tables(fit, fit.changes, contrast, inputs.genes, types))
    if len(parts) > 1:
        fit = fit_cohort(inputs.start(design), inputs.in_reference, None)
    differential, unassigned = (
        pd.concat(part, ignore_index=True) for part in zip(*parts, strict=True)
    )
    return fit, differential, unassigned


def _joined_run(result: Result, record: Record) -> dict[str, Any]:
    """The deconvolution's record, followed by what was decided since."""
    run = result.run | {"command": Expression.command}
    for key, entries in describe_record(record).items():
        if key in run:  # version 0.1.0 kept no records
            run[key] = [*run[key], *(entry for entry in entries if entry not in run[key])]
    return run
