"""Finding zeros that stand for genes which were not measured, as after joining two tables.

A gene that every cell type expresses well can be low in a sample, but hardly zero. Where such
genes are either ordinary or zero, with little in between, the zeros were filled in.
"""

from dataclasses import replace

import numpy as np

from celltally._utils.arrays import Flags, Floats, Integers
from celltally._utils.decisions import note
from celltally._utils.errors import listing

from .problem import Problem

_COMMON_GENES, _FEWEST_COMMON_GENES = 400, 20
_WIDEST_FOLD = 20  # between a common gene's highest type and its lowest
_LEAST_PADDED, _FEWEST_ZEROS = 0.02, 4  # of the common genes
# Under Poisson sampling with any smooth distribution of means, zeros cannot far outnumber the
# counts from one to four, nor the values that lie many times below their expected level.
_LOW_COUNT, _LOW_SHARE, _ZEROS_PER_LOW_VALUE = 4, 0.03, 3
_WIDEST_QUARTILES = 8  # protocols differ by a factor of about two in each gene, either way
_MARKERS = 50  # per type, to tell whether it is absent
_MARKER_FOLD = 10
_LEAST_CHANCE = 0.2  # that a zero was filled in; losing a true one does less harm than keeping it


def without_padding(problem: Problem, profiles: Floats) -> Problem:
    """Take filled-in zeros as missing. Zeros in the markers of an absent type stay.

    Args:
        problem: The bulk before any length correction.
        profiles: The reference's genes by cell types, as shares of each type's RNA.
    """
    return _without_padded_values(_without_padded_genes(problem, profiles), profiles)


def _without_padded_genes(problem: Problem, profiles: Floats) -> Problem:
    """Where the whole table was padded, a gene with a value in any sample was measured in all."""
    genes = common_genes(problem, profiles)
    if len(genes) >= _FEWEST_COMMON_GENES:
        if not _has_many_zeros(np.nan_to_num(problem.expression(genes, slice(1)))):
            return problem  # the first sample settles it, at little cost
        totals, levels = _totals(problem, genes), profiles[genes].mean(axis=1)
    else:  # a reference of markers alone; those of the types that are present must serve
        totals = _totals(problem, problem.genes)
        levels = _Markers(profiles[problem.genes]).expected(totals)
        highest = levels > np.median(levels)
        totals, levels = totals[highest], levels[highest]
        if not _fits(totals, levels):  # another tissue lacks some markers and has others
            return problem
    if not _has_many_zeros(totals):
        return problem
    if not (share := _padded_share(totals, levels, np.nansum(problem.bulk.values, axis=1))):
        return problem
    is_empty = _totals(problem, problem.genes) == 0
    filled = problem.genes[_Markers(profiles[problem.genes]).filled_in(is_empty, share)]
    note(
        f"left out {len(filled):,} genes that are zero in every sample: some that cannot be zero "
        "are among them, as in a table that was padded",
        "padding",
        genes=len(filled),
    )
    positions = np.where(np.isin(problem.positions, filled), -1, problem.positions)
    return replace(problem, positions=positions, genes=np.setdiff1d(problem.genes, filled))


def _without_padded_values(problem: Problem, profiles: Floats) -> Problem:
    """Where tables with different genes were joined, each sample has its own filled-in zeros."""
    genes, shares = common_genes(problem, profiles), {}
    if len(genes) < _FEWEST_COMMON_GENES:
        return problem
    levels = profiles[genes].mean(axis=1)
    for samples, values in problem.chunks(genes):
        for row in np.flatnonzero(_has_many_zeros(values)):
            whole = problem.bulk.values[:, problem.columns[samples][row]]
            if share := _padded_share(values[row], levels, whole):
                shares[samples.start + row] = share
    if not shares:
        return problem
    markers, table = _Markers(profiles[problem.genes]), problem.bulk.values.copy()
    is_filled = np.zeros(len(profiles) + 1, bool)  # the last serves position -1
    missing = problem.missing + np.zeros(len(problem.bulk.samples), int)
    for sample, share in shares.items():
        is_zero = problem.expression(problem.genes, np.array([sample]))[0] == 0
        is_filled[problem.genes] = markers.filled_in(is_zero, share)
        table[is_filled[problem.positions], problem.columns[sample]] = np.nan
        missing[problem.columns[sample]] += np.count_nonzero(is_filled)
    note(
        f"took zeros in {listing(problem.samples[list(shares)], 3)} as missing values: genes that "
        "every cell type expresses are zero there, as in a table that was padded",
        "padding",
        samples=len(shares),
    )
    return replace(problem, bulk=replace(problem.bulk, values=table), missing=missing)


def common_genes(problem: Problem, profiles: Floats) -> Integers:
    """The shared genes that every type expresses well: those whose lowest type is highest."""
    by_type = np.ascontiguousarray(profiles.T)
    lowest, highest = by_type.min(axis=0)[problem.genes], by_type.max(axis=0)[problem.genes]
    even = np.flatnonzero(_WIDEST_FOLD * lowest > highest)
    count = min(_COMMON_GENES, len(even) // 2)
    return problem.genes[np.sort(even[np.argpartition(-lowest[even], count - 1)[:count]])]


def _totals(problem: Problem, genes: Integers) -> Floats:
    """Each gene's sum over the samples; NaN where none has a value."""
    totals, highest = np.zeros(len(genes)), np.full(len(genes), np.nan)
    for _, values in problem.chunks(genes):
        totals += np.fmax(values, 0).sum(axis=0)
        highest = np.fmax(highest, np.fmax.reduce(values, axis=0))
    return np.where(np.isnan(highest), np.nan, totals)


def _fits(values: Floats, levels: Floats) -> bool:
    ratios = (values / levels)[values > 0]
    return bool(len(ratios) and np.divide(*np.quantile(ratios, [0.75, 0.25])) < _WIDEST_QUARTILES)


def _has_many_zeros(values: Floats) -> Flags:
    zeros = np.count_nonzero(values == 0, axis=-1)
    return np.asarray(zeros >= max(_LEAST_PADDED * values.shape[-1], _FEWEST_ZEROS))


def _padded_share(values: Floats, levels: Floats, whole_sample: Floats) -> float:
    """The share of zeros, if the other values lie far from zero; else 0."""
    is_positive, zeros = values > 0, np.count_nonzero(values == 0)
    if 2 * np.count_nonzero(is_positive) < _FEWEST_COMMON_GENES:
        return 0
    # A shallow sample detects far fewer of its other genes, and most of those with one count.
    detected = whole_sample[whole_sample > 0]
    odds_of_zero = np.count_nonzero(whole_sample == 0) / len(detected)
    may_be_shallow = odds_of_zero > 1.5 * zeros / np.count_nonzero(is_positive)
    one_count = np.quantile(detected, 0.25 if may_be_shallow else 0)
    positive, ratios = values[is_positive], (values / levels)[is_positive]
    is_low = (positive <= _LOW_COUNT * one_count) | (ratios < _LOW_SHARE * np.median(ratios))
    has_gap = is_low.mean() < 0.25 and zeros > _ZEROS_PER_LOW_VALUE * (is_low.sum() + 1)
    return zeros / (zeros + len(positive)) if has_gap else 0


class _Markers:
    """Each type's most specific genes."""

    def __init__(self, profiles: Floats) -> None:
        self.profiles = profiles
        second, first = np.sort(profiles, axis=1)[:, -2:].T
        folds = first / (second + np.median(first) + np.finfo(float).tiny)
        self.by_level = np.array_split(np.argsort(first), max(len(first) // _COMMON_GENES, 1))
        tops = profiles.argmax(axis=1)
        order = np.argsort(-folds, kind="stable")[: np.count_nonzero(folds)]
        self.genes = [order[tops[order] == kind][:_MARKERS] for kind in range(profiles.shape[1])]

    def expected(self, values: Floats) -> Floats:
        """A rough fit, in which a type is absent if half of its markers are zero or missing."""
        amounts = np.zeros(len(self.genes))
        for kind, genes in enumerate(self.genes):
            if len(genes):
                amounts[kind] = np.median(np.fmax(values[genes], 0) / self.profiles[genes, kind])
        return self.profiles @ amounts

    def filled_in(self, is_zero: Flags, share: float) -> Flags:
        """The zeros that no absent type accounts for, given the share of genes that are padded."""
        counts = np.array([len(genes) for genes in self.genes])
        zeros = np.array([is_zero[genes].sum() for genes in self.genes])
        # Padding alone makes the zeros binomial. An absent type lacks most of the rest as well.
        by_chance = 3 * np.sqrt(counts * share * (1 - share))
        is_absent = zeros - counts * share > np.maximum(by_chance, counts * (1 - share) / 2)
        absent, present = (
            self.profiles[:, of].max(axis=1, initial=0) for of in (is_absent, ~is_absent)
        )
        # Among genes so low that most zeros would be there without padding, the zeros stay too.
        is_likely = np.empty(len(is_zero), bool)
        for genes in self.by_level:
            is_likely[genes] = share >= _LEAST_CHANCE * is_zero[genes].mean()
        return is_zero & is_likely & (absent <= _MARKER_FOLD * present)
