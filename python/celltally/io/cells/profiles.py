"""Bulk profiles of sorted cells, in the place of single cells."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from celltally._utils.decisions import note
from celltally._utils.errors import InputError, listing
from celltally.data.bulk import Bulk
from celltally.data.cells import Cells
from celltally.data.dataset import single_matrix
from celltally.data.matrices import memory_matrix
from celltally.genes.catalog import recognize
from celltally.genes.identifiers import Identifiers
from celltally.genes.length_trend import looks_counted
from celltally.io.bulk.reader import read_bulk

from .label_table import read_labels
from .labels import as_labels, header_labels, label_cells, one_sample

PROFILE_TOTAL = 1e6
_NUMBER_AT_END = r"(?i)^(.+?)([_. -](?:(?:donor|sample|subject|patient|mouse|[dsr])[_. -]?)?)\d+$"
_MOST_MARKERS = 5000
# The share of a profile that the median profile has too: 0.5 to 0.9 over all genes, and 0.1 to
# 0.5 over up to a thousand markers.
_SHARED_BY_MARKERS = 0.5
_REFERENCE_UNITS = {"reads": "reads", "tpm": "umi", "umi": "umi"}


def open_profiles(
    profiles: Any, cell_type: str | None, sample: str | None, cell_labels: Any, unit: str | None
) -> tuple[Cells, str]:
    """The labelled profiles, each rescaled to one total, and their unit."""
    bulk = read_bulk(profiles, unit="tpm" if unit == "umi" else unit, unique_names=False)
    if isinstance(profiles, pd.DataFrame):
        bulk = replace(bulk, name="the table of profiles")
    genes, values = _rescaled(bulk)
    unit = unit or _REFERENCE_UNITS.get(bulk.unit or "") or _unit_of_values(bulk)
    matrix = memory_matrix(bulk.name, values.T)
    if cell_labels is None and cell_type is None and sample is None:
        types, samples = _replicates_pooled(bulk.samples), one_sample(len(bulk.samples))
    else:
        labels = None if cell_labels is None else read_labels(cell_labels)
        dataset = single_matrix(bulk.name, bulk.samples, genes, matrix)
        found = label_cells(dataset, cell_type, sample, labels)
        types, samples = found.types, found.samples
    return Cells(bulk.name, genes, types, samples, matrix.blocks, "profiles"), unit


def _replicates_pooled(header: pd.Index) -> pd.Categorical:
    """The types in a header, where numbers after a type's name may count its replicates."""
    labels = pd.Series(header_labels(header), dtype=object)
    stem, separator = (part for _, part in labels.str.extract(_NUMBER_AT_END).items())
    is_repeated = stem.notna() & stem.duplicated(keep=False) & ~labels.duplicated(keep=False)
    # A dot is R's own way to number repeats. Other marks also number subtypes, but then seldom
    # in every type.
    is_replicate = is_repeated & (is_repeated.all() | ~separator.isin(["_", "-", " "]))
    pooled = labels.mask(is_replicate, stem)
    if not is_replicate.any() or pooled.nunique() < 2:
        return as_labels(labels)
    note(
        f"took {listing(labels[is_replicate], 4)} as replicates of "
        f"{listing(pooled[is_replicate].unique())}; `cell_labels` can keep them apart",
        "replicates",
    )
    return as_labels(pooled)


def _rescaled(bulk: Bulk) -> tuple[pd.DataFrame, Any]:
    missing = np.isnan(bulk.values)
    if (empty := ~(bulk.values > 0).any(axis=0)).any():
        raise InputError(f"{bulk.name} has no counts for {listing(bulk.samples[empty])}; remove it")
    complete = ~missing.any(axis=1)
    if not complete.all():
        note(f"left out {np.count_nonzero(~complete):,} genes of {bulk.name} with missing values")
    values = bulk.values[complete].astype(float)
    if not values.any(axis=0).all():
        raise InputError(f"{bulk.name} has too few genes with a value in every profile")
    genes, totals = bulk.genes[complete], values.sum(axis=0)
    if _are_markers(genes, values):
        note(
            f"{bulk.name} holds marker genes only, so its columns are taken to be on one scale",
            "markers_only",
        )
        return genes, values * min(1, PROFILE_TOTAL / totals.max())
    return genes, values * (PROFILE_TOTAL / totals)


def _are_markers(genes: pd.DataFrame, values: Any) -> bool:
    """Whether normalized profiles were cut to markers, whose sum says nothing of their depth."""
    if len(genes) > _MOST_MARKERS or not (values % 1).any():
        return False
    shares = values / values.sum(axis=0)
    median = np.quantile(shares, 0.5, axis=1, method="lower", keepdims=True)
    shared = np.minimum(shares, median).sum(axis=0).mean()
    return bool(shared < _SHARED_BY_MARKERS) and recognize(Identifiers(genes)) is not None


def _unit_of_values(bulk: Bulk) -> str:
    if not (bulk.values % 1 > 0).any() or looks_counted(bulk.values):
        note(f"took {bulk.name} as read counts or CPM; for TPM or UMI counts, set the unit to umi")
        return "reads"
    note(f"took {bulk.name} as TPM; for read counts or CPM, set the unit to reads")
    return "umi"
