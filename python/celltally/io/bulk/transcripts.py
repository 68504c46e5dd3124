"""Summing transcripts into genes."""

import re
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from celltally._utils.arrays import Integers
from celltally._utils.decisions import note
from celltally._utils.errors import InputError, listing
from celltally.data.bulk import Bulk
from celltally.genes.identifiers import positions_in
from celltally.io.tables.annotation import plain_name
from celltally.io.tables.gtf import is_gtf, read_transcripts
from celltally.io.tables.side_tables import read_table

_TRANSCRIPT = re.compile(r"ENS[A-Z]*T\d{11}|[NX][MR]_\d+")
_GENCODE_NAME = r"^ENS[^|]+\|(?P<gene>ENS[^|]+)\|[^|]*\|[^|]*\|[^|]*\|(?P<symbol>[^|]+)\|"
_GENE_COLUMNS = (
    "geneid",
    "genestableid",
    "ensemblgeneid",
    "gene",
    "genename",
    "genesymbol",
    "symbol",
)
_LEAST_MAPPED = 0.5


def are_transcripts(names: pd.Index) -> bool:
    few = names[:: max(len(names) // 200, 1)]
    return 2 * sum(bool(_TRANSCRIPT.match(name)) for name in few) > len(few)


def sum_transcripts(table: Bulk, transcript_map: Any) -> Bulk:
    """A row per gene, by the user's map or else the genes that the table itself names."""
    genes = _own_genes(table) if transcript_map is None else _mapped_genes(table, transcript_map)
    codes, names = genes.iloc[:, 0].factorize()
    rows = np.flatnonzero(codes >= 0)

    def by_gene(values: Any) -> Any:
        summed = pd.DataFrame(values).groupby(codes).sum(min_count=1)
        return summed.to_numpy()[len(summed) - len(names) :]  # without those that have no gene

    lengths = None
    if table.lengths is not None:
        # The mean over a gene's molecules; a floor makes it the plain mean where there are none.
        amounts = np.nansum(table.values, axis=1) / (1 if table.unit == "tpm" else table.lengths)
        weights = np.where(np.isnan(table.lengths), np.nan, amounts + 1e-30)
        lengths = (by_gene(weights * table.lengths) / by_gene(weights))[:, 0]
    firsts = rows[np.unique(codes[rows], return_index=True)[1]]
    about = genes.iloc[firsts, 1:].set_axis(pd.Index(names, dtype=object))
    lost = f"; {len(codes) - len(rows):,} have no gene" if len(rows) < len(codes) else ""
    note(f"summed {len(rows):,} transcripts into {len(names):,} genes{lost}", "summed_transcripts")
    return replace(table, values=by_gene(table.values), genes=about, lengths=lengths)


def _own_genes(table: Bulk) -> pd.DataFrame:
    if (genes := _gene_columns(table.genes)).shape[1]:
        return genes
    genes = table.genes.index.str.extract(_GENCODE_NAME)
    if genes["gene"].notna().mean() < _LEAST_MAPPED:
        raise InputError(
            f"{table.name} lists transcripts, such as {listing(table.genes.index, 2)}; "
            "give `transcript_map`, a GTF or a table of each transcript's gene"
        )
    return genes


def _gene_columns(table: pd.DataFrame) -> pd.DataFrame:
    names = [plain_name(column) for column in table.columns]
    return table.iloc[:, [names.index(name) for name in _GENE_COLUMNS if name in names]]


def _mapped_genes(table: Bulk, transcript_map: Any) -> pd.DataFrame:
    """Per row of the table, its gene and that gene's other names."""
    if is_gtf(transcript_map):
        pairs = read_transcripts(transcript_map).drop(columns="length")
    else:
        pairs = read_table(transcript_map, what="the transcript map", header=False)
        pairs = pairs.reset_index(allow_duplicates=True)
    if pairs.shape[1] < 2:
        raise InputError("`transcript_map` needs two columns, transcript and gene")
    names = table.genes.index
    found = [_look_up(names, pd.Index(column.fillna(""))) for _, column in pairs.items()]
    column = int(np.argmax([np.count_nonzero(rows >= 0) for rows in found]))
    if (found[column] >= 0).mean() < _LEAST_MAPPED:
        raise InputError(
            f"`transcript_map` has only {(found[column] >= 0).sum():,} of the {len(names):,} rows "
            f"of {table.name}: it lists {listing(pairs.iloc[:, column], 3)}, and the bulk "
            f"{listing(names[found[column] < 0], 3)}; use the annotation that was quantified"
        )
    others = pairs.iloc[:, np.arange(pairs.shape[1]) != column]
    # A file's header, if it has one, was read as its first row.
    named = _gene_columns(others.set_axis(others.iloc[0].fillna(""), axis=1))
    named = named if named.shape[1] else _gene_columns(others)
    return (named if named.shape[1] else others).reindex(found[column])


def _look_up(names: pd.Index, among: pd.Index) -> Integers:
    """Each name's first row in `among`, exactly or else without its version; or -1."""
    sides = [pa.array(side.to_numpy(), pa.string()) for side in (names, among)]
    rows = positions_in(*sides)
    bare = (pc.replace_substring_regex(side, r"\.\d+$|(\.\d+)?\|.*", "") for side in sides)
    return rows if (rows >= 0).all() else np.where(rows >= 0, rows, positions_in(*bare))
