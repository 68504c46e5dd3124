"""The genes that the fit uses: each type's markers, and genes that all types express evenly."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from celltally._utils.arrays import Flags, Floats, Integers
from celltally._utils.decisions import warn
from celltally._utils.errors import InputError, listing
from celltally.deconvolution.problem import Problem
from celltally.genes.catalog import bundled_numbers
from celltally.reference.reference import Reference

from .constants import Constants
from .profiles import Profiles, build_profiles
from .selection import (
    AMPLE_MARKERS,
    EXPRESSED,
    choose_even_genes,
    choose_markers,
    marker_scores,
    omitted_markers,
)

MIN_GENES_PER_TYPE = 6
_MANY_OMITTED = 0.4  # of a type's best markers
MARKING_FOLD = 3
TRENDS = ("length_slope", "span_slope", "gc_slope", "gc_curvature")
_DRIVING_GENES = 20
_GC_STEP = 0.2  # of log GC content: genes differ by about this, as they do by one in log length


@dataclass(frozen=True)
class Panel:
    """Its rows are the markers and then the even genes. A gene may be both."""

    constants: Constants
    profiles: Profiles  # of all the reference's usable genes
    is_shared: Flags  # for those genes: whether the problem has them. Other markers count as zeros
    trends: Floats  # for those genes: the covariates of each sample's trend
    rows: Integers  # of the panel's genes among them
    n_markers: int
    weight: Floats
    omitted: Floats  # per type: the share of its best markers that the bulk's table leaves out

    @cached_property
    def mean(self) -> Floats:
        """The panel's genes by types."""
        return self.profiles.mean[self.rows]

    @property
    def even(self) -> slice:
        return slice(self.n_markers, None)

    @cached_property
    def foreign(self) -> Floats:
        """Per usable gene: what a type that the reference lacks is expected to express.

        Such a type is low where any known type is low, and like them in the even genes.
        """
        lowest = self.profiles.ranked[:, 0]
        shortfall = np.log(self.mean[self.even].mean(axis=1) / lowest[self.rows[self.even]]).mean()
        return np.exp(shortfall) * lowest

    @cached_property
    def type_variance(self) -> Floats:
        """Per type: the relative sampling variance of a typical marker, as from few cells."""
        variance = self.profiles.peak_variance[self.rows[: self.n_markers]]
        weights = self.informs * self.weight[: self.n_markers, None]
        return variance @ weights / weights.sum(axis=0)

    @cached_property
    def informs(self) -> Flags:
        """Markers by types: whether the type is among those in which the marker is high."""
        mean = self.mean[: self.n_markers]
        return mean > 0.5 * mean.max(axis=1, keepdims=True)

    @cached_property
    def marks(self) -> Flags:
        """Markers by types: whether the bulk has it, and it lies far above half of the types."""
        rows = self.rows[: self.n_markers]
        middle = self.profiles.ranked[rows, (self.mean.shape[1] - 1) // 2, None]
        stands_out = self.mean[: self.n_markers] > MARKING_FOLD * middle
        return self.informs & stands_out & self.is_shared[rows, None]

    def driving_genes(self, reference: Reference) -> pd.DataFrame:
        """Each type's weightiest markers, with their fold over the highest other type."""
        mean = self.mean[: self.n_markers]
        ranked = self.profiles.ranked[self.rows[: self.n_markers]]
        types, rows = np.nonzero(self.informs.T)
        own = mean[rows, types]
        weight = self.weight[rows] * (own / mean.sum(axis=1)[rows]) ** 2
        table = {
            "cell_type": reference.cell_types[types],
            "gene": reference.genes[self.profiles.genes[self.rows[rows]]],
            "weight": weight / np.bincount(types, weight)[types],
            "fold": own / np.where(own < ranked[rows, -1], ranked[rows, -1], ranked[rows, -2]),
        }
        ordered = pd.DataFrame(table).iloc[np.lexsort((-weight, types))]
        return ordered.groupby("cell_type").head(_DRIVING_GENES).reset_index(drop=True)


def choose_panel(problem: Problem, constants: Constants) -> Panel:
    reference = problem.reference
    profiles = build_profiles(
        reference.moments, np.flatnonzero(reference.usable_genes), constants.shrinkage
    )
    is_shared, is_omitted = (np.isin(profiles.genes, of) for of in (problem.genes, problem.omitted))
    # Many annotations lack immunoglobulin, mitochondrial or non-coding genes, which says nothing.
    has_mrna = np.full(len(is_shared), np.nan)
    if is_omitted.any():
        has_mrna = bundled_numbers(reference.moments.genes, ["mrna"])[profiles.genes, 0]
    scores = marker_scores(profiles, constants)
    omitted = omitted_markers(profiles, scores, has_mrna != 0, is_omitted, constants)
    # Squared, so that the few markers that any table lacks count for nothing.
    as_zeros = is_omitted * (has_mrna == 1) * omitted[profiles.peak] ** 2
    markers, weight = choose_markers(profiles, scores * (is_shared + as_zeros), constants)
    even = choose_even_genes(profiles, is_shared, constants)
    trends = np.zeros((len(is_shared), len(TRENDS)))
    trends[is_shared] = _trends(problem)
    panel = Panel(
        constants=constants,
        profiles=profiles,
        is_shared=is_shared,
        trends=trends - trends[even].mean(axis=0),
        rows=np.append(markers, even),
        n_markers=len(markers),
        weight=np.append(
            weight, np.full(len(even), constants.even_weight * weight.sum() / len(even))
        ),
        omitted=omitted,
    )
    _check_counts(problem, panel)
    if as_zeros.any():
        _warn_of_omissions(reference.cell_types[omitted > _MANY_OMITTED])
    return panel


def _trends(problem: Problem) -> Floats:
    """Libraries lose genes at both ends of the range of GC content, so that trend may bend."""
    trends = problem.gene_features / [1, 1, _GC_STEP]
    return np.column_stack([trends, trends[:, -1] ** 2 / 2])


def _check_counts(problem: Problem, panel: Panel) -> None:
    types = problem.reference.cell_types
    if len(starved := types[panel.marks.sum(axis=0) < MIN_GENES_PER_TYPE]):
        raise InputError(
            f"too few informative genes for {listing(starved)} (under {MIN_GENES_PER_TYPE}) among "
            f"the {len(problem.genes):,} that both inputs have; give more genes, or see "
            "`merge_types` and `drop_types`"
        )
    well_counted = panel.marks & (panel.mean[: panel.n_markers] > EXPRESSED)
    if len(scant := types[well_counted.sum(axis=0) < AMPLE_MARKERS]):
        warn(
            f"{listing(scant)}: under {AMPLE_MARKERS} informative genes, so the estimate is rough",
            "few_markers",
        )


def _warn_of_omissions(types: pd.Index) -> None:
    """The values cannot tell a filtered table from one that lost these genes in another way."""
    if len(types):
        warn(
            f"the bulk lacks many of the best markers of {listing(types)}, which count as not "
            "expressed; if they were dropped for another reason, give the bulk's genes as `genes`",
            "omitted_markers",
        )
