"""How alike the reference's types are, as a tree."""

import numpy as np

from .arrays import Floats
from .methods.music_engine import build_basis
from .reference import Reference


def linkage(reference: Reference) -> Floats:
    """Complete linkage of the types' log counts per cell, as a SciPy linkage matrix."""
    from scipy.cluster import hierarchy
    from scipy.spatial.distance import pdist

    reference.check_has_two_types()
    design = build_basis(reference, np.flatnonzero(reference.usable_genes)).design
    return hierarchy.linkage(pdist(np.log(design.T + 1e-6)), method="complete")
