"""How much each gene counts in the fit."""

import numpy as np

from celltally import _core
from celltally._utils.arrays import Floats, Integers
from celltally._utils.threads import workers

from .profiles import Profiles

_HEIGHTS = np.array([0, 0.08, 0.13, 0.18])  # at which the tree of the types is cut
_HEIGHT_WEIGHTS = np.array([0.04, 0.32, 0.32, 0.32])
_THIN_CELLS = 50
_CONTRAST_POWER, _MIN_CONTRAST = 2.5, 0.03
_DONOR_DOUBT = 4
_UNSTEADY = 50  # the squared coefficient of variation between cells that halves a weight
_RANK_SCALE, _TYPE_CAP = 80, 15


def find_families(profiles: Profiles, *, are_cells: bool) -> list[Integers]:
    """Each type's family at each height of the tree, from the types themselves upward."""
    cells = profiles.cells.mean(axis=0)
    return _core.group_types(
        profiles.counted,
        profiles.sampling_variance,
        cells,
        profiles.molecules,
        min(_THIN_CELLS, cells.mean()) if are_cells else 0,
        _HEIGHTS,
        workers(),
    )


def gene_weights(profiles: Profiles, families: list[Integers]) -> Floats:
    """Averaged over coarser and finer families.

    Near twins would otherwise hide the markers that they share, and promote chance differences.
    """
    distinct, which = np.unique(families, axis=0, return_inverse=True)
    weights = np.array([_weigh(profiles.pooled(groups)) for groups in distinct])
    return np.bincount(which.ravel(), _HEIGHT_WEIGHTS) @ weights


def _weigh(profiles: Profiles) -> Floats:
    """High for a gene that sets a few types cleanly above the rest and is steady where it peaks."""
    n_genes, n_types = profiles.mean.shape
    ranked, top = -np.sort(-profiles.mean, axis=1), profiles.mean.argmax(axis=1)
    drops = (ranked[:, 1:] / ranked[:, :-1])[:, : n_types // 2]
    contrast = (1 - drops.min(axis=1)) ** _CONTRAST_POWER
    peak = np.arange(n_genes), top
    doubt = profiles.cell_variance[peak] * (1 / _UNSTEADY + 1 / profiles.cells[peak])
    doubt += _DONOR_DOUBT * profiles.donor_variance[peak]
    weight = (contrast > _MIN_CONTRAST) * contrast / (1 + doubt / ranked[:, 0] ** 2)
    # A type's markers err together, so a long list is worth little more than its best.
    for code in range(n_types):
        own = np.flatnonzero((top == code) & (weight > 0))
        own = own[np.argsort(-weight[own], kind="stable")]
        weight[own] /= 1 + (np.cumsum(weight[own]) / _RANK_SCALE) ** 2
        weight[own] /= 1 + weight[own].sum() / _TYPE_CAP
    return weight
