"""Which of the reference's genes are markers or evenly expressed, and what each weighs."""

import numpy as np

from celltally._utils.arrays import Flags, Floats, Integers

from .constants import Constants
from .profiles import Profiles

AMPLE_MARKERS = 12
EXPRESSED = 3e-5
_TELLING_MARKERS, _CHANCE_SDS = 40, 2
# These bound the work, and drop genes that would weigh next to nothing.
_MOST_MARKERS, _FEWEST_EVEN_GENES, _MOST_EVEN_GENES, _LEAST_CONTRAST = 4000, 20, 500, 0.15


def marker_scores(profiles: Profiles, constants: Constants) -> Floats:
    """High for a well counted gene whose highest type lies far above the others' geometric mean."""
    ranked = profiles.ranked
    contrast = (1 - np.exp(np.log(ranked[:, :-1]).mean(axis=1)) / ranked[:, -1]).clip(0)
    level = ranked[:, -1] / (ranked[:, -1] + constants.ample_level)
    score = (contrast > _LEAST_CONTRAST) * contrast**constants.contrast_power * level
    return score / (1 + constants.sampling_penalty * profiles.peak_variance)


def choose_markers(
    profiles: Profiles, scores: Floats, constants: Constants
) -> tuple[Integers, Floats]:
    """The markers and their weights. A type's markers err together, so their sum is capped."""
    types, n_types = profiles.peak, profiles.mean.shape[1]
    count = min(constants.markers_per_type, max(_MOST_MARKERS // n_types, AMPLE_MARKERS))
    rows = _best_by_type(types, scores, count)
    totals = np.bincount(types[rows], scores[rows], n_types)
    return rows, scores[rows] / (1 + totals[types[rows]] / constants.type_weight)


def choose_even_genes(profiles: Profiles, is_candidate: Flags, constants: Constants) -> Integers:
    rows = np.flatnonzero(is_candidate)
    expressed = profiles.mean.mean(axis=1)[rows] > EXPRESSED
    count = max(int(constants.even_genes * expressed.sum()), _FEWEST_EVEN_GENES)
    even = rows[np.lexsort((-profiles.evenness[rows], ~expressed))[:count]]
    return even[np.linspace(0, len(even) - 1, min(len(even), _MOST_EVEN_GENES)).astype(int)]


def omitted_markers(
    profiles: Profiles, scores: Floats, is_expected: Flags, is_omitted: Flags, constants: Constants
) -> Floats:
    """Per type, the share of its best markers that a table omits, beyond what the even genes show.

    Tables often leave out the genes that no sample expresses, such as an absent type's markers.
    """
    types, n_types = profiles.peak, profiles.mean.shape[1]
    if not (is_expected & is_omitted).any():
        return np.zeros(n_types)
    best = _best_by_type(types, scores * is_expected, _TELLING_MARKERS)
    counts = np.bincount(types[best], minlength=n_types).clip(1)
    usual = is_omitted[choose_even_genes(profiles, is_expected, constants)].mean()
    by_chance = usual + _CHANCE_SDS * np.sqrt(usual * (1 - usual) / counts)
    excess = np.bincount(types[best], is_omitted[best], n_types) / counts - by_chance
    return excess.clip(0) / (1 - by_chance).clip(1e-9)


def _best_by_type(types: Integers, scores: Floats, count: int) -> Integers:
    """The genes that are among the `count` best of the type in which they peak."""
    order = np.argsort(2 * types - scores)  # scores are from zero to one
    rank = np.arange(len(order)) - np.searchsorted(types[order], types[order])
    return np.sort(order[(rank < count) & (scores[order] > 0)])
