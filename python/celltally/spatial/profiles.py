"""What the reference says of each type, and which genes tell most about a spot."""

import numpy as np
from scipy import sparse

from celltally._utils.arrays import Floats, Integers
from celltally.data.moments import Moments

from .constants import Constants

_PSEUDOCOUNT = 0.5  # Jeffreys' prior for a Poisson rate
# Values that are not counts do not tell how many molecules are behind a cell or a sorted sample.
_USUAL_MOLECULES = {"normalized": 2e3, "profiles": 1e7}


def type_profiles(moments: Moments, genes: Integers) -> Floats:
    """Types by `genes`, as shares of the counts in them. Every molecule weighs the same.

    A thinly counted value is pulled toward the average type, so that none is zero.
    """
    groups = np.arange(len(moments.groups))
    members = sparse.csr_array((np.ones(len(groups)), (moments.type_codes, groups)))
    counts = (members @ moments.sums)[:, genes]
    if moments.measured is not None:  # a gene that a study lacks is not a zero
        measuring = members.multiply(moments.totals).tocsr() @ moments.measured
        counts *= moments.by_type(moments.totals)[:, None] / measuring[:, genes]
    if moments.kind != "counts":
        molecules = _USUAL_MOLECULES[moments.kind] * moments.by_type(moments.cells)
        counts *= (molecules / moments.by_type(moments.totals))[:, None]
    totals = counts.sum(axis=1, keepdims=True)
    average = (counts / totals).mean(axis=0)
    return (counts + _PSEUDOCOUNT) / (totals + _PSEUDOCOUNT / average)


def informative_genes(profiles: Floats, mean_counts: Floats, constants: Constants) -> Integers:
    """The genes whose counts in a spot say most about its types, the best first.

    That is what one molecule says (its Kullback-Leibler divergence from an even split among the
    types), times the number of independent molecules that the gene's count is worth.
    """
    average = profiles.mean(axis=0)
    enrichment = profiles / average
    divergence = (enrichment * np.log(enrichment)).mean(axis=0)
    # A gene that only one side counts well is no use.
    depth = np.minimum(average * mean_counts.sum(), mean_counts)
    worth = divergence * depth / (1 + constants.dispersion * depth)
    return np.argsort(-worth, kind="stable")[: min(constants.genes, np.count_nonzero(worth > 0))]
