"""Each gene's counts as a sum over cell types, with a prior from the reference."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from celltally import _core
from celltally._utils.arrays import Floats, Integers
from celltally._utils.threads import workers

from .constants import TYPE_CORRELATION

_BY_GENE = (
    *("log_counts", "levels", "effects", "variance"),
    *("prior_levels", "sampling_variance", "prior_variance"),
)


@dataclass(frozen=True)
class Model:
    """The fields of the engine's GeneModel, which cpp/expression/gene_model.hpp describes."""

    log_counts: Floats
    amounts: Floats
    design: Floats
    sample_weights: Floats
    levels: Floats
    effects: Floats
    variance: Floats
    prior_levels: Floats
    prior_covariance: Floats
    sampling_variance: Floats
    prior_variance: Floats
    prior_df: float
    dispersion: float
    known_types: int
    correlation: float = TYPE_CORRELATION

    def to_engine(self) -> _core.GeneModel:
        return _core.GeneModel(**vars(self))

    def take(self, genes: Integers) -> Model:
        return replace(self, **{name: getattr(self, name)[genes] for name in _BY_GENE})

    def fitted(
        self, steps: int = 8, *, for_cohort: bool = False
    ) -> tuple[Model, _core.GeneEstimates]:
        """The model after at most so many steps for each gene, and what else the fit found."""
        fits = _core.fit_type_levels(self.to_engine(), steps, for_cohort, workers())
        return replace(self, levels=fits.levels, effects=fits.effects, variance=fits.variance), fits

    @property
    def fractions(self) -> Floats:
        fractions: Floats = self.amounts / self.amounts.sum(axis=1, keepdims=True)
        return fractions


def robust_regression(columns: Floats, response: Floats, precision: Floats) -> Floats:
    """The coefficients that most genes agree with: a Cauchy loss at three median errors."""
    columns, response = columns * np.sqrt(precision)[:, None], response * np.sqrt(precision)
    ridge = np.eye(columns.shape[1])
    coefficients: Any = np.zeros(len(ridge))
    for _ in range(15):
        errors = abs(response - columns @ coefficients)
        trusted = columns.T / (1 + (errors / (3 * np.median(errors) + 1e-9)) ** 2)
        coefficients = np.linalg.solve(trusted @ columns + ridge, trusted @ response)
    return np.asarray(coefficients)
