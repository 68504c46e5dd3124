"""Transcript lengths, from the user's table or GTF or from the bundled tables."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from celltally._utils.arrays import Floats
from celltally._utils.decisions import recording
from celltally._utils.errors import InputError, listing
from celltally.genes.catalog import bundled_numbers
from celltally.genes.matching import match_genes

from .annotation import length_column
from .gtf import is_gtf, read_transcripts
from .side_tables import numeric, read_table

BUNDLED = "bundled"  # as `gene_lengths`: pass over a file's own lengths


class LengthTable(NamedTuple):
    genes: pd.DataFrame
    lengths: Floats


def read_lengths(source: Any) -> Any:
    """The user's table or GTF as a LengthTable. What needs no reading comes back as it is."""
    if is_bundled(source) or isinstance(source, LengthTable):
        return source
    return LengthTable(*(_from_gtf(source) if is_gtf(source) else _from_table(source)))


def transcript_lengths(genes: pd.DataFrame, gene_lengths: Any = None) -> Floats:
    """Each gene's median transcript length, NaN where unknown.

    Args:
        genes: Names in the index, other identifiers as text columns.
        gene_lengths: A table, Series or GTF. By default, the bundled tables.
    """
    if is_bundled(gene_lengths):
        return bundled_numbers(genes, ["length"])[:, 0]
    table, lengths = read_lengths(gene_lengths)
    with recording(silent=True):
        positions = match_genes(genes, table)
    return np.append(np.where(lengths > 0, lengths, np.nan), np.nan)[positions]


def is_bundled(gene_lengths: Any) -> bool:
    return gene_lengths is None or (isinstance(gene_lengths, str) and gene_lengths == BUNDLED)


def _from_gtf(path: Any) -> tuple[pd.DataFrame, Floats]:
    """Genes by identifier, then by symbol, since one symbol may stand for several of them."""
    transcripts = read_transcripts(path)
    lengths = pd.concat(transcripts.groupby(key)["length"].median() for key in ("gene", "symbol"))
    lengths = lengths[~lengths.index.duplicated()]
    return pd.DataFrame(index=lengths.index), lengths.to_numpy(float)


def _from_table(source: Any) -> tuple[pd.DataFrame, Floats]:
    """A gene with several rows, one per transcript, gets their median."""
    table = read_table(source, what="the gene lengths")
    if table.shape[1] and length_column(pd.Index([str(table.index.name)])) is not None:
        table = read_table(table.reset_index().iloc[:, ::-1], what="the gene lengths")
    column = 0 if table.shape[1] == 1 else length_column(table.columns)
    if column is None:
        raise InputError(
            "`gene_lengths` needs genes in its first column and a column called 'length'; "
            f"its other columns are {listing(table.columns) or 'missing'}"
        )
    lengths = numeric(table.iloc[:, [column]], what="the gene lengths", large=True).iloc[:, 0]
    if len(wrong := lengths.index[(lengths < 0) | np.isinf(lengths)]):
        raise InputError(f"`gene_lengths` is negative or infinite for {listing(wrong, 3)}")
    others = table.iloc[:, np.arange(table.shape[1]) != column]
    genes = others[~others.index.duplicated()]
    return genes, lengths.groupby(level=0, sort=False).median().to_numpy()
