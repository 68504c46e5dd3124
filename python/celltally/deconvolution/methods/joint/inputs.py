"""The user's batches, sums of types and known fractions, checked and aligned."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from celltally._utils.errors import InputError, listing
from celltally.deconvolution.problem import Problem
from celltally.reference.reference import Reference
from celltally.results.estimates import check_names, read_by_sample, read_shares


def read_batches(problem: Problem, cohort: bool, batch: Any, sheet: Any) -> pd.Series | None:
    """Each sample's batch, or None if every sample is to be fitted alone."""
    if batch is None:
        if sheet is not None:
            raise InputError("`sample_sheet` serves only to give the batches; name its `batch`")
        return pd.Series("", problem.samples) if cohort else None
    if not cohort:
        raise InputError("`batch` divides the cohort step, which is switched off; drop one of them")
    if sheet is not None:
        table = read_by_sample(sheet, problem.samples, what="the sample sheet")
        check_names([str(batch)], table.columns, "batch", "the sample sheet's columns")
        table = table[[str(batch)]]
    elif isinstance(batch, Mapping | pd.Series):
        table = read_by_sample(batch, problem.samples, what="`batch`")
    else:
        raise InputError(
            "`batch` must name a column of `sample_sheet`, or map each sample's name to its batch"
        )
    if table.shape[1] != 1:
        raise InputError("`batch` must give each sample one batch")
    batches = table.iloc[:, 0]
    if len(unplaced := batches.index[batches.isna()]):
        raise InputError(f"`batch` gives no batch for {listing(unplaced)}; every sample needs one")
    return batches


def read_sums(reference: Reference, sums: Any) -> pd.DataFrame:
    """Sums by types: one where the sum holds the type, else zero."""
    types = reference.cell_types
    if sums is not None and not isinstance(sums, Mapping):
        raise InputError("`sums` must map each sum's name to its cell types")
    members = {}
    for name, listed in (sums or {}).items():
        if str(name) in types:
            raise InputError(f"`sums` uses {str(name)!r}, a cell type's name; choose another")
        members[str(name)] = types.isin(reference.named_types(listed, "sums"))
        if not members[str(name)].any():
            raise InputError(f"`sums` lists no cell type for {str(name)!r}")
    return pd.DataFrame(members, types, dtype=float).T


def read_known_fractions(problem: Problem, source: Any, sums: pd.DataFrame) -> pd.DataFrame | None:
    """All samples by some types or sums, with NaN for what is not known."""
    if source is None:
        return None
    if not problem.reference.knows_sizes:
        raise InputError(
            "`known_fractions` correct the cell sizes, and sorted profiles have none; give "
            "`cell_sizes` as a start (equal ones will do)"
        )
    what = "`known_fractions`"
    known = read_shares(read_by_sample(source, problem.samples, what=what), what=what)
    names = np.append(sums.columns, sums.index)
    check_names(known.columns, names, "known_fractions", "the reference's types and the `sums`")
    return known
