"""What the user knows beside the bulk and the reference, checked and aligned."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from celltally._utils.arrays import Floats
from celltally._utils.decisions import note, recording
from celltally._utils.errors import InputError, listing
from celltally.deconvolution.problem import Problem
from celltally.genes.matching import match_genes
from celltally.io.bulk.reader import read_bulk
from celltally.reference.reference import Reference
from celltally.results.estimates import check_names, read_by_sample, read_shares, respelled


def read_batches(problem: Problem, cohort: bool, batch: Any, sheet: Any) -> pd.Series | None:
    """Each sample's batch, or None if the user names none."""
    if batch is None:
        if sheet is not None:
            raise InputError("`sample_sheet` serves only to give the batches; name its `batch`")
        return None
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


def read_purity(problem: Problem, source: Any) -> Floats:
    """Each sample's known share of unexplained RNA, or NaN."""
    if source is None:
        return np.full(len(problem.samples), np.nan)
    table = read_by_sample(source, problem.samples, what="`purity`")
    if table.isna().all(axis=None):
        raise InputError("`purity` has no value for any sample; it needs a column of shares")
    if table.shape[1] != 1:
        table = respelled(table, ["purity"])
        check_names(["purity"], table.columns, "purity", "its table's columns")
        table = table[["purity"]]
    is_percent = table.iloc[:, 0].dropna().astype(str).str.endswith("%").any()
    purity = read_shares(table, what="`purity`").iloc[:, 0]
    if is_percent or purity.median() > 1:
        note("took `purity` as percentages", "purity_in_percent")
        purity = purity / 100
    if len(whole := purity.index[purity >= 1]):
        raise InputError(
            f"`purity` leaves nothing for the reference's types in {listing(whole)}; it must be "
            "under 1, or under 100%"
        )
    return purity.to_numpy(float)


def read_foreign_profile(problem: Problem, source: Any) -> Floats | None:
    """Per shared gene, the mean share in the given profiles, or NaN if they lack the gene."""
    if source is None:
        return None
    known = problem.reference.moments.genes
    with recording(silent=True):
        table = read_bulk(source, known_genes=known)
        positions = match_genes(table.genes, known, across_species=True)
    is_given = np.isin(problem.genes, positions)
    columns = np.flatnonzero(np.nansum(table.values[np.isin(positions, problem.genes)], axis=0) > 0)
    if is_given.mean() < 0.5 or not len(columns):
        raise InputError(
            f"`unexplained_profile` has values for {is_given.sum() * bool(len(columns)):,} of the "
            f"{len(is_given):,} shared genes; give the expression of all genes, not of markers"
        )
    ones = np.ones(len(positions))
    given = replace(problem, bulk=table, columns=columns, positions=positions, factors=ones)
    values = pd.DataFrame(given.expression(problem.genes[is_given]))
    profile = np.full(len(is_given), np.nan)
    profile[is_given] = values.div(values.sum(axis=1), axis=0).mean()
    return profile
