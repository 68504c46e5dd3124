"""Finding samples that are not on a linear scale.

Roots, logarithms, ranks, array intensities and added offsets all compress the range of the values.
The measure of that range is the `spread` at a rank: the mean log ratio of the values above the rank
to the value at it. It needs no fit, so another tissue or foreign RNA does not affect it.
"""

from dataclasses import replace

import numpy as np

from celltally._utils.arrays import Floats, Integers
from celltally._utils.decisions import warn
from celltally._utils.errors import InputError, listing

from .problem import Problem

# scripts/calibrate_linearity.py derives these three. No transcriptome has less spread than this at
# each rank. Filtering the genes leaves a spread as it is, or raises it.
LEAST_SPREAD = {500: 0.4, 1000: 0.45, 2000: 0.49, 4000: 0.55, 8000: 0.76, 12000: 1.29, 16000: 1.78}
# The flattest real bulk lies so far above the limits. A sample below it must have at least this
# ratio of its spread to the reference's, over the same genes.
USUAL_MARGIN, LEAST_RATIO = 1.35, 0.59

_TOP_SHARE = 0.3  # of the shared genes; lower ones are mostly noise in the reference
_FEWEST_TOP_GENES = 25
_SCREENED_GENES = 300
_PASSES = 3  # samples are examined from the flattest on, until so many have passed


def without_nonlinear_samples(problem: Problem, profiles: Floats, *, force: bool) -> Problem:
    """Refuse a bulk that is not linear, or leave out the samples that are not.

    Args:
        problem: The bulk before any length correction.
        profiles: The reference's genes by cell types, as shares of each type's RNA.
        force: Only warn.
    """
    flat = _flat_samples(problem, profiles.mean(axis=1))
    if not len(flat):
        return problem
    is_most = 2 * len(flat) > len(problem.columns)
    where = problem.bulk.name if is_most else listing(problem.samples[np.sort(flat)])
    finding = (
        f"the values in {where} are not on a linear scale: their range is compressed, as by a "
        "root, a logarithm, ranks, an offset or an array's background"
    )
    if force:
        warn(f"distrust the fractions: {finding}", "not_linear")
        return problem
    if is_most:
        raise InputError(f"{finding}; give the counts or TPM of RNA-seq, or `force` a fit")
    warn(f"{finding}; they get no fractions", "not_linear")
    refused = tuple(problem.columns[flat])
    return replace(problem, columns=np.delete(problem.columns, flat), not_linear=refused)


def _flat_samples(problem: Problem, levels: Floats) -> Integers:
    genes = problem.genes[levels[problem.genes] > 0]
    step = -(-len(genes) // _SCREENED_GENES)
    few = np.sort(genes[np.argsort(-levels[genes], kind="stable")[step // 2 :: step]])
    ratios = np.concatenate(
        [spread_ratios(part, levels[few])[0] for _, part in problem.chunks(few)]
    )
    flat: list[int] = []
    for examined, sample in enumerate(np.argsort(ratios, kind="stable")):
        if examined - len(flat) == _PASSES:
            break
        if _is_flat(problem, sample, genes, levels):
            flat.append(sample)
    # Samples that only just pass, and are like many that failed, went through the same change.
    if 4 * len(flat) >= len(ratios):
        return np.union1d(flat, np.flatnonzero(ratios < USUAL_MARGIN * np.median(ratios[flat])))
    return np.array(flat, int)


def _is_flat(problem: Problem, sample: int, genes: Integers, levels: Floats) -> bool:
    values = problem.bulk.values[:, problem.columns[sample]].astype(float)
    margin = _margin(values)
    # Simulated data may be flatter than any transcriptome, but then the reference is too.
    if margin < 1 and margin * USUAL_MARGIN < _margin(levels):
        return True
    if USUAL_MARGIN <= margin < np.inf:
        return False
    shared = np.bincount(problem.positions + 1, values, len(levels) + 1)[genes + 1]
    (ratio,), (rank,) = spread_ratios(shared[None].astype(float), levels[genes])
    # The log ratios are about exponential, so their mean has a relative error of 1 / sqrt(rank).
    return bool(ratio * np.exp(2 / np.sqrt(max(rank, 1))) < LEAST_RATIO)


def _margin(values: Floats) -> float:
    """The smallest ratio of a spread to its limit; infinite if there are too few values."""
    spreads = spreads_at(values, np.array(list(LEAST_SPREAD)))
    return float(np.fmin.reduce(spreads / list(LEAST_SPREAD.values()), initial=np.inf))


def spreads_at(values: Floats, ranks: Integers) -> Floats:
    """One sample's spread at each rank; NaN where it is too shallow to tell."""
    ranking = _Ranking(values[None])
    is_trusted = ranks <= ranking.deepest[0]
    return np.where(is_trusted, ranking.spreads(ranks[None] * is_trusted)[0], np.nan)


def spread_ratios(values: Floats, levels: Floats) -> tuple[Floats, Integers]:
    """Per row of `values`, its spread over that of `levels`, and the rank that it was taken at."""
    ranking = _Ranking(values)
    ranks = np.minimum(ranking.deepest, _TOP_SHARE * ranking.measured).astype(int)
    ours = ranking.spreads(ranks[:, None])[:, 0]
    like_ranks = ranks * len(levels) // np.maximum(ranking.measured, 1)
    theirs = _Ranking(levels[None]).spreads(like_ranks[None])[0]
    is_judged = (ranks >= _FEWEST_TOP_GENES) & (theirs > 0)
    return np.divide(ours, theirs, out=np.full(len(ours), np.inf), where=is_judged), ranks


class _Ranking:
    """Each sample's values, from the largest down."""

    def __init__(self, samples: Floats) -> None:
        self.values = values = -np.sort(-samples.astype(np.float32), axis=1)
        self.measured = np.count_nonzero(values >= 0, axis=1)
        positive = np.count_nonzero(values > 0, axis=1)
        # Where genes went undetected, most of the others stand for a few reads, perhaps of DNA.
        lacks_genes = positive < 0.99 * self.measured
        self.deepest = np.where(lacks_genes, positive // 3, np.maximum(positive - 1, 0))
        # Counts, at any scale, step from one to two.
        lowest = np.take_along_axis(values, positive[:, None] - 1, axis=1)
        is_between = (values > 1.1 * lowest) & (values < 1.9 * lowest)
        self.one_count = np.where(is_between.any(axis=1, keepdims=True), 0, lowest)

    def spreads(self, ranks: Integers) -> Floats:
        """At a row of ranks for each sample. A count stands for values from half a count below."""
        top = self.values[:, : ranks.max() + 1]
        with np.errstate(divide="ignore", invalid="ignore"):
            sums = np.take_along_axis(np.log(top).cumsum(axis=1, dtype=float), ranks, axis=1)
            bases = np.take_along_axis(top, ranks, axis=1) - self.one_count / 2
            return sums / (ranks + 1) - np.log(bases)
