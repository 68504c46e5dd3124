"""The bulk's way to a method: it is read, checked, matched and converted once, in that order."""

from dataclasses import replace
from typing import Any

import numpy as np

from celltally._utils.arrays import Flags, Integers
from celltally._utils.decisions import note, warn
from celltally._utils.errors import InputError, listing
from celltally.data.bulk import Bulk
from celltally.genes.catalog import species_of
from celltally.genes.matching import check_overlap, match_genes
from celltally.io.bulk.reader import read_bulk
from celltally.io.spots.recognition import refuse_spots
from celltally.io.tables.lengths import read_lengths
from celltally.io.tables.side_tables import read_orthologs
from celltally.reference.checks import check_serves_bulk
from celltally.reference.reference import Reference
from celltally.reference.weak_types import warn_of_weak_types

from .linearity import without_nonlinear_samples
from .mixed_units import in_one_unit
from .padding import without_padding
from .problem import Problem, named_genes
from .rescaling import without_offset, without_square_root
from .units import find_lengths, length_factors


def prepare(
    source: Any,
    reference: Reference,
    force: bool = False,
    fits_trend: bool = False,
    *,
    unit: str | None = None,
    gene_lengths: Any = None,
    transcript_map: Any = None,
    orthologs: Any = None,
    undo_log: Any = None,
    genes: Any = None,
    exclude_genes: Any = None,
    verbatim: bool = False,
) -> Problem:
    """The options are those of `deconvolve`, which passes each of them on by its name.

    `fits_trend` says that the method fits each sample's trend in gene length itself.
    """
    refuse_spots(source)
    known = reference.moments.genes
    bulk = read_bulk(
        source, transcript_map=transcript_map, undo_log=undo_log, known_genes=known, unit=unit
    )
    if not verbatim:
        bulk = without_square_root(without_offset(bulk))
    pairs, lengths = read_orthologs(orthologs), None if verbatim else read_lengths(gene_lengths)

    positions = match_genes(
        bulk.genes, known, verbatim=verbatim, orthologs=pairs, across_species=True
    )
    check_overlap(positions, bulk.genes, known)
    if genes is None and not verbatim:
        check_serves_bulk(reference.moments, reference.usable_genes, bulk.values, positions)
    allowed = allowed_genes(reference, genes, exclude_genes, verbatim)
    shared = shared_genes(reference, positions, allowed)
    columns, missing = _survey_samples(bulk, np.isin(positions, shared))
    warn_of_weak_types(reference.moments, reference.pooled)

    factors = np.ones(len(positions))
    problem = Problem(reference, bulk, columns, positions, factors, shared, verbatim, unit, missing)
    if verbatim:
        return problem
    if pairs is None and species_of(bulk.genes) == species_of(known):  # else many have no ortholog
        omitted = np.setdiff1d(np.flatnonzero(allowed), shared, assume_unique=True)
        problem = replace(problem, omitted=omitted)
    profiles = reference.pooled.mean.T / reference.sizes
    problem = without_nonlinear_samples(without_padding(problem, profiles), profiles, force=force)
    found = find_lengths(problem.bulk, problem.positions, known, lengths)
    problem = in_one_unit(problem, profiles, found.lengths)
    correction = length_factors(
        *(problem.bulk, problem.positions, found, profiles, reference.unit),
        unit=unit,
        is_start=fits_trend,
    )
    return replace(problem, **correction._asdict())


def allowed_genes(reference: Reference, genes: Any, exclude_genes: Any, verbatim: bool) -> Flags:
    """Per gene of the reference, whether it is usable and the options allow it."""
    allowed = reference.usable_genes.copy()
    if genes is not None:
        allowed &= named_genes(genes, "genes", reference, verbatim=verbatim)
    if exclude_genes is not None:
        allowed &= ~named_genes(exclude_genes, "exclude_genes", reference, verbatim=verbatim)
    return allowed


def shared_genes(reference: Reference, positions: Integers, allowed: Flags) -> Integers:
    """The allowed genes that are among `positions`."""
    allowed = allowed & np.isin(np.arange(len(allowed)), positions)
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
        note(
            f"left {missing[filled].sum():,} missing values out of their samples", "missing_values"
        )
    if not filled.all():
        warn(
            f"no fractions for {listing(bulk.samples[~filled])}: all zero or missing",
            "empty_samples",
        )
    return np.flatnonzero(filled), missing
