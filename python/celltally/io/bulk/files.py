"""Bulk expression from one file, or from a file for each sample."""

from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from celltally._utils.arrays import Floats
from celltally._utils.decisions import note
from celltally._utils.errors import InputError, listing
from celltally._utils.limits import check_count, check_memory
from celltally._utils.names import are_among
from celltally._utils.progress import progress
from celltally.data.bulk import Bulk
from celltally.io.tables.annotation import plain_name, without_row_numbers
from celltally.io.tables.text_matrix import TextMatrix, open_matrix

from . import formats
from .frames import annotated_bulk, without_summary_rows
from .long_tables import WIDEST, widened

_TEXT_BYTES = 64  # for a cell of text


def files_in(folder: Path) -> list[Path]:
    """A folder's pipeline outputs, however deep; else the tables nearest to its top."""
    from natsort import natsorted

    files = [path for path in folder.rglob("*") if not path.name.startswith(".") and path.is_file()]
    for pattern in formats.PIPELINE_FILES:
        if found := [path for path in files if pattern.fullmatch(path.name)]:
            return natsorted(found)
    if tables := [path for path in files if formats.TABLE_NAME.fullmatch(path.name)]:
        depth = min(len(path.parts) for path in tables)
        return natsorted(path for path in tables if len(path.parts) == depth)
    raise InputError(f"the folder {folder} holds no tables or pipeline outputs; name the files")


def read_files(paths: list[Path], name: str, unit: str | None) -> Bulk:
    """The files' samples side by side."""
    check_count("bulk samples", len(paths), name)
    parts: list[Bulk] = []
    remarks: Counter[str] = Counter()
    with progress(f"reading {name}", len(paths)) as advance:
        for path, sample in zip(paths, _sample_names(paths), strict=True):
            part, its_remarks = _read_file(path, sample, unit)
            if parts and part.genes.index.equals(parts[0].genes.index):
                part = replace(part, genes=parts[0].genes)  # one copy of the names is enough
            parts.append(part)
            remarks.update(its_remarks)
            advance(1)
    for remark, count in remarks.items():
        note(remark + (f", in {count:,} of {len(paths):,} files" if len(paths) > 1 else ""))
    return parts[0] if len(parts) == 1 else _side_by_side(parts, name)


def _sample_names(paths: list[Path]) -> list[str]:
    folders = [path.absolute().parent.name for path in paths]
    stems = [formats.NOT_THE_SAMPLE.sub("", path.name, count=1) for path in paths]
    if len(paths) > 1 and len(set(stems)) == 1:
        return folders
    return [stem or folder for stem, folder in zip(stems, folders, strict=True)]


def _read_file(path: Path, sample: str, unit: str | None) -> tuple[Bulk, list[str]]:
    """A file's samples, and what there is to say of how it was read."""
    matrix = open_matrix(path)
    about, values = _read_blocks(matrix)
    columns, found_unit = matrix.columns, None
    if not matrix.has_header and about.index[0] in formats.SUMMARY_ROWS["STAR"]:
        columns = list(formats.STRANDS) if len(columns) == len(formats.STRANDS) else columns
    table = annotated_bulk(str(path), values, without_row_numbers(about), columns)
    table, reshaped = widened(table)
    table, remarks = without_summary_rows(table)
    if reshaped:
        return table, reshaped + remarks
    if known := formats.find_format(columns):
        column, found_unit = known.column(columns, table.values, unit)
        table = replace(table, values=table.values[:, [columns.index(column)]])
        return replace(table, samples=pd.Index([sample]), unit=found_unit), [
            f"took {known.name}'s column {column!r}"
        ]
    if len(columns) == 1 and (
        not matrix.has_header or plain_name(columns[0]) in formats.UNIT_OF_HEADING
    ):
        found_unit = formats.UNIT_OF_HEADING.get(plain_name(columns[0]))
        table = replace(table, samples=pd.Index([sample]))
    elif not matrix.has_header:
        raise InputError(
            f"{path} has no header row, or its samples are named by numbers; put the samples' "
            "names in the first row, after the word 'gene'"
        )
    if list(about.columns[:5]) == formats.FEATURECOUNTS_COLUMNS:
        found_unit = "reads"
    elif len(about.columns):
        remarks.append(f"took {listing(about.columns)} as annotation, not as samples")
    return replace(table, unit=found_unit or table.unit), remarks


def _read_blocks(matrix: TextMatrix) -> tuple[pd.DataFrame, Floats]:
    name, width = str(matrix.file.path), len(matrix.number_columns)
    check_count("bulk samples", width, name)
    genes, n_rows, buffer = [], 0, bytearray()  # it grows in place, where arrays would be copied
    for about, values in matrix.blocks():
        genes.append(about)
        n_rows += len(about)
        if width > WIDEST:  # else it may be a long table, whose genes are counted later
            check_count("genes", n_rows, name)
        if len(genes) % 16 == 0:
            check_memory(
                32 * (values.nbytes + _TEXT_BYTES * (len(about) + about.size)),
                f"reading more of {name}",
                "split it by samples",
            )
        buffer += np.ascontiguousarray(values).data
    if not genes:
        raise InputError(f"{name} has a header and no rows")
    return pd.concat(genes), np.frombuffer(buffer).reshape(n_rows, width)


def _side_by_side(parts: list[Bulk], name: str) -> Bulk:
    units = {part.unit: part.name for part in parts}
    if len(units) > 1:
        kinds = " and ".join(f"{path} ({unit or 'no stated unit'})" for unit, path in units.items())
        raise InputError(f"the files hold different kinds of values: {kinds}; give one kind")
    genes = parts[0].genes
    if any(part.genes is not genes for part in parts):
        genes, parts = _on_all_genes(parts)
    samples = pd.Index([sample for part in parts for sample in part.samples], dtype=object)
    lengths = [part.lengths for part in parts if part.lengths is not None]
    mean_lengths = pd.DataFrame(np.array(lengths)).mean().to_numpy() if lengths else None
    values = np.vstack([part.values.T for part in parts]).T
    return Bulk(name, values, genes, samples, mean_lengths, parts[0].unit)


def _on_all_genes(parts: list[Bulk]) -> tuple[pd.DataFrame, list[Bulk]]:
    """Every file on one list of genes. A gene that a file lacks is missing there, not zero."""
    genes = pd.concat({id(part.genes): part.genes for part in parts}.values())
    genes = genes[~genes.index.duplicated()]
    aligned = []
    for part in parts:
        table = pd.DataFrame(part.values, part.genes.index).groupby(level=0).sum(min_count=1)
        in_common = are_among(table.index, parts[0].genes.index).sum()
        if 2 * in_common < min(len(table), len(parts[0].genes)):
            raise InputError(
                f"{part.name} and {parts[0].name} list different genes, {listing(table.index, 3)} "
                f"and {listing(parts[0].genes.index, 3)}; give files from one annotation"
            )
        lengths = part.lengths
        if lengths is not None:
            by_gene = pd.Series(lengths, part.genes.index).groupby(level=0).median()
            lengths = by_gene.reindex(genes.index).to_numpy()
        aligned.append(replace(part, values=table.reindex(genes.index).to_numpy(), lengths=lengths))
    return genes, aligned
