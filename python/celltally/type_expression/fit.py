"""From a cohort's counts and fractions to the fitted model of every gene."""

from dataclasses import dataclass, replace

import numpy as np

from celltally import _core
from celltally._utils.arrays import Flags

from .changes import Posterior, find_changes, link_to_trait
from .cohort import learn_cohort
from .contrasts import Contrast
from .factors import Factors, find_factors
from .model import Model

_COHORT_GENES = 4000


@dataclass(frozen=True)
class Fit:
    model: Model
    genes: _core.GeneEstimates
    cohort_genes: _core.GeneEstimates  # those that the shared parameters were learned from
    factors: Factors
    changes: Posterior | None

    @property
    def unknowable(self) -> Flags:
        """Genes by types: where tripling the type's RNA would move the gene's mean in the bulk by
        less than that mean's standard error."""
        standard_error = 1 / np.sqrt(self.genes.precision * len(self.model.amounts))
        flags: Flags = 2 * self.genes.shares < standard_error[:, None]
        return flags


def fit_cohort(model: Model, in_reference: Flags, contrast: Contrast | None) -> Fit:
    """Fit a model from its start. With a `contrast`, test the design's first term."""
    if contrast is not None:
        model = replace(model, sample_weights=contrast.weights)
    level = np.nanmean(model.log_counts, axis=1)
    ranked = np.flatnonzero(in_reference)[np.argsort(level[in_reference], kind="stable")]
    chosen = ranked[np.linspace(0, len(ranked) - 1, min(len(ranked), _COHORT_GENES)).astype(int)]
    model = learn_cohort(model, chosen, has_trait=contrast is not None)
    _, part = model.take(chosen).fitted(for_cohort=True)
    samples, terms = model.design.shape
    factors = find_factors(part, samples - terms - 1)
    if contrast is None:
        return Fit(*model.fitted(), part, factors, None)
    model, linked = link_to_trait(model, part, factors)
    model, genes = model.fitted()
    return Fit(model, genes, part, factors, find_changes(model, linked, contrast.baseline))
