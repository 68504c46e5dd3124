"""Learns from the spots how their platform sees each type."""

from dataclasses import dataclass

import numpy as np

from celltally import _core
from celltally._utils.arrays import Floats
from celltally._utils.threads import workers

from .constants import Constants

_FIRST_STEPS = 4  # Newton steps from even shares, which come within a point or so
_LEAST_VARIANCE = 1e-4


@dataclass(frozen=True)
class Platform:
    profiles: Floats  # types by genes, as the spots show them, on the reference's scale
    deviation: float  # of a gene's log count between the spots and the reference
    amounts: Floats  # of each type's RNA, in the spots that it was learned from


def learn_platform(spots: _core.SpotTiles, reference: Floats, constants: Constants) -> Platform:
    """Alternate between the spots' amounts and the profiles, starting from the reference's.

    A profile is (reference + background) * the gene's factor * the type's own factor for it. All
    three grow with the deviation between the platforms, so on one platform little is changed.
    """
    types, dispersion = len(reference), constants.dispersion

    def stepped(amounts: Floats, profiles: Floats, shares: Floats, steps: int) -> Floats:
        prior = np.tile(constants.prior_counts * shares, (len(amounts), 1))
        return _core.fit_spots(spots, profiles, dispersion, prior, amounts, steps, 0, workers())[0]

    even = np.full(types, 1 / types)
    amounts = stepped(starting_amounts(spots, reference, even), reference, even, _FIRST_STEPS)
    seen, expected = spots.gene_totals + 0.5, amounts.sum(axis=0) @ reference + 0.5
    variance = _platform_variance(seen, expected, constants)
    trust = variance / (variance + constants.half_trust**2)

    base = profiles = learned = reference + trust * constants.background * reference.mean(axis=0)
    # Both kinds of factor have a gamma prior with a mean of one. These are the shapes.
    gene_shape, type_shape = 1 / variance, 1 / (variance * constants.type_deviation**2)
    for number in range(constants.rounds):
        counts, exposure = _core.sum_spots_by_gene(spots, profiles, dispersion, amounts, workers())
        factors = (counts.sum(axis=0) + gene_shape) / ((exposure * base).sum(axis=0) + gene_shape)
        earlier, learned = learned, base * factors**trust
        if number >= constants.rounds // 3:  # a type's own factors wait for the shared ones
            learned *= (counts + type_shape) / (exposure * learned + type_shape)
        # Profiles and amounts follow each other slowly. Momentum halves the rounds needed.
        profiles = learned * np.sqrt(learned / earlier) if number else learned
        amounts = stepped(amounts, profiles, mean_shares(amounts), 1)
    return Platform(learned, float(np.sqrt(variance)), amounts)


def starting_amounts(spots: _core.SpotTiles, profiles: Floats, shares: Floats) -> Floats:
    """Amounts in these shares, for all spots or for each, that predict each spot's total."""
    return shares * (spots.totals / (shares @ profiles.sum(axis=1)))[:, None]


def mean_shares(amounts: Floats) -> Floats:
    """Over the spots with counts, and one more of even shares, so that no share is zero."""
    filled = amounts[amounts.sum(axis=1) > 0]
    shares = filled / filled.sum(axis=1, keepdims=True)
    return (shares.sum(axis=0) + 1 / shares.shape[1]) / (len(shares) + 1)


def _platform_variance(seen: Floats, expected: Floats, constants: Constants) -> float:
    """The variance of a gene's log ratio, less what counting explains."""
    weights = 1 / (1 / seen + 1 / expected + constants.half_trust**2)
    ratios = np.log(seen / expected)
    excess = (ratios - np.average(ratios, weights=weights)) ** 2 - 1 / expected
    return max(float(np.average(excess, weights=weights)), _LEAST_VARIANCE)
