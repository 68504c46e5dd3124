"""CLTS: one scale for all samples that keeps the differences in size between cell types."""

from dataclasses import dataclass
from typing import get_args

import numpy as np
import pandas as pd

from celltally import _core
from celltally._utils.arrays import Floats
from celltally._utils.errors import InputError, check_choice, check_kind, listing
from celltally._utils.options import CltsModel
from celltally.data.moments import Moments

MIN_GROUP_CELLS = 10
MERGEABLE_CORRELATION = 0.95  # the original program's threshold


@dataclass(frozen=True)
class CltsSettings:
    """How samples are brought to one scale."""

    model: CltsModel = "proportional"
    baseline: str | None = None
    same_scale: bool = False

    def __post_init__(self) -> None:
        check_kind("same_scale", self.same_scale, bool)
        if self.baseline is not None:  # samples that were numbered have become text
            object.__setattr__(self, "baseline", str(self.baseline))


@dataclass(frozen=True)
class Clts:
    """The fit and its diagnostics. A count `u` becomes `u * scale + offset`."""

    baseline: str
    fits: pd.DataFrame  # per sample: slope, intercept, correlation, scale, offset, ...
    sizes: pd.DataFrame  # samples by types: the mean total count per cell, before CLTS
    cell_counts: pd.DataFrame  # samples by types
    scale: Floats  # per group of the moments; differs within a sample if cell sizes were given
    offset: Floats

    @property
    def correlations(self) -> pd.DataFrame:
        """Of the sizes between samples, over three or more types with enough cells in both."""
        sizes = self.sizes.where(self.cell_counts >= MIN_GROUP_CELLS)
        return sizes.T.corr(min_periods=3).rename_axis(columns=None)

    @property
    def mergeable(self) -> pd.DataFrame:
        """Each sample as a baseline, with the samples that the original program would keep."""
        correlations = self.correlations.to_numpy()
        baselines, others = np.nonzero(correlations >= MERGEABLE_CORRELATION)
        names = self.sizes.index
        pairs = {"baseline": names[baselines], "sample": names[others]}
        table = pd.DataFrame({**pairs, "correlation": correlations[baselines, others]})
        return table[baselines != others].reset_index(drop=True)

    def tables(self) -> dict[str, pd.DataFrame]:
        """All the diagnostics by name, with their row labels as a first column."""
        by_sample = {
            "fits": self.fits,
            "sizes": self.sizes,
            "cell_counts": self.cell_counts,
            "correlations": self.correlations,
        }
        tables = {
            name: table.reset_index(allow_duplicates=True) for name, table in by_sample.items()
        }
        return {**tables, "mergeable": self.mergeable}


def fit_clts(moments: Moments, settings: CltsSettings, cell_sizes: pd.Series | None) -> Clts:
    """Given cell sizes need no fit: each group is scaled to its type's size."""
    check_choice("model", settings.model, get_args(CltsModel))
    samples, group_sizes = moments.samples, moments.totals / moments.cells
    if settings.baseline is not None and settings.baseline not in samples:
        raise InputError(f"`baseline` {settings.baseline!r} is not among {listing(samples)}")
    sizes = moments.by_sample_and_type(group_sizes)
    cell_counts = moments.by_sample_and_type(moments.cells).fillna(0).astype(int)
    fit = _core.fit_clts(
        sizes.fillna(0).to_numpy(),
        cell_counts.to_numpy(float),
        affine=settings.model == "affine",
        baseline=-1 if settings.baseline is None else samples.get_loc(settings.baseline),
        min_cells=MIN_GROUP_CELLS,
    )
    columns = ("slope", "intercept", "correlation", "shared_types", "direct")
    fits = pd.DataFrame({name: getattr(fit, name) for name in columns}, samples)
    if settings.same_scale or cell_sizes is not None or moments.kind == "profiles":
        fits["scale"], fits["offset"] = 1.0, 0.0
    else:
        _check_slopes(fits["slope"])
        shift = fits["intercept"] / fits["slope"]
        fits["scale"] = 1 / fits["slope"]
        fits["offset"] = (shift.max() - shift) / moments.common_genes.sum()

    scale, offset = (fits[name].to_numpy()[moments.sample_codes] for name in ("scale", "offset"))
    if cell_sizes is not None:
        wanted = cell_sizes[moments.cell_types].to_numpy()[moments.type_codes]
        scale = wanted / group_sizes * (moments.totals.sum() / (wanted @ moments.cells))
    return Clts(samples[fit.baseline], fits, sizes, cell_counts, scale, offset)


def type_sizes(moments: Moments, clts: Clts) -> Floats:
    """Each type's mean total per cell after CLTS."""
    added = clts.offset * moments.cells * moments.common_genes.sum()
    return moments.by_type(moments.totals * clts.scale + added) / moments.by_type(moments.cells)


def _check_slopes(slopes: pd.Series) -> None:
    for faulty, fault in (
        (slopes.isna(), "shares no cell type with the other samples"),
        (slopes <= 0, "has cell sizes that do not rise with the baseline's"),
    ):
        if faulty.any():
            raise InputError(
                f"sample {listing(slopes.index[faulty])} {fault}, so its depth would pass for cell "
                "size; give `cell_sizes`, or set `same_scale` if the samples were sequenced alike"
            )
