"""Whether the reference is of the spots' tissue.

A factor per gene makes any reference fit the average spot, so the residuals would not show it.
"""

import numpy as np
import pandas as pd

from celltally import _core
from celltally._utils.arrays import Floats
from celltally._utils.decisions import warn
from celltally._utils.errors import InputError
from celltally._utils.threads import workers

from .model import SpotModel
from .platform import mean_shares, starting_amounts
from .problem import SpotProblem, gene_totals, tiled

# Limits for the sum of the two measures. On public whole transcriptomes it is 1.3 or more with a
# reference of the same tissue, and mostly under 0.6 with another. A panel of genes, a handful of
# spots and shallow spots are weaker evidence.
_LEAST, _LEAST_ON_WEAK_EVIDENCE, _DOUBTFUL_MARGIN = 0.75, 0.4, 0.3
_ENOUGH_GENES, _ENOUGH_SPOTS, _ENOUGH_DEPTH = 1000, 100, 500
_FEWEST_GENES, _FEWEST_COUNTS = 30, 50_000  # less than this can only give a warning
_CHANCE = 0.1  # the covariation that shuffled gene names give
_MARKERS = (3, 20)  # per type
_LEAST_MARKER_LEVEL = 0.3  # of the average gene's; added below a fold change


def check_tissue(problem: SpotProblem, model: SpotModel, *, force: bool) -> dict[str, float]:
    """Refuse spots, or one large section, that the reference does not describe."""
    amounts = model.platform.amounts
    measures = _judge("the spots", model.sample_tiles, model.sample_totals, amounts, model, force)
    sections = pd.Series(problem.sections[model.sample])
    for name, rows in sections.groupby(sections, observed=True).indices.items():
        if _ENOUGH_SPOTS <= len(rows) < len(sections):
            counts = problem.counts(model.sample[rows])
            own = tiled(counts, model.genes), gene_totals(counts), amounts[rows]
            _judge(f"section {name!r}", *own, model, force)
    return measures


def _judge(
    what: str,
    spots: _core.SpotTiles,
    totals: Floats,
    amounts: Floats,
    model: SpotModel,
    force: bool,
) -> dict[str, float]:
    shares = mean_shares(amounts)
    markers = _marker_level(totals, model.reference, shares)
    covariation = _covariation(spots, model, shares)
    is_deep = len(amounts) >= _ENOUGH_SPOTS and totals.sum() >= _ENOUGH_DEPTH * len(amounts)
    least = _LEAST if is_deep and len(totals) >= _ENOUGH_GENES else _LEAST_ON_WEAK_EVIDENCE
    is_unrelated = is_deep and covariation < _CHANCE and markers < _LEAST
    evidence = (
        f"the markers of its types are at {markers:.0%} of the expected level, and genes vary "
        f"between spots as the types predict with a correlation of {covariation:.2f}"
    )
    can_judge = len(totals) >= _FEWEST_GENES and totals.sum() >= _FEWEST_COUNTS
    if (markers + covariation < least or is_unrelated) and can_judge and not force:
        raise InputError(
            f"the reference does not describe {what}, as if it were of another tissue: "
            f"{evidence}; give a reference of this tissue, or `force`"
        )
    if markers + covariation < least + _DOUBTFUL_MARGIN or is_unrelated:
        warn(
            f"the reference describes {what} poorly, and may lack some of the types: {evidence}",
            "poor_fit",
        )
    return {"marker_level": markers, "covariation": covariation}


def _marker_level(totals: Floats, reference: Floats, shares: Floats) -> float:
    """Each type's median marker, seen over expected and at most one, averaged by the shares."""
    types, genes = reference.shape
    ratios = totals / max(totals.sum(), 1) / (shares @ reference)
    usual = np.sort(reference, axis=0)[(types - 1) // 2]
    folds = reference / (usual + _LEAST_MARKER_LEVEL / genes)
    folds[reference < reference.max(axis=0) / 2] = 0
    count = min(int(np.clip(genes // (4 * types), *_MARKERS)), genes)
    markers = np.argpartition(-folds, count - 1, axis=1)[:, :count]
    return float(np.minimum(np.median(ratios[markers], axis=1), 1) @ shares)


def _covariation(spots: _core.SpotTiles, model: SpotModel, shares: Floats) -> float:
    """Fit the spots on every other gene, and see how well that predicts the remaining genes.

    It is the correlation, over types and held-out genes, of a gene's enrichment in the spots that
    hold a type with the enrichment that the reference predicts.
    """
    constants, reference = model.constants, model.reference[:, model.genes]
    if np.count_nonzero(spots.totals) < 2:
        return 0.0
    level = (spots.gene_totals + 0.5) / spots.totals.sum()
    contrast = (reference / (shares @ reference) + constants.background) / (
        1 + constants.background
    )
    held_out = np.arange(len(level)) % 2 == 1
    blind = level * np.where(held_out, 1, contrast)
    prior = np.tile(constants.prior_counts * shares, (len(spots.totals), 1))
    start = starting_amounts(spots, blind, shares)
    amounts, _ = _core.fit_spots(spots, blind, constants.dispersion, prior, start, 2, 0, workers())
    flat = np.tile(level, (len(shares), 1))
    counts, exposure = _core.sum_spots_by_gene(
        spots, flat, constants.dispersion, amounts, workers()
    )

    filled = amounts[spots.totals > 0]
    filled /= filled.sum(axis=1, keepdims=True)
    company = filled.T @ filled / filled.sum(axis=0)[:, None]  # the mix in which each type is found
    depth = level[held_out] * spots.totals.mean()
    weights = depth / (1 + constants.dispersion * depth)
    enrichments = []
    for table in ((counts / exposure + 1e-6 * level)[:, held_out], company @ contrast[:, held_out]):
        relative = table / (shares @ table)
        centred = relative - np.average(relative, axis=1, weights=weights)[:, None]
        enrichments.append((centred * np.sqrt(np.outer(shares, weights))).ravel())
    seen, predicted = enrichments
    return float(seen @ predicted / max(np.linalg.norm(seen) * np.linalg.norm(predicted), 1e-12))
