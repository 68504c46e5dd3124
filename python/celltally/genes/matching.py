"""Finding one table's genes in another, whatever identifiers each uses."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

import numpy as np
import pandas as pd
import pyarrow as pa

from celltally._utils.arrays import Integers
from celltally._utils.decisions import note
from celltally._utils.errors import InputError, listing
from celltally._utils.names import are_among

from .catalog import recognize
from .genomes import Genome, genomes
from .identifiers import Identifiers, positions_in

_LEAST_SHARE, _ENOUGH_GENES = 0.2, 2000  # of the shorter list; whichever is fewer
# Affymetrix, Illumina and Agilent.
_PROBE = re.compile(r"(?i)\S+_[as]t|AFFX\S+|TC\w+\.(hg|mm|rn)\.\d|\d{7,8}|ILMN_\d+|A_\d\d_P\d+")


def match_genes(
    query: pd.DataFrame,
    target: pd.DataFrame,
    *,
    verbatim: bool = False,
    orthologs: pd.DataFrame | None = None,
    across_species: bool = False,
) -> Integers:
    """For each row of `query`, its position in `target`, or -1.

    Args:
        query: Genes: names in the index, other identifiers as text columns. They may repeat.
        target: Likewise, with a unique index.
        verbatim: Match nothing but identical names.
        orthologs: A table of text that pairs the genes of one side's species with the other's.
        across_species: Without such a table, pair two species through the bundled orthologs.
    """
    if verbatim and orthologs is None:
        return target.index.get_indexer(query.index)
    sides = genomes(query), genomes(target)
    if [genome.name for genome in sides[0]] == [genome.name for genome in sides[1]]:
        return _match(query, target, orthologs, across_species)

    # Names start with their genome. Take the genome that suits the other side best.
    def suitability(pair: tuple[Genome, Genome]) -> float:
        matching = _Matching(pair[0].genes, pair[1].genes, across_species=True)
        return (0.5 if matching.species else 1) * float((matching.positions >= 0).sum())

    ours, theirs = max(product(*sides), key=suitability)
    if genome := ours.name or theirs.name:
        note(f"took the genes of {genome}, without that prefix", "genome", genome=genome)
    positions = np.full(len(query), -1)
    found = _match(ours.genes, theirs.genes, orthologs, across_species)
    positions[ours.rows] = np.append(theirs.rows, -1)[found]
    return positions


def _match(
    query: pd.DataFrame, target: pd.DataFrame, orthologs: pd.DataFrame | None, across_species: bool
) -> Integers:
    if orthologs is not None:
        return _match_orthologs(query, target, orthologs)
    matching = _Matching(query, target, across_species=across_species)
    if len(matching.counts) > 1:
        ways = ", ".join(f"{count:,} {way}" for way, count in matching.counts.items() if count)
        note(f"matched genes: {ways}", "gene_matching", counts=matching.counts)
    return matching.positions


def check_overlap(
    positions: Integers, query: pd.DataFrame, target: pd.DataFrame, what: str = "the bulk"
) -> None:
    """Refuse a bulk (`query`) and a reference (`target`) that have few genes in common."""
    shared = np.count_nonzero(np.bincount(positions[positions >= 0]))
    if shared and shared >= min(_LEAST_SHARE * min(len(query), len(target)), _ENOUGH_GENES):
        return
    if 2 * sum(bool(_PROBE.fullmatch(name)) for name in query.index[:1000]) > len(query[:1000]):
        way_out = (
            "these are the probes of a microarray, whose intensities are not proportional to "
            "expression; give the counts or TPM of RNA-seq"
        )
    else:
        way_out = "name the genes alike in both, or give `orthologs` for another species"
        way_out += " or `transcript_map` for transcripts" if what == "the bulk" else ""
    unmatched = query.index[positions < 0], target.index.delete(positions[positions >= 0])
    raise InputError(
        f"{what} and the reference share only {shared:,} genes: {what} has {len(query):,}, "
        f"such as {listing(unmatched[0], 3)}, and the reference {len(target):,}, such as "
        f"{listing(unmatched[1], 3)}; {way_out}"
    )


class _Matching:
    """Tries one way after another, surest first, on the genes that both sides have left."""

    def __init__(
        self, query: pd.DataFrame, target: pd.DataFrame, *, across_species: bool = False
    ) -> None:
        self.across_species = across_species
        self.species = ""  # names the two, if orthologs were used
        self.query, self.target = Identifiers(query), Identifiers(target)
        self.positions: Integers = target.index.get_indexer(query.index)
        self.counts = {"by name": np.count_nonzero(self.positions >= 0)}
        self._contested: list[int] = []  # genes that several names could mean
        ways = self._ways()
        while (self.positions < 0).any() and not self._taken().all():
            if (way := next(ways, None)) is None:
                break
            name, candidates = way
            is_new = (self.positions < 0) & ~self._taken()[candidates]
            if is_new.any():
                self.positions[is_new] = candidates[is_new]
                self.counts[name] = self.counts.get(name, 0) + np.count_nonzero(is_new)

    def _taken(self) -> np.ndarray:
        """Per gene of the target, and as true in a last entry that serves position -1."""
        taken = np.zeros(len(self.target) + 1, bool)
        taken[self.positions] = taken[self._contested] = taken[-1] = True
        return taken

    def _ways(self) -> Iterator[tuple[str, Integers]]:
        query, target = self.query, self.target
        if query.ensembl.null_count < len(query):
            yield "by Ensembl identifier", _among_unique(query.ensembl, target.ensembl)
        for ours, theirs in product(query.columns, target.columns):
            yield "by another column or spelling", _among_unique(ours, theirs)
        for ours, theirs in product(query.unpunctuated, target.unpunctuated):
            yield "despite punctuation", self._unambiguous(ours, theirs)
        ours_found, theirs_found = recognize(query), recognize(target)
        catalogs = [found.catalog if found else None for found in (ours_found, theirs_found)]
        # Mouse and human symbols differ in letter case and little else, but are not the same genes.
        if catalogs[0] is catalogs[1] or 2 * self.counts["by name"] > min(len(query), len(target)):
            for ours, theirs in product(query.folded, target.folded):
                yield "despite letter case", self._unambiguous(ours, theirs)
        if not (ours_found and theirs_found):
            return
        way = f"through the bundled {ours_found.catalog.species} table"
        if catalogs[0] is not catalogs[1]:
            if not self.across_species:
                return
            self.species = f"{ours_found.catalog.species} and {theirs_found.catalog.species}"
            way = f"as one-to-one orthologs of {self.species}"
            ours_found = ours_found.orthologs(theirs_found.catalog)
        yield way, _among_unique(_codes(ours_found.rows), _codes(theirs_found.rows))
        yield way, _among_unique(ours_found.symbols, theirs_found.symbols)

    def _unambiguous(self, ours: pa.Array, theirs: pa.Array) -> Integers:
        """Matches of simplified names. A gene that different names of ours claim goes to none."""
        candidates = _among_unique(ours, theirs)
        rows = np.flatnonzero((candidates >= 0) & (self.positions < 0))
        claims = pd.DataFrame({"name": self.query.genes.index[rows], "gene": candidates[rows]})
        genes = claims.drop_duplicates()["gene"]
        self._contested += genes[genes.duplicated()].tolist()
        return candidates


def _among_unique(keys: pa.Array, among: pa.Array) -> Integers:
    """Each key's position in `among`, or -1 unless it is there exactly once."""
    firsts = positions_in(pa.concat_arrays([among, keys]), among)
    repeats = np.bincount(firsts[: len(among)] + 1, minlength=len(among) + 1)
    positions = firsts[len(among) :]
    return np.where(repeats[positions + 1] == 1, positions, -1)


def _codes(positions: Integers) -> pa.Array:
    return pa.array(positions, mask=positions < 0)


@dataclass(frozen=True)
class _Fit:
    """How one column of a table of orthologs fits one side's genes."""

    column: int
    rows: Integers  # per row of the table, its place among the column's distinct names, or -1
    genes: Integers  # the same per gene
    score: float


def _fits(genes: pd.DataFrame, columns: list[pd.Index]) -> Iterator[_Fit]:
    for number, column in enumerate(columns):
        rows, names = column.where(column != "").factorize()
        found = _Matching(genes, pd.DataFrame(index=names)).positions
        score = (found >= 0).sum() + 0.5 * are_among(genes.index, names).sum()
        yield _Fit(number, rows, found, score)


def _match_orthologs(query: pd.DataFrame, target: pd.DataFrame, table: pd.DataFrame) -> Integers:
    """Through the two columns that know most of either side's genes, and one-to-one pairs only."""
    columns = [table.index, *(pd.Index(column) for _, column in table.items())]
    if len(columns) < 2:
        raise InputError("`orthologs` needs two columns, one for each species")
    choices = product(_fits(query, columns), _fits(target, columns))
    ours, theirs = max(
        (pair for pair in choices if pair[0].column != pair[1].column),
        key=lambda pair: pair[0].score + pair[1].score,
    )
    pairs = pd.DataFrame({"ours": ours.rows, "theirs": theirs.rows}).drop_duplicates()
    pairs = pairs[(pairs >= 0).all(axis=1)]
    pairs = pairs[~pairs["ours"].duplicated(keep=False) & ~pairs["theirs"].duplicated(keep=False)]
    partners = np.full(len(table) + 1, -1)  # the last serves position -1
    partners[pairs["ours"]] = pairs["theirs"]
    positions = _among_unique(_codes(partners[ours.genes]), _codes(theirs.genes))
    if not (positions >= 0).any():
        raise InputError(
            f"`orthologs` pairs none of the genes {listing(query.index, 3)} with any of "
            f"{listing(target.index, 3)}; its own begin {listing(columns[0], 3)}"
        )
    note(f"matched {np.count_nonzero(positions >= 0):,} genes as one-to-one orthologs", "orthologs")
    return positions
