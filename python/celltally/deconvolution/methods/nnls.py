"""Non-negative least squares on MuSiC's profiles: that method's starting point."""

from dataclasses import dataclass

from celltally.deconvolution.problem import Problem

from .base import Fit
from .music_engine import Rounds, build_basis, fit_weighted


@dataclass(frozen=True)
class Options:
    """It has none."""


def fit(problem: Problem, options: Options) -> Fit:
    basis = build_basis(problem.reference, problem.genes)
    plain = fit_weighted(problem, basis, problem.genes, Rounds(max_rounds=0))
    return Fit(plain.fractions, plain.sizes, plain.diagnostics())
