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
from celltally.genes.length_trend import looks_counted
from celltally.io.bulk.reader import read_bulk

from .label_table import read_labels
from .labels import header_labels, label_cells, one_sample

_TOTAL = 1e6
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
        types, samples = header_labels(bulk.samples), one_sample(len(bulk.samples))
    else:
        labels = None if cell_labels is None else read_labels(cell_labels)
        dataset = single_matrix(bulk.name, bulk.samples, genes, matrix)
        types, samples = label_cells(dataset, cell_type, sample, labels)
    return Cells(bulk.name, genes, types, samples, matrix.blocks, "profiles"), unit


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
    return bulk.genes[complete], values * (_TOTAL / values.sum(axis=0))


def _unit_of_values(bulk: Bulk) -> str:
    if not (bulk.values % 1 > 0).any() or looks_counted(bulk.values):
        note(f"took {bulk.name} as read counts or CPM; for TPM or UMI counts, set the unit to umi")
        return "reads"
    note(f"took {bulk.name} as TPM; for read counts or CPM, set the unit to reads")
    return "umi"
