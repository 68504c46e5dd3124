"""Moments of shards and of studies, made into one."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from celltally._utils.arrays import Floats, Integers
from celltally._utils.decisions import note, recording
from celltally._utils.errors import InputError, listing
from celltally._utils.limits import check_count, check_memory
from celltally.data.cells import Kind
from celltally.data.moments import Moments
from celltally.genes.matching import match_genes

from .depth import differ_in_depth
from .protocols import OneProtocol

_KEYS = ["sample", "cell_type"]
_STATED = ("species", "assay", "suspension")
# Of the smaller gene list. Below it the studies are of two species, or their names do not match.
_LEAST_SHARED = 0.2


class Total:
    """A running sum of moments that have the same genes, in any order."""

    def __init__(self, first: Moments) -> None:
        self.genes, self.kind, self.has_totals = first.genes, first.kind, True
        self._rows: dict[tuple[str, str], int] = {}
        self._cells: list[int] = []
        self._totals: list[float] = []
        self._sums, self._squares = _zeros(0, len(self.genes))
        self.add(first)

    def samples(self) -> set[str]:
        """The names of the samples so far."""
        return {sample for sample, _ in self._rows}

    def at_other_depth(self, part: Moments) -> list[str]:
        """The part's samples that were sequenced to another depth than their namesakes so far."""
        shared = defaultdict(list)
        for key, cells, total in zip(_keys(part), part.cells, part.totals, strict=True):
            if (row := self._rows.get(key)) is not None:
                shared[key[0]].append([[self._cells[row], cells], [self._totals[row], total]])
        return [name for name, own in shared.items() if differ_in_depth(*np.swapaxes(own, 0, 1))]

    def add(self, part: Moments) -> None:
        """Add to the groups of the same sample and type, and take in the new ones."""
        self.kind = common_kind([self.kind, part.kind])
        self.has_totals &= "total" in part.groups
        order = part.genes.index.get_indexer(self.genes.index)
        rows = [self._rows.setdefault(key, len(self._rows)) for key in _keys(part)]
        new = len(self._rows) - len(self._cells)
        _check_room(new, len(self.genes))
        self._cells += [0] * new
        self._totals += [0.0] * new
        for values in (self._sums, self._squares):  # grown in place, since a copy may not fit
            values.resize((len(self._rows), len(self.genes)), refcheck=False)
        for own, row in enumerate(rows):
            self._cells[row] += int(part.cells[own])
            self._totals[row] += part.totals[own]
            self._sums[row] += part.sums[own, order]
            self._squares[row] += part.squares[own, order]

    def moments(self) -> Moments:
        """The sum, which shares this total's memory: add nothing afterwards."""
        groups = pd.DataFrame(list(self._rows), columns=_KEYS).assign(cells=self._cells)
        if self.has_totals:
            groups["total"] = self._totals
        return Moments(groups, self.genes, self._sums, self._squares, kind=self.kind)


def _keys(part: Moments) -> Iterator[tuple[str, str]]:
    return zip(part.groups["sample"], part.groups["cell_type"], strict=True)


def same_genes(one: pd.DataFrame, other: pd.DataFrame) -> bool:
    """Whether two sources are shards of one study: they have the same genes, in any order."""
    return one.index.symmetric_difference(other.index, sort=False).empty


def merge_sources(parts: Iterable[tuple[str, Moments]]) -> Moments:
    """One set of moments from named parts. Those with the same genes are shards of one study."""
    studies: dict[str, Total] = {}
    repeated: set[str] = set()
    stated: dict[str, set[str]] = defaultdict(set)
    protocol, variable_genes_only = OneProtocol(), True
    for name, part in parts:
        protocol.check(name, part)
        variable_genes_only &= part.variable_genes_only
        for key in _STATED:
            stated[key].update(filter(None, (getattr(part, key) or "").split(", ")))
        if part.measured is not None:
            raise InputError(f"{name} holds several studies itself; merge the Seurat objects first")
        study = next(
            (study for study in studies.values() if same_genes(study.genes, part.genes)), None
        )
        if study is None:
            studies[name] = Total(part)
        else:
            if apart := study.at_other_depth(part):
                note(
                    f"{name} has {listing(apart)} at another depth than an earlier source; "
                    "they are kept apart",
                    "batches_apart",
                )
                renamed = {"sample": {old: f"{name}:{old}" for old in apart}}
                part = replace(part, groups=part.groups.replace(renamed))
            repeated |= study.samples().intersection(part.groups["sample"])
            study.add(part)
        del part, study  # before the next source is read
    if repeated:
        note(
            f"added up the cells of {listing(sorted(repeated))} over several sources with the same "
            "genes; if those are different samples, give them different names"
        )
    summed = {name: studies.pop(name).moments() for name in list(studies)}
    merged = _join_studies(summed) if len(summed) > 1 else summed.popitem()[1]
    check_count("cell types", merged.groups["cell_type"].nunique(), "the reference")
    check_count("reference samples", merged.groups["sample"].nunique(), "the reference")
    about: dict[str, Any] = {key: ", ".join(sorted(own)) or None for key, own in stated.items()}
    return replace(merged, variable_genes_only=variable_genes_only, **about)


def common_kind(kinds: list[Kind]) -> Kind:
    if "profiles" in kinds and len(set(kinds)) > 1:
        raise InputError("sorted profiles and single cells cannot be parts of one reference")
    return "normalized" if "normalized" in kinds else kinds[0]


def _check_room(groups: int, genes: int) -> None:
    purpose = f"the moments of {groups:,} groups and {genes:,} genes"
    check_memory(16 * groups * genes, purpose, "use fewer samples or cell types")


def _zeros(groups: int, genes: int) -> tuple[Floats, Floats]:
    _check_room(groups, genes)
    return np.zeros((groups, genes)), np.zeros((groups, genes))


def distinct_samples(samples: Mapping[str, Iterable[str]]) -> dict[str, dict[str, str]]:
    """For each study, a new name for each of its samples whose name another study uses too."""
    uses = Counter(name for own in samples.values() for name in set(own))
    if clashing := sorted(name for name, count in uses.items() if count > 1):
        note(f"several studies have a sample named {listing(clashing)}; they are kept apart")
    return {study: {old: f"{study}:{old}" for old in clashing} for study in samples}


def joined_genes(studies: Mapping[str, pd.DataFrame]) -> tuple[pd.DataFrame, list[Integers]]:
    """All the genes that any study measured, and where each study's lie among them."""
    (first, genes), *others = studies.items()
    places = [np.arange(len(genes))]
    for name, own in others:
        genes, place = _extended(genes, own, f"{name} and {first}")
        places.append(place)
    return genes, places


def _join_studies(studies: dict[str, Moments]) -> Moments:
    """The studies' groups one under another, over all the genes that any of them measured.

    Each study is taken out of `studies` as it is copied, to spare memory.
    """
    names = distinct_samples({name: study.samples for name, study in studies.items()})
    genes, places = joined_genes({name: study.genes for name, study in studies.items()})
    parts = [study.groups.replace({"sample": names[name]}) for name, study in studies.items()]
    groups = pd.concat(parts, ignore_index=True)[[*_KEYS, "cells"]]
    sums, squares = _zeros(len(groups), len(genes))
    measured = np.zeros(sums.shape, bool)
    kind = common_kind([study.kind for study in studies.values()])
    top = 0
    for name, place in zip(list(studies), places, strict=True):
        study = studies.pop(name)
        rows = slice(top, top := top + len(study.groups))
        sums[rows, place], squares[rows, place] = study.sums, study.squares
        measured[rows, place] = True
    note(
        f"joined {len(parts)} studies: {len(genes):,} genes, "
        f"of which all measured {measured.all(axis=0).sum():,}"
    )
    types = pd.concat([part["cell_type"].drop_duplicates() for part in parts])
    if len(lone := types[~types.duplicated(keep=False)]):
        note(
            f"only one study has {listing(sorted(lone), 30)}; if some are one type under two "
            "names, pool them with `merge_types`"
        )
    return Moments(groups, genes, sums, squares, None if measured.all() else measured, kind)


def _extended(known: pd.DataFrame, own: pd.DataFrame, pair: str) -> tuple[pd.DataFrame, Integers]:
    """The known genes with a study's new ones after them, and where each of the study's lies."""
    with recording(silent=True):
        matched = np.asarray(match_genes(own, known))
    place = known.index.get_indexer(own.index)
    # Sums of squares cannot be merged, so a known gene takes only one of the study's.
    free = (place < 0) & ~np.isin(matched, place) & ~pd.Index(matched).duplicated()
    place[free] = matched[free]
    new = place < 0
    if np.count_nonzero(~new) < _LEAST_SHARED * min(len(own), len(known)):
        raise InputError(
            f"{pair} share only {np.count_nonzero(~new):,} genes (such as {listing(own.index, 3)} "
            f"against {listing(known.index, 3)}); give studies of one species, with like gene names"
        )
    place[new] = len(known) + np.arange(np.count_nonzero(new))
    return pd.concat([known, own[new]]), place
