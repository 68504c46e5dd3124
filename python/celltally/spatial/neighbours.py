"""The composition around each spot, which is the mean of its prior."""

import numpy as np
import pandas as pd

from celltally._utils.arrays import Floats
from celltally._utils.threads import thread_count

# The ninth nearest spot lies just beyond the first ring, on a hexagonal or a square grid.
_NEAREST = 9
_TISSUE_WEIGHT = 0.5  # as much as one adjacent spot
_SPOTS_AT_A_TIME = 2**14


def local_shares(
    shares: Floats, coordinates: Floats, sections: pd.Categorical, tissue: Floats
) -> Floats:
    """A weighted mean of the `shares` of nearby spots in the same section, and of the tissue's.

    A weight falls from one at the spot to zero at its ninth neighbour, so it does not matter how
    ties in distance are broken. Spots whose shares or coordinates are NaN take no part.
    """
    from scipy.spatial import KDTree

    local = np.tile(tissue, (len(shares), 1))
    usable = np.flatnonzero(np.isfinite(coordinates).all(axis=1) & np.isfinite(shares[:, 0]))
    for members in pd.Series(usable).groupby(sections.codes[usable]).indices.values():
        if len(members) <= _NEAREST:
            continue
        spots = usable[members]
        tree = KDTree(coordinates[spots], balanced_tree=False)
        for own in np.array_split(spots, 1 + len(spots) // _SPOTS_AT_A_TIME):
            distances, nearest = tree.query(coordinates[own], _NEAREST + 1, workers=thread_count())
            reach = np.maximum(distances[:, -1:], np.finfo(float).tiny)
            weights = np.where(distances > 0, 1 - distances / reach, 0)
            sums = _TISSUE_WEIGHT * tissue
            for weight, neighbour in zip(weights.T, spots[nearest].T, strict=True):
                sums = sums + weight[:, None] * shares[neighbour]
            local[own] = sums / sums.sum(axis=1, keepdims=True)
    return local
