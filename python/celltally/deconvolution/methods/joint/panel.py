"""The genes that the fit uses: each type's markers, and genes that all types express evenly."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from celltally._utils.arrays import Flags, Floats, Integers
from celltally._utils.decisions import warn
from celltally._utils.errors import InputError, listing
from celltally.deconvolution.problem import Problem
from celltally.reference.reference import Reference

from .constants import Constants
from .profiles import Profiles, build_profiles

MIN_GENES_PER_TYPE, _AMPLE_GENES = 6, 12
MARKING_FOLD = 3
TRENDS = ("length_slope", "span_slope", "gc_slope", "gc_curvature")
_EXPRESSED = 3e-5
# These bound the work, and drop genes that would weigh next to nothing.
_MOST_MARKERS, _FEWEST_EVEN_GENES, _MOST_EVEN_GENES, _LEAST_CONTRAST = 4000, 20, 500, 0.15
_DRIVING_GENES = 20
_GC_STEP = 0.2  # of log GC content: genes differ by about this, as they do by one in log length


@dataclass(frozen=True)
class Panel:
    """Its rows are the markers and then the even genes. A gene may be both."""

    constants: Constants
    whole: Profiles  # of all the reference's genes
    shared: Profiles  # of all the problem's genes
    trends: Floats  # for those genes: the covariates of each sample's trend
    rows: Integers  # of the panel's genes among them
    n_markers: int
    weight: Floats
    measured: Floats  # per type: the share of its best markers that the bulk's table holds

    @cached_property
    def mean(self) -> Floats:
        """The panel's genes by types."""
        return self.shared.mean[self.rows]

    @property
    def even(self) -> slice:
        return slice(self.n_markers, None)

    @cached_property
    def foreign(self) -> Floats:
        """Per shared gene: what a type that the reference lacks is expected to express.

        Such a type is low where any known type is low, and like them in the even genes.
        """
        lowest = self.shared.ranked[:, 0]
        shortfall = np.log(self.mean[self.even].mean(axis=1) / lowest[self.rows[self.even]]).mean()
        return np.exp(shortfall) * lowest

    @cached_property
    def type_variance(self) -> Floats:
        """Per type: the relative sampling variance of a typical marker, as from few cells."""
        variance = self.shared.peak_variance[self.rows[: self.n_markers]]
        weights = self.informs * self.weight[: self.n_markers, None]
        return variance @ weights / weights.sum(axis=0)

    @cached_property
    def informs(self) -> Flags:
        """Markers by types: whether the type is among those in which the marker is high."""
        mean = self.mean[: self.n_markers]
        return mean > 0.5 * mean.max(axis=1, keepdims=True)

    @cached_property
    def marks(self) -> Flags:
        """Markers by types: whether it is high in the type, and far above half of the types."""
        ranked = self.shared.ranked[self.rows[: self.n_markers]]
        middle = ranked[:, [(ranked.shape[1] - 1) // 2]]
        return self.informs & (self.mean[: self.n_markers] > MARKING_FOLD * middle)

    def driving_genes(self, reference: Reference) -> pd.DataFrame:
        """Each type's weightiest markers, with their fold over the highest other type."""
        mean, ranked = self.mean[: self.n_markers], self.shared.ranked[self.rows[: self.n_markers]]
        types, rows = np.nonzero(self.informs.T)
        own = mean[rows, types]
        weight = self.weight[rows] * (own / mean.sum(axis=1)[rows]) ** 2
        table = {
            "cell_type": reference.cell_types[types],
            "gene": reference.genes[self.shared.genes[self.rows[rows]]],
            "weight": weight / np.bincount(types, weight)[types],
            "fold": own / np.where(own < ranked[rows, -1], ranked[rows, -1], ranked[rows, -2]),
        }
        ordered = pd.DataFrame(table).iloc[np.lexsort((-weight, types))]
        return ordered.groupby("cell_type").head(_DRIVING_GENES).reset_index(drop=True)


def choose_panel(problem: Problem, constants: Constants) -> Panel:
    reference = problem.reference
    whole = build_profiles(
        reference.moments, np.flatnonzero(reference.usable_genes), constants.shrinkage
    )
    scores = _marker_scores(whole, constants)
    rows = np.flatnonzero(np.isin(whole.genes, problem.genes))
    shared = whole.take(rows)
    markers, weight = _markers(shared, scores[rows], constants)
    even = _even_genes(shared, constants)
    trends = _trends(problem)
    panel = Panel(
        constants=constants,
        whole=whole,
        shared=shared,
        trends=trends - trends[even].mean(axis=0),
        rows=np.append(markers, even),
        n_markers=len(markers),
        weight=np.append(
            weight, np.full(len(even), constants.even_weight * weight.sum() / len(even))
        ),
        measured=_measured_markers(
            whole, scores, np.isin(whole.genes, problem.positions), constants
        ),
    )
    _check_counts(problem, panel)
    return panel


def _trends(problem: Problem) -> Floats:
    """Libraries lose genes at both ends of the range of GC content, so that trend may bend."""
    trends = problem.gene_features / [1, 1, _GC_STEP]
    return np.column_stack([trends, trends[:, -1] ** 2 / 2])


def _marker_scores(profiles: Profiles, constants: Constants) -> Floats:
    """High for a well counted gene whose highest type lies far above the others' geometric mean."""
    ranked = profiles.ranked
    contrast = (1 - np.exp(np.log(ranked[:, :-1]).mean(axis=1)) / ranked[:, -1]).clip(0)
    level = ranked[:, -1] / (ranked[:, -1] + constants.ample_level)
    score = (contrast > _LEAST_CONTRAST) * contrast**constants.contrast_power * level
    return score / (1 + constants.sampling_penalty * profiles.peak_variance)


def _best_by_type(types: Integers, scores: Floats, count: int) -> Integers:
    """The genes that are among the `count` best of the type in which they peak."""
    order = np.argsort(2 * types - scores)  # scores are from zero to one
    rank = np.arange(len(order)) - np.searchsorted(types[order], types[order])
    return np.sort(order[(rank < count) & (scores[order] > 0)])


def _markers(profiles: Profiles, scores: Floats, constants: Constants) -> tuple[Integers, Floats]:
    """The markers and their weights. A type's markers err together, so their sum is capped."""
    types, n_types = profiles.mean.argmax(axis=1), profiles.mean.shape[1]
    count = min(constants.markers_per_type, max(_MOST_MARKERS // n_types, _AMPLE_GENES))
    rows = _best_by_type(types, scores, count)
    totals = np.bincount(types[rows], scores[rows], n_types)
    return rows, scores[rows] / (1 + totals[types[rows]] / constants.type_weight)


def _even_genes(profiles: Profiles, constants: Constants) -> Integers:
    expressed = profiles.mean.mean(axis=1) > _EXPRESSED
    count = max(int(constants.even_genes * expressed.sum()), _FEWEST_EVEN_GENES)
    even = np.lexsort((-profiles.evenness, ~expressed))[:count]
    return even[np.linspace(0, len(even) - 1, min(len(even), _MOST_EVEN_GENES)).astype(int)]


def _measured_markers(
    whole: Profiles, scores: Floats, is_matched: Flags, constants: Constants
) -> Floats:
    """Relative to the even genes. Tables often leave out the genes that no sample expresses."""
    types, n_types = whole.mean.argmax(axis=1), whole.mean.shape[1]
    best = _best_by_type(types, scores, _DRIVING_GENES)
    expected = np.bincount(types[best], minlength=n_types)
    expected = expected * is_matched[_even_genes(whole, constants)].mean()
    return np.minimum((np.bincount(types[best], is_matched[best], n_types) + 1) / (expected + 1), 1)


def _check_counts(problem: Problem, panel: Panel) -> None:
    types = problem.reference.cell_types
    if len(starved := types[panel.marks.sum(axis=0) < MIN_GENES_PER_TYPE]):
        raise InputError(
            f"too few informative genes for {listing(starved)} (under {MIN_GENES_PER_TYPE}) among "
            f"the {len(problem.genes):,} that both inputs have; give more genes, or see "
            "`merge_types` and `drop_types`"
        )
    well_counted = panel.marks & (panel.mean[: panel.n_markers] > _EXPRESSED)
    if len(scant := types[well_counted.sum(axis=0) < _AMPLE_GENES]):
        warn(
            f"{listing(scant)}: under {_AMPLE_GENES} informative genes, so the estimate is rough",
            "few_markers",
        )
