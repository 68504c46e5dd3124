"""The genes that the fit listens to."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from celltally._utils.arrays import Flags, Floats, Integers
from celltally._utils.decisions import warn
from celltally._utils.errors import InputError, listing
from celltally.deconvolution.problem import Problem
from celltally.reference.reference import Reference

from .profiles import Profiles, build_profiles
from .weights import find_families, gene_weights

MIN_GENES_PER_TYPE, _AMPLE_GENES = 6, 12
_MIN_SHARE = 1.5e-5  # of a gene in the type where it peaks
_MIN_WEIGHT = 0.01
_MARKING_FOLD = 3
_EVEN_GENES, _MIN_EVEN_SHARE = 0.15, 3e-5
_STRAY_SHARE = 1e-5
_DRIVING_GENES = 20


@dataclass(frozen=True)
class Panel:
    """Genes are given by their positions in the reference; tables are genes by types."""

    genes: Integers  # the markers: the genes that tell the types apart
    markers: Profiles
    weight: Floats  # per marker
    even_genes: Integers  # those that all types express alike, and that so measure the total RNA
    even: Floats
    everything: Floats  # the means of all the problem's genes
    background_total: float  # the background's sum over all expressed genes

    @cached_property
    def background(self) -> Floats:
        """Per marker: what a type that the reference lacks is expected to express."""
        return _background(self.markers.mean)

    @cached_property
    def informs(self) -> Flags:
        """Markers by types: whether the type is among those in which the marker is high."""
        return self.markers.mean > 0.5 * self.markers.mean.max(axis=1, keepdims=True)

    @cached_property
    def marks(self) -> Flags:
        """Markers by types: whether it is high in the type, and far above half of the types."""
        mean = self.markers.mean
        middle = np.sort(mean, axis=1)[:, [(mean.shape[1] - 1) // 2]]
        return self.informs & (mean > _MARKING_FOLD * middle)

    def driving_genes(self, reference: Reference) -> pd.DataFrame:
        """Each type's weightiest markers, with their fold over the highest other type."""
        parts = []
        for code, name in enumerate(reference.cell_types):
            rows = np.flatnonzero(self.informs[:, code])
            mean = self.markers.mean[rows]
            weight = self.weight[rows] * (mean[:, code] / mean.sum(axis=1)) ** 2
            best = np.argsort(-weight, kind="stable")[:_DRIVING_GENES]
            table = {
                "cell_type": name,
                "gene": reference.genes[self.genes[rows[best]]],
                "weight": weight[best] / weight.sum(),
                "fold": mean[best, code] / np.delete(mean[best], code, axis=1).max(axis=1),
            }
            parts.append(pd.DataFrame(table))
        return pd.concat(parts, ignore_index=True)


def choose_panel(problem: Problem) -> Panel:
    moments = problem.reference.moments
    profiles = build_profiles(moments, problem.genes)
    rows = np.flatnonzero(profiles.mean.max(axis=1) > _MIN_SHARE)
    _check_counts(problem, np.full(len(moments.cell_types), len(rows)))
    usable, genes = profiles.take(rows), problem.genes[rows]
    families = find_families(usable, are_cells=moments.kind != "profiles")
    usable = usable.less_shrunken(families[1])
    weight = gene_weights(usable, families)
    markers, even = np.flatnonzero(weight > _MIN_WEIGHT), _even_genes(usable)
    panel = Panel(
        genes=genes[markers],
        markers=usable.take(markers),
        weight=weight[markers],
        even_genes=genes[even],
        even=usable.counted[even],
        everything=profiles.mean,
        background_total=_background(usable.mean).sum(),
    )
    counts = panel.marks.sum(axis=0)
    _check_counts(problem, counts)
    if len(scant := moments.cell_types[counts < _AMPLE_GENES]):
        warn(f"{listing(scant)}: under {_AMPLE_GENES} informative genes, so the estimate is rough")
    return panel


def _background(mean: Floats) -> Floats:
    return mean.min(axis=1) + _STRAY_SHARE


def _even_genes(profiles: Profiles) -> Integers:
    # The shrunken means would make a thinly counted gene look even when it is not.
    evenness = profiles.counted.min(axis=1) / profiles.counted.max(axis=1).clip(_MIN_SHARE)
    even = evenness >= np.quantile(evenness, 1 - _EVEN_GENES)
    return np.flatnonzero(even & (profiles.mean.mean(axis=1) > _MIN_EVEN_SHARE))


def _check_counts(problem: Problem, informative: Integers) -> None:
    if len(starved := problem.reference.cell_types[informative < MIN_GENES_PER_TYPE]):
        raise InputError(
            f"too few informative genes for {listing(starved)} (under {MIN_GENES_PER_TYPE}) among "
            f"the {len(problem.genes):,} that both inputs have; give more genes, or see "
            "`merge_types` and `drop_types`"
        )
