"""Samples that share a bias, such as those of one laboratory, found from their residuals."""

import numpy as np

from celltally._utils.arrays import Floats, Integers

from .constants import Constants


def find_groups(residuals: Floats, unexplained: Floats, constants: Constants) -> list[Integers]:
    """The rows of each group, the largest first."""
    groups = sorted(_clusters(residuals, unexplained, constants), key=lambda g: (-len(g), g[0]))
    # A few odd samples learn little from each other, and more from a large group that is like them.
    large = [rows for rows in groups if len(rows) > constants.prior_samples]
    centres = [residuals[rows].mean(axis=0) for rows in large]
    small = groups[len(large) :]
    return large + [rows for rows in small if (nearest(residuals[rows], centres) < 0).all()]


def nearest(residuals: Floats, centres: list[Floats]) -> Integers:
    """Each row's nearest centre, or -1 if it is nearer to having no bias at all."""
    choices = [np.zeros(residuals.shape[1]), *centres]
    return np.column_stack([_distances(residuals, centre) for centre in choices]).argmin(axis=1) - 1


def _clusters(residuals: Floats, unexplained: Floats, constants: Constants) -> list[Integers]:
    """Centroid linkage, until all centres lie much farther apart than neighbouring samples do."""
    if len(residuals) < 2:
        return []
    centres, shares = residuals.copy(), unexplained.copy()
    labels = np.arange(len(centres))

    def apart_from(row: int) -> Floats:
        # Foreign RNA moves the genes by about its share, which is no sign of a second bias.
        apart = _distances(centres, centres[row]) - np.abs(shares - shares[row])
        return np.where((labels == np.arange(len(labels))) & (labels != row), apart, np.inf)

    apart = np.array([apart_from(row) for row in range(len(labels))])
    reach = max(constants.group_distance, constants.group_separation * np.median(apart.min(axis=1)))
    while apart.min() <= reach:
        kept, joined = map(int, np.unravel_index(apart.argmin(), apart.shape))
        labels[labels == joined] = kept
        centres[kept] = residuals[labels == kept].mean(axis=0)
        shares[kept] = unexplained[labels == kept].mean()
        apart[joined] = apart[:, joined] = np.inf
        apart[kept] = apart[:, kept] = apart_from(kept)
    return [np.flatnonzero(labels == label) for label in np.unique(labels)]


def _distances(residuals: Floats, centre: Floats) -> Floats:
    """Each row's mean absolute difference from `centre`, where that is known."""
    if np.isnan(centre).any():
        residuals, centre = residuals[:, ~np.isnan(centre)], centre[~np.isnan(centre)]
    return np.abs(residuals - centre).mean(axis=1)
