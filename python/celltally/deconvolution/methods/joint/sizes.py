"""The cell sizes that turn shares of RNA into shares of cells.

A cell has one nucleus whatever its size, so the larger it is, the more its metabolic genes outweigh
those of nuclear proteins. In most references the counts per cell rise with that ratio. Where they
rise too little, the protocol has captured the large cells badly.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from celltally._utils.arrays import Floats
from celltally._utils.decisions import note
from celltally.deconvolution.problem import Problem
from celltally.genes.catalog import bundled_numbers

from .constants import Constants
from .estimate import ALONE, Estimate
from .model import runs_of
from .panel import Panel
from .screening import even_residuals

# About a quarter of the two sets. With fewer, chance moves their ratio as far as the types differ.
_FEWEST_GENES = 1500
_LOG_FROM = 1e-4  # the share of RNA above which levels are compressed, so no few genes decide
_USUAL_SPREAD = 0.07  # the standard deviation of the log ratio between a reference's types
_PLAINLY_APART = 1.5  # times the least distance between two protocols


@dataclass(frozen=True)
class Sizes:
    counted: Floats  # per type
    adjusted: Floats  # per type, for a bulk from another protocol
    weight: Floats  # per sample: of the adjusted sizes, from zero to one

    @property
    def of_samples(self) -> Floats:
        """Samples by types."""
        return self.counted * (self.adjusted / self.counted) ** self.weight[:, None]

    def table(self, cell_types: pd.Index) -> pd.DataFrame:
        return pd.DataFrame(
            {"cell_type": cell_types, "counted": self.counted, "size": self.adjusted}
        )


def find_sizes(problem: Problem, found: Estimate, *, adjust: bool) -> Sizes:
    """Sizes that the user gives are kept as they are."""
    reference, constants = problem.reference, found.panel.constants
    is_counted = reference.knows_sizes and reference.cell_sizes is None
    ratios = _log_ratios(problem, found.panel) if adjust and is_counted else None
    if ratios is None or not (slope := _missing_slope(ratios, reference.sizes, constants)):
        return Sizes(reference.sizes, reference.sizes, np.zeros(len(problem.samples)))
    # Sums of cells from the reference's own protocol share its capture, so there counts are right.
    limits = constants.group_distance * np.array([1, _PLAINLY_APART])
    weight = np.interp(_protocol_distances(found), limits, [0, 1]) * found.answered
    if weight.any():
        note(
            "adjusted the cell sizes, since the types' profiles tell of larger differences than "
            "their counts do; the table adjusted_sizes has both, and `adjust_sizes` governs it",
            "adjusted_sizes",
        )
    return Sizes(reference.sizes, reference.sizes * np.exp(slope * ratios), weight)


def _log_ratios(problem: Problem, panel: Panel) -> Floats | None:
    """Of each type's metabolic to its nuclear genes, less their mean; None with too few genes."""
    if problem.verbatim:
        return None
    genes, profiles = problem.reference.moments.genes, panel.profiles
    members = bundled_numbers(genes, ["metabolic", "nuclear"])[profiles.genes] == 1
    if (rows := members.any(axis=1)).sum() < _FEWEST_GENES or not members.any(axis=0).all():
        return None
    levels = np.log1p(profiles.mean[rows] / _LOG_FROM)
    metabolic, nuclear = np.log(members[rows].T @ levels)
    return metabolic - nuclear - np.mean(metabolic - nuclear)


def _missing_slope(ratios: Floats, counts: Floats, constants: Constants) -> float:
    """By how much the log counts rise less with the ratios than log sizes do.

    A ridge of one type's worth leaves the counts alone where the ratios hardly differ.
    """
    shortfall = constants.size_slope * ratios - np.log(counts)
    slope = ratios @ shortfall / (ratios @ ratios + _USUAL_SPREAD**2)
    return float(np.clip(slope, 0, constants.size_slope))


def _protocol_distances(found: Estimate) -> Floats:
    """Per sample, how far the even genes lie from the reference: in its group, if it has one."""
    of_groups = [np.nanmean(np.abs(bias.centre)) for bias in found.biases.values()]
    distances = np.array([*of_groups, 0.0])[found.groups]
    alone = np.flatnonzero(found.answered & (found.groups == ALONE))
    for rows in runs_of(alone, len(found.panel.rows)):
        distances[rows] = np.abs(even_residuals(found.panel, found.first, rows)).mean(axis=1)
    return distances
