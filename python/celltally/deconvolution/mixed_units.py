"""Tables in which some samples are read counts and others TPM or UMI counts."""

from dataclasses import replace

import numpy as np

from celltally._utils.arrays import Flags, Floats
from celltally._utils.decisions import note
from celltally._utils.errors import listing

from .padding import common_genes
from .problem import Problem

_FEWEST_GENES, _ENOUGH_GENES = 50, 130
_MOST_UNDETECTED = 0.1  # of the common genes; a shallower sample's slope is not to be trusted
# The units differ by one in their slope, so two groups that are further apart than this come
# closer by the conversion.
_HALFWAY = 0.5


def in_one_unit(problem: Problem, profiles: Floats, lengths: Floats | None) -> Problem:
    """Convert the samples whose slope on gene length sets them apart from the others.

    Args:
        problem: The bulk before any length correction.
        profiles: The reference's genes by cell types, as shares of each type's RNA.
        lengths: Per row of the bulk, NaN where unknown.
    """
    if lengths is None or len(problem.columns) < 2:
        return problem
    if (is_steep := _steep_samples(problem, profiles, lengths)) is None:
        return problem
    to_reads = (problem.unit or problem.bulk.unit) == "reads"
    converted = problem.columns[is_steep != to_reads]
    factors = np.nan_to_num(lengths / np.nanmedian(lengths[problem.positions >= 0]), nan=1.0)
    values = problem.bulk.values.copy()
    values[:, converted] *= (factors if to_reads else 1 / factors)[:, None]
    note(
        f"the samples are in different units: {listing(problem.samples[is_steep], 3)} grow with "
        f"gene length as read counts do, and the others do not; "
        + ("multiplied the others" if to_reads else "divided those")
        + " by length",
        "mixed_units",
        converted=problem.bulk.samples[converted],
    )
    return replace(problem, bulk=replace(problem.bulk, values=values))


def _steep_samples(problem: Problem, profiles: Floats, lengths: Floats) -> Flags | None:
    """The samples of the steeper group, if they fall into two."""
    log_lengths = np.full(len(profiles) + 1, np.nan)  # the last serves position -1
    log_lengths[problem.positions] = np.log(lengths)
    genes = common_genes(problem, profiles)
    genes = genes[np.isfinite(log_lengths[genes])]
    genes = genes[:: max(len(genes) // _ENOUGH_GENES, 1)]
    if len(genes) < _FEWEST_GENES or not np.ptp(log_lengths[genes]):
        return None
    levels = profiles[genes].mean(axis=1)
    parts = [
        (_slopes(values / levels, log_lengths[genes]), ~(values > np.floor(values)).any(axis=1))
        for _, values in problem.chunks(genes)
    ]
    slopes, is_whole = map(np.concatenate, zip(*parts, strict=True))
    if (is_judged := np.isfinite(slopes)).sum() < 2:
        return None
    # Samples of one unit differ too, as RNA degrades. Whole numbers can part groups that touch.
    if 0 < is_whole[is_judged].sum() < is_judged.sum():
        lead = np.nanmedian(slopes[is_whole]) - np.nanmedian(slopes[~is_whole])
        if abs(lead) > _HALFWAY:
            return is_whole == (lead > 0)
    ordered = np.sort(slopes[is_judged])
    widest = np.diff(ordered).argmax()
    if ordered[widest + 1] - ordered[widest] <= _HALFWAY:
        return None
    return np.where(is_judged, slopes, np.median(ordered)) > ordered[widest]


def _slopes(ratios: Floats, log_lengths: Floats) -> Floats:
    """Per row, the slope of the log ratios that are above zero; NaN if too few are."""
    is_detected = ratios > 0
    logs = np.log(np.where(is_detected, ratios, 1))
    counts, x = is_detected.sum(axis=1), log_lengths - log_lengths.mean()
    sum_x, sum_squares = (is_detected @ np.column_stack([x, x * x])).T
    is_judged = ((ratios == 0).sum(axis=1) <= _MOST_UNDETECTED * len(x)) & (counts >= _FEWEST_GENES)
    with np.errstate(divide="ignore", invalid="ignore"):
        slopes = (counts * (logs @ x) - sum_x * logs.sum(axis=1)) / (
            counts * sum_squares - sum_x**2
        )
    return np.where(is_judged, slopes, np.nan)
