"""The genes that the fit listens to, their weights, and the types' profiles."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ... import _core
from ...arrays import Flags, Floats, Integers
from ...errors import InputError, listing
from ...moments import Moments
from ...problem import Problem
from ...reference import Reference
from ...threads import workers

MIN_GENES_PER_TYPE = 5
_MIN_SHARE = 1.5e-5  # of a gene in the type where it peaks
_CONTRAST_POWER, _MIN_CONTRAST, _MIN_WEIGHT = 3.5, 0.03, 0.01
_UNSTEADY = 50  # the squared coefficient of variation between cells that halves a weight
_RANK_SCALE, _TYPE_CAP = 50, 15
_EVEN_SHARE, _MIN_EVEN_LEVEL = 0.15, 3e-5
_SORTED_MOLECULES = 1e8  # a sorted profile is deep enough to need no shrinkage
_DRIVING_GENES = 20


@dataclass(frozen=True)
class Panel:
    """Rows are the problem's genes; `markers` and `even` are positions among them."""

    mean: Floats  # genes by types: shares of a type's RNA
    markers: Integers  # the genes that tell the types apart
    weight: Floats  # per marker
    even: Integers  # genes that all types express alike, and so measure the total RNA
    profiles: Floats  # the markers' rows of `mean`, in the engine's memory order
    informs: Flags  # markers by types: the type is among those in which the marker is high
    cells: Floats  # per type: the number of reference cells that its profile is worth
    genes: Integers  # the markers' positions in the reference

    def driving_genes(self, reference: Reference) -> pd.DataFrame:
        """Each type's weightiest markers, with their fold over the highest other type."""
        parts = []
        for code, name in enumerate(reference.cell_types):
            rows = np.flatnonzero(self.informs[:, code])
            others = np.delete(self.profiles[rows], code, axis=1)
            own = self.profiles[rows, code]
            weight = self.weight[rows] * (own / self.profiles[rows].sum(axis=1)) ** 2
            table = {
                "cell_type": name,
                "gene": reference.genes[self.genes[rows]],
                "weight": weight / weight.sum(),
                "fold": own / others.max(axis=1),
            }
            parts.append(pd.DataFrame(table).nlargest(_DRIVING_GENES, "weight"))
        return pd.concat(parts, ignore_index=True)


def choose_panel(problem: Problem) -> Panel:
    moments = problem.reference.moments
    engine, threads = moments.to_engine(), workers()
    profiles = _core.build_profiles(engine, problem.genes, _molecules_per_unit(moments), threads)
    mean = _core.shrunken_means(profiles, threads)
    usable = (mean.max(axis=1) > _MIN_SHARE) & _seen_in_bulk(problem)
    weight = np.zeros(len(mean))
    weight[usable] = _weigh(mean[usable], profiles.cell_variance[usable])
    markers = np.flatnonzero(weight > _MIN_WEIGHT)
    informs = mean[markers] > 0.5 * mean[markers].max(axis=1, keepdims=True)
    _check_each_type_has_markers(problem, informs.sum(axis=0))
    return Panel(
        mean,
        markers,
        weight[markers],
        _even_genes(mean, usable),
        np.asfortranarray(mean[markers]),
        informs,
        profiles.cells.mean(axis=0),
        problem.genes[markers],
    )


def _seen_in_bulk(problem: Problem) -> Flags:
    """A gene that is zero throughout was more likely never counted than never expressed."""
    seen = np.zeros(len(problem.genes), bool)
    first, count = 0, 16
    while first < len(problem.samples) and not seen.all():
        unseen = np.flatnonzero(~seen)
        values = problem.expression(problem.genes[unseen], slice(first, first + count))
        seen[unseen] = (values > 0).any(axis=0)
        first, count = first + count, min(4 * count, 1024)
    return seen


def _molecules_per_unit(moments: Moments) -> float:
    if moments.kind == "counts":
        return 1.0
    if moments.kind == "profiles":
        return float(_SORTED_MOLECULES * moments.cells.sum() / moments.totals.sum())
    # A faint gene has one molecule in a cell or none, so this ratio is one molecule's value.
    sums, squares = moments.sums.sum(axis=0), moments.squares.sum(axis=0)
    return float(1 / np.quantile(squares[sums > 0] / sums[sums > 0], 0.1))


def _weigh(mean: Floats, cell_variance: Floats) -> Floats:
    """High for a gene that splits the types cleanly and is steady where it peaks."""
    n_genes, n_types = mean.shape
    ranked, top = -np.sort(-mean, axis=1), mean.argmax(axis=1)
    drops = (ranked[:, 1:] / ranked[:, :-1])[:, : max(1, int(0.6 * n_types))]
    contrast = (1 - drops.min(axis=1)) ** _CONTRAST_POWER
    variation = cell_variance[np.arange(n_genes), top] / ranked[:, 0] ** 2
    weight = (contrast > _MIN_CONTRAST) * contrast / (1 + variation / _UNSTEADY)
    for code in range(n_types):
        own = np.flatnonzero(top == code)
        own = own[np.argsort(-weight[own], kind="stable")]
        weight[own] /= 1 + (np.cumsum(weight[own]) / _RANK_SCALE) ** 2
        weight[own] /= 1 + weight[own].sum() / _TYPE_CAP
    return weight


def _even_genes(mean: Floats, usable: Flags) -> Integers:
    evenness = mean.min(axis=1) / mean.max(axis=1)
    even = evenness >= np.quantile(evenness[usable], 1 - _EVEN_SHARE)
    return np.flatnonzero(usable & even & (mean.mean(axis=1) > _MIN_EVEN_LEVEL))


def _check_each_type_has_markers(problem: Problem, counts: Integers) -> None:
    if len(starved := problem.reference.cell_types[counts < MIN_GENES_PER_TYPE]):
        raise InputError(
            f"too few informative genes for {listing(starved)} (under {MIN_GENES_PER_TYPE}) among "
            f"the {len(problem.genes):,} that both inputs have; give more genes, or see "
            "`merge_types` and `drop_types`"
        )
