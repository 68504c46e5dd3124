"""The spot model: learn the platform from a sample of the spots, then fit them all in blocks."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from celltally import _core
from celltally._utils.arrays import Flags, Floats, Integers
from celltally._utils.errors import InputError
from celltally._utils.progress import progress
from celltally._utils.threads import workers

from .constants import Constants
from .neighbours import local_shares
from .platform import Platform, learn_platform, mean_shares, starting_amounts
from .problem import SpotProblem, gene_totals, tiled
from .profiles import informative_genes, type_profiles

# The platform is learned from about this many counts, within these numbers of spots. The spots
# share their errors, so more of them would only overrule the reference.
_LEARNING_COUNTS, _LEARNING_SPOTS = 5e6, (500, 5000)
_BLOCK_SPOTS, _KEPT_BLOCKS = 2048, 3  # a Visium section is made dense only once
_MOST_STEPS = 100
_ROUGH, _FINE = 0.03, 0.001  # the change of a share at which a fit stops


@dataclass(frozen=True)
class SpotModel:
    reference: Floats  # types by all the problem's genes
    genes: Integers  # the places among those of the genes that are fitted
    sample: Integers  # the spots that the platform was learned from
    sample_tiles: _core.SpotTiles
    sample_totals: Floats  # per gene of the problem
    platform: Platform
    constants: Constants


@dataclass(frozen=True)
class SpotFit:
    shares: Floats  # spots by types, of RNA; NaN for a spot without counts in the model's genes
    converged: Flags
    counts: Floats  # in the model's genes


def learn_model(problem: SpotProblem, constants: Constants) -> SpotModel:
    """Choose the genes, and learn each type's profile on the spots' platform."""
    sample = _learning_sample(problem)
    counts = problem.counts(sample)
    totals = gene_totals(counts)
    profiles = type_profiles(problem.reference.moments, problem.genes)
    genes = informative_genes(profiles, totals / len(sample), constants)
    if len(genes) < len(profiles):
        raise InputError(
            f"only {len(genes)} genes have counts in the spots and differ among the reference's "
            f"{len(profiles)} types; pool types with `merge_types`, or allow more genes"
        )
    tiles = tiled(counts, genes)
    platform = learn_platform(tiles, np.ascontiguousarray(profiles[:, genes]), constants)
    return SpotModel(profiles, genes, sample, tiles, totals, platform, constants)


def fit_spots(problem: SpotProblem, model: SpotModel) -> SpotFit:
    """Fit each spot with the tissue's composition as its prior, and again with its neighbours'."""
    count, tissue = len(problem.totals), mean_shares(model.platform.amounts)
    profiles, constants = model.platform.profiles, model.constants
    fit = SpotFit(np.tile(tissue, (count, 1)), np.zeros(count, bool), np.zeros(count))
    fit.shares[model.sample] = _shares(model.platform.amounts)

    @lru_cache(_KEPT_BLOCKS)
    def tiles_of(first: int, end: int) -> _core.SpotTiles:
        if end - first == len(model.sample) == count:
            return model.sample_tiles
        return tiled(problem.counts(np.arange(first, end)), model.genes)

    has_places = np.isfinite(problem.coordinates).all(axis=1).any()
    prior = np.broadcast_to(tissue, fit.shares.shape)
    tolerances = (_ROUGH, _FINE) if has_places else (_FINE,)
    with progress("fitting spots", count * len(tolerances)) as advance:
        for number, tolerance in enumerate(tolerances):
            if number:
                prior = local_shares(fit.shares, problem.coordinates, problem.sections, tissue)
            for first in range(0, count, _BLOCK_SPOTS):
                block = slice(first, min(first + _BLOCK_SPOTS, count))
                spots = tiles_of(first, block.stop)
                amounts, fit.converged[block] = _core.fit_spots(
                    *(spots, profiles, constants.dispersion, constants.prior_counts * prior[block]),
                    starting_amounts(spots, profiles, np.nan_to_num(fit.shares[block], nan=1)),
                    *(_MOST_STEPS, tolerance, workers(advance)),
                )
                fit.counts[block], fit.shares[block] = spots.totals, _shares(amounts)
    return fit


def _shares(amounts: Floats) -> Floats:
    with np.errstate(invalid="ignore"):
        return amounts / amounts.sum(axis=1, keepdims=True)


def _learning_sample(problem: SpotProblem) -> Integers:
    """Spots evenly spaced in depth. Names break ties, so that the spots' order does not matter."""
    filled = np.flatnonzero(problem.totals)
    wanted = int(np.clip(_LEARNING_COUNTS / problem.totals[filled].mean(), *_LEARNING_SPOTS))
    if wanted >= len(filled):
        return filled
    by_name = filled[problem.barcodes[filled].argsort()]
    by_depth = by_name[np.argsort(problem.totals[by_name], kind="stable")]
    return np.sort(by_depth[(2 * np.arange(wanted) + 1) * len(filled) // (2 * wanted)])
