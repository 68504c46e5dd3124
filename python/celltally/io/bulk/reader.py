"""Bulk expression from whatever the user has."""

import os
import zipfile
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from celltally._utils.decisions import note, recording
from celltally._utils.errors import InputError, listing
from celltally._utils.limits import check_count
from celltally._utils.names import are_among
from celltally.data.bulk import Bulk
from celltally.genes.matching import match_genes
from celltally.io.r.objects import is_r_source, read_r_bulk
from celltally.io.tables.archives import is_tar, unpacked
from celltally.io.tables.text_files import reading_file
from celltally.io.tables.workbooks import is_workbook

from .files import files_in, read_files
from .frames import from_anndata, from_frame, transposed, without_summary_columns
from .measures import in_one_measure
from .transcripts import are_transcripts, sum_transcripts
from .values import check_values, undo_logarithm

_IN_MEMORY = "the bulk"


def read_bulk(
    source: Any,
    *,
    transcript_map: Any = None,
    undo_log: Any = None,
    known_genes: pd.DataFrame | None = None,
    unit: str | None = None,
    unique_names: bool = True,
) -> Bulk:
    """Read and check bulk expression.

    Args:
        source: A file, a folder or a list of files; a DataFrame, a Series or an AnnData.
        transcript_map: A table or GTF that gives each transcript's gene.
        undo_log: The base of the logarithm that the values went through: 2, "e" or 10.
        known_genes: The reference's genes, by which a table with samples in rows is recognized.
        unit: The declared unit, which picks the column where a file has both counts and TPM.
        unique_names: Whether to refuse two samples with one name.
    """
    if isinstance(source, Bulk):
        return source
    table = _read(source, unit)
    if known_genes is not None and _has_samples_in_rows(table, known_genes):
        note(f"{table.name} has its samples in rows", "samples_in_rows")
        table = transposed(table)
    _check_names(table, unique_names)
    table = without_summary_columns(replace(table, samples=table.samples.astype(str)))
    table = in_one_measure(table, unit)
    if undo_log is not None:
        table = undo_logarithm(table, undo_log)
    check_values(table)
    wants_genes = known_genes is None or not are_transcripts(known_genes.index)
    if transcript_map is not None or (wants_genes and are_transcripts(table.genes.index)):
        table = sum_transcripts(table, transcript_map)
    return table


def _read(source: Any, unit: str | None) -> Bulk:
    if is_r_source(source):
        frame, stated = read_r_bulk(source, unit)
        table = from_frame(frame, _IN_MEMORY)
        return replace(table, unit=stated or table.unit)
    if isinstance(source, pd.Series):
        source = source.to_frame("sample" if source.name is None else source.name)
    if isinstance(source, pd.DataFrame):
        return from_frame(source, _IN_MEMORY)
    if hasattr(source, "obs_names"):
        return from_anndata(source, _IN_MEMORY)
    sources = source if isinstance(source, list | tuple) else [source]
    if not sources or not all(isinstance(path, str | os.PathLike) for path in sources):
        raise InputError(
            "the bulk must be a file, a list of files, or a DataFrame, Series or AnnData that "
            f"names its genes, not {'an empty' if not sources else 'this'} {type(source).__name__}"
        )
    given = [Path(path).expanduser() for path in sources]
    if len(given) == 1 and given[0].suffix.lower() == ".h5ad":
        return _read_h5ad(given[0])
    with ExitStack() as scratch:
        paths = [file for path in given for file in _tables_in(path, scratch)]
        name = str(given[0]) if len(given) == 1 else "the bulk files"
        return replace(read_files(paths, name, unit), name=name)


def _tables_in(path: Path, scratch: ExitStack) -> list[Path]:
    if path.is_file() and (is_tar(path) or (zipfile.is_zipfile(path) and not is_workbook(path))):
        with reading_file(path):
            path = scratch.enter_context(unpacked(path))
        if len(files := [file for file in path.rglob("*") if file.is_file()]) == 1:
            return files
    return files_in(path) if path.is_dir() else [path]


def _read_h5ad(path: Path) -> Bulk:
    import anndata

    try:
        data = anndata.read_h5ad(path)
    except Exception as error:  # a damaged file fails in many ways
        raise InputError(f"cannot read {path} as an AnnData file: {error}") from None
    return from_anndata(data, str(path))


def _has_samples_in_rows(table: Bulk, known_genes: pd.DataFrame) -> bool:
    if are_among(table.genes.index, known_genes.index).sum() >= len(table.samples) / 2:
        return False
    with recording(silent=True):
        across, down = (
            np.count_nonzero(match_genes(genes, known_genes, across_species=True) >= 0)
            for genes in (pd.DataFrame(index=table.samples), table.genes)
        )
    return bool(across > 1 and across > down)


def _check_names(table: Bulk, unique_names: bool) -> None:
    check_count("genes", len(table.genes), table.name)
    check_count("bulk samples", len(table.samples), table.name)
    if not table.values.size:
        raise InputError(f"{table.name} is empty")
    if len(unnamed := np.flatnonzero(table.samples == "")):
        raise InputError(f"sample number {unnamed[0] + 1} of {table.name} has no name; give it one")
    if unique_names and len(repeated := table.samples[table.samples.duplicated()].unique()):
        raise InputError(
            f"{table.name} has two samples named {listing(repeated)}; rename or remove one"
        )
