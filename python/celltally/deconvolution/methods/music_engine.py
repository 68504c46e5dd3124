"""MuSiC's basis and fit on the engine, shared by `music`, its tree and `nnls`."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from celltally import _core
from celltally._utils.arrays import Flags, Floats, Integers
from celltally._utils.progress import progress
from celltally._utils.threads import workers
from celltally.deconvolution.problem import Problem
from celltally.reference.cell_sizes import pooled_sizes
from celltally.reference.reference import Reference

from .base import status_of


@dataclass(frozen=True)
class Rounds:
    """When the reweighting stops, and the constant that bounds a gene's weight.

    Attributes:
        max_rounds: The most rounds of reweighting.
        tolerance: Stop when the fractions change by less than this.
        nu: Added to each gene's variance, which bounds its weight.
    """

    max_rounds: int = 1000
    tolerance: float = 0.01
    nu: float = 1e-4


@dataclass(frozen=True)
class WeightedFit:
    """The engine's answers for all samples."""

    genes: Integers
    sizes: Floats
    fractions: Floats
    variances: Floats
    r_squared: Floats
    rounds: Integers
    converged: Flags
    mean_weights: Floats  # per gene, over the samples that express it
    weights: Floats | None  # samples by genes, if they were asked for

    def diagnostics(self) -> dict[str, Any]:
        return {
            "status": status_of(self.converged),
            "converged": self.converged,
            "r_squared": self.r_squared,
            "rounds": self.rounds,
            "genes": len(self.genes),
        }


def build_basis(
    reference: Reference,
    genes: Integers,
    covariance: bool = False,
    groups: dict[str, str] | None = None,
) -> _core.MusicBasis:
    """With `groups`, which names a group for some types, the basis is of the pooled cells."""
    moments = reference.moments.relabel(groups or {})
    given = pooled_sizes(reference.cell_sizes, reference.moments, groups or {})
    sizes = np.empty(0) if given is None else given[moments.cell_types].to_numpy()
    return _core.build_music_basis(moments.to_engine(), genes, sizes, covariance, workers())


def fit_weighted(
    problem: Problem,
    basis: _core.MusicBasis,
    genes: Integers,
    rounds: Rounds,
    *,
    keep_weights: bool = False,
    parents: tuple[Integers, Floats] | None = None,
) -> WeightedFit:
    """`parents` gives each type's parent, and per sample the share that each parent must hold."""
    limits = int(rounds.max_rounds), rounds.tolerance, rounds.nu
    names = ("fractions", "variances", "r_squared", "rounds", "converged")
    parts: dict[str, list[Any]] = {name: [] for name in names}
    weight_sums, expressing = np.zeros((2, len(genes)))
    weights = np.empty((len(problem.samples), len(genes))) if keep_weights else None
    with progress("fitting", len(problem.samples)) as advance:
        for samples, bulk in problem.chunks(genes):
            constraint = () if parents is None else (parents[0], parents[1][samples])
            part = _core.fit_music(basis, bulk, workers(advance), *limits, *constraint)
            for name in names:
                parts[name].append(getattr(part, name).copy())
            weight_sums += part.weights.sum(axis=0)
            expressing += np.count_nonzero(part.weights, axis=0)
            if weights is not None:
                weights[samples] = part.weights
    return WeightedFit(
        genes=genes,
        sizes=basis.sizes.copy(),
        mean_weights=weight_sums / np.maximum(expressing, 1),
        weights=weights,
        **{name: np.concatenate(parts[name]) for name in names},
    )
