"""A bulk cohort matched to a reference: what every method is handed."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from celltally import _core
from celltally._utils.arrays import Flags, Floats, Integers
from celltally._utils.decisions import note, recording
from celltally._utils.errors import InputError, listing
from celltally._utils.threads import workers
from celltally.data.bulk import Bulk
from celltally.genes.catalog import bundled_numbers
from celltally.genes.matching import match_genes
from celltally.io.tables.text_files import open_text
from celltally.reference.reference import Reference

_CHUNK_VALUES = 1 << 21


@dataclass(frozen=True)
class Problem:
    """Genes are given by their positions in the reference. The bulk is never copied whole."""

    reference: Reference
    bulk: Bulk
    columns: Integers  # the bulk's samples that have counts; a method sees only these
    positions: Integers  # per bulk row: its gene, or -1
    factors: Floats  # per bulk row: its length correction
    genes: Integers  # ascending: the genes that both sides have and the user allows
    verbatim: bool
    unit: str | None = None  # the bulk's, as given or inferred
    missing: Integers | int = 0  # per sample of the bulk: its missing values among `genes`
    not_linear: tuple[int, ...] = ()  # the bulk's samples that were left out for their scale
    omitted: Integers | tuple[()] = ()  # the genes that the user allows, and the bulk's table lacks
    lengths: Floats | None = None  # per bulk row: its transcripts' length, or NaN

    @cached_property
    def samples(self) -> pd.Index:
        return self.bulk.samples[self.columns]

    @cached_property
    def gene_features(self) -> Floats:
        """`genes` by the logarithms of transcript length, span and GC content.

        Each is less its median, and zero if unknown.
        """
        logs = np.full((len(self.reference.genes), 3), np.nan)
        if self.lengths is not None:
            known = (self.positions >= 0) & (self.lengths > 0)
            means = pd.Series(np.log(self.lengths[known])).groupby(self.positions[known]).mean()
            logs[means.index, 0] = means
        if not self.verbatim:
            logs[:, 1:] = np.log(bundled_numbers(self.reference.moments.genes, ["span", "gc"]))
        table = pd.DataFrame(logs[self.genes])
        return (table - table.median()).fillna(0).to_numpy()

    def expression(self, genes: Integers, samples: slice | Integers = slice(None)) -> Floats:
        """Samples by distinct `genes`, corrected for length, repeats summed, NaN where missing."""
        slot_of_gene = np.full(len(self.reference.genes) + 1, -1)  # the last serves position -1
        slot_of_gene[genes] = np.arange(len(genes))
        slots = slot_of_gene[self.positions]
        rows = np.flatnonzero(slots >= 0)
        _, firsts = np.unique(slots[rows], return_index=True)
        expression = self.rows(rows[firsts], samples)
        if len(repeats := np.delete(rows, firsts)):
            np.add.at(expression.T, slots[repeats], self.rows(repeats, samples).T)
        return expression

    def rows(self, rows: Integers, samples: slice | Integers = slice(None)) -> Floats:
        """Samples by some of the bulk's own rows, matched or not, corrected for length."""
        columns = self.columns[samples]
        picked = np.empty((len(columns), len(rows)))
        if picked.size:
            _core.gather(self.bulk.values, rows, columns, self.factors[rows], picked, workers())
        return picked

    def chunks(self, genes: Integers) -> Iterator[tuple[slice, Floats]]:
        """The expression of `genes`, a few samples at a time."""
        step = max(_CHUNK_VALUES // max(len(genes), 1), 64)
        for first in range(0, len(self.columns), step):
            samples = slice(first, first + step)
            yield samples, self.expression(genes, samples)

    def named_genes(self, source: Any, option: str) -> Flags:
        """Per gene of the reference, whether the user's list names it."""
        return named_genes(source, option, self.reference, verbatim=self.verbatim)


def named_genes(source: Any, option: str, reference: Reference, *, verbatim: bool) -> Flags:
    """Per gene of the reference, whether a list, or a file of one name a line, names it."""
    if isinstance(source, str) and source in reference.genes and not Path(source).is_file():
        source = [source]
    elif isinstance(source, str | os.PathLike):
        if not (path := Path(source).expanduser()).exists():
            raise InputError(f"`{option}`: {source} is neither a file nor a gene of the reference")
        with open_text(path) as (lines, _):
            source = [name for line in lines if (name := line.strip(' \t\n",;'))]
    elif isinstance(source, pd.DataFrame) or not isinstance(source, Iterable):
        raise InputError(f"`{option}` must be a list of genes, or a file of one a line")
    names = pd.Index(list(map(str, source)), dtype=object).unique()
    with recording(silent=True):
        query = pd.DataFrame(index=names)
        positions = match_genes(query, reference.moments.genes, verbatim=verbatim)
    if len(unknown := names[positions < 0]):
        if len(unknown) == len(names):
            raise InputError(f"the reference has none of the genes in `{option}`: {listing(names)}")
        note(f"the reference lacks {len(unknown):,} genes of `{option}`: {listing(unknown, 3)}")
    named = np.zeros(len(reference.genes), bool)
    named[positions[positions >= 0]] = True
    return named
